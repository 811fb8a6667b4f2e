"""The idle rules, on plain processes. The suites of Slurm and of DRA cover jobs and pods."""

import json
import os
import pty
import select
import signal
import subprocess

import pytest
from builds import under_tsan
from harness import PATIENCE, until

pytestmark = under_tsan

GPUS = "gpus: [{values: {load: 0}}, {values: {load: 0.9}}, {values: {load: 0}}]"
RULES = "warn_after: 1s, end_after: 2s"
# The rules leave the processes of system users alone.
UID = os.geteuid() if os.geteuid() >= 1000 else 65534
AS_USER = {} if os.geteuid() == UID else {"user": UID}


def hold(node, *gpus, flags=(), **options):
    process = node.spawn(["sleep", "600"], **AS_USER, **options)
    for gpu in gpus:
        node.sim("add-process", f"--gpu={gpu}", f"--pid={process.pid}", *flags)
    process.holder = f"process {process.pid} of UID {UID}"
    return process


def invent(node, gpu, uid):
    """Returns the holder's name of a process that exists only in the simulator."""
    return f"process {node.sim('add-process', f'--gpu={gpu}', f'--uid={uid}')} of UID {uid}"


def audited(node, holder):
    """Returns the action, the outcome and the message of each entry about the holder."""
    return [
        (entry["orders"][0]["action"], entry["outcome"], entry["changes"][0]["message"])
        for entry in node.json("audit")["commands"]
        if entry["orders"][0]["value"] == holder
    ]


def await_audited(node, holder, count):
    return until(lambda: len(entries := audited(node, holder)) >= count and entries)


def script(node, name, text):
    path = node.write(name, f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_an_idle_process_is_warned_and_ended_and_the_others_are_left_alone(node):
    node.start_ready(node.scenario(GPUS))
    others = [hold(node, 1), hold(node, 1, 2)]
    exempt = [invent(node, 2, 4242), invent(node, 2, 0)]
    screen, terminal = pty.openpty()
    os.fchown(terminal, UID, -1)
    idle = hold(node, 0, stderr=terminal)
    node.gpu_when(0, lambda gpu: gpu["processes"])
    mail = script(node, "mail", f"cat >>{node.dir}/mailed")
    node.reload(f"idle: {{enforce: on, {RULES}, on_warning: [{mail}], exempt: {{users: [4242]}}}}")

    assert idle.wait(PATIENCE) == -signal.SIGTERM
    until(lambda: "end_job" in str(audited(node, idle.holder)))
    warned, ended = audited(node, idle.holder)[-2:]
    assert warned[:2] == ("warn_idle", "done")
    assert warned[2].endswith("warned through its terminal and idle.on_warning")
    assert ended[:2] == ("end_job", "done")
    assert f"sent SIGTERM to {idle.pid}" in " ".join(node.run("audit").stdout.split())
    assert select.select([screen], [], [], PATIENCE)[0]
    assert b"will be ended if it stays idle for another 1 s" in os.read(screen, 4096)
    warning = json.loads((node.dir / "mailed").read_text().splitlines()[0])
    assert (warning["holder"], warning["ends_in_seconds"]) == (idle.holder, 1)
    assert warning["gpus"] == [node.gpus()[0]["uuid"]]
    assert [(other.poll(), audited(node, other.holder)) for other in others] == [(None, [])] * 2
    assert [audited(node, holder) for holder in exempt] == [[], []]
    os.close(screen)
    os.close(terminal)


def test_a_dry_run_only_records_and_a_gpu_without_readings_is_not_idle(node):
    node.start_ready(node.scenario(GPUS))
    idle, unknown = hold(node, 0), hold(node, 2)
    node.sim("fault", "lost", "--gpu=2")
    node.gpu_when(2, lambda gpu: gpu["health"] == "lost")
    mail = script(node, "mail", f"touch {node.dir}/mailed")
    node.reload(f"idle: {{enforce: dry_run, {RULES}, on_warning: [{mail}]}}")
    until(lambda: ("end_job", "planned") in [entry[:2] for entry in audited(node, idle.holder)])
    assert {entry[1] for entry in audited(node, idle.holder)} == {"planned"}
    assert idle.poll() is None
    assert not (node.dir / "mailed").exists()
    assert audited(node, unknown.holder) == []


def test_nobody_is_ended_whose_warning_has_failed(node):
    mail = script(node, "mail", "echo no mail server >&2; exit 3")
    node.config.write_text(f"idle: {{enforce: on, {RULES}, on_warning: [{mail}]}}")
    node.start_ready(node.scenario(GPUS))
    idle = hold(node, 0, stderr=subprocess.DEVNULL)
    action, outcome, message = await_audited(node, idle.holder, 1)[0]
    assert (action, outcome) == ("warn_idle", "failed")
    assert message.endswith("mail failed: no mail server")
    node.await_rounds(12)
    assert idle.poll() is None


def test_a_pid_that_the_agent_cannot_see_is_not_signalled(node):
    node.config.write_text(f"idle: {{enforce: on, {RULES}}}")
    node.start_ready(node.scenario(GPUS))
    holder = invent(node, 0, 4242)
    until(lambda: ("end_job", "failed") in [entry[:2] for entry in audited(node, holder)])


def test_a_job_that_spans_nodes_is_only_warned(node):
    script(node, "bin/squeue", "echo '7|7|RUNNING|2|physics'; echo '8|8|RUNNING|1|physics'")
    for program in ("scontrol", "scancel"):
        script(node, f"bin/{program}", f'echo {program} "$@" >>{node.dir}/calls')
    node.env["PATH"] = f"{node.dir}/bin:{node.env['PATH']}"
    node.config.write_text(f"idle: {{enforce: on, {RULES}}}")
    node.start_ready(node.scenario(GPUS))
    hold(node, 0, flags=["--cgroup=/slurm/uid_1000/job_7/step_0"])
    assert "will be ended" not in await_audited(node, "slurm job 7", 1)[0][2]
    hold(node, 2, flags=["--cgroup=/slurm/uid_1000/job_8/step_0"])
    until(lambda: "ran scancel 8" in str(audited(node, "slurm job 8")))
    calls = (node.dir / "calls").read_text()
    assert "scontrol notify 7 gpuward: slurm job 7 has left its GPU on gpu01 idle" in calls
    assert "scancel 7" not in calls


def test_a_signal_is_recorded_only_for_a_process_on_a_gpu(node):
    node.start_ready(node.scenario(GPUS))
    for query, code in [
        ("pid=1&signal=TERM", "not_permitted"),
        ("pid=1&signal=x", "bad_parameter"),
    ]:
        assert node.api_on_socket(f"/internal/signal?{query}", "POST")["code"] == code
    assert node.json("audit")["commands"] == []


@pytest.mark.parametrize(
    ("section", "complaint"),
    [
        ("enforce: maybe", "dry_run"),
        ("end_after: 30m", "end_after must be longer than warn_after"),
        ("warn_after: 0s", "at least 1s"),
        ("exempt: {users: ['ada,grace']}", "is not one name"),
        ("exempt: {user: [ada]}", "users"),
    ],
)
def test_a_bad_rule_is_refused(node, section, complaint):
    node.config.write_text(f"idle: {{{section}}}")
    assert complaint in node.run("config", "check", status=2).stderr
