"""Repairs on a node without a scheduler or a server."""

import shutil
import signal
import subprocess

import pytest
from harness import PATIENCE, ROOT, holds, until

UUID = "GPU-11111111-2222-3333-4444-555555555555"
# A new agent sees from the fall of the energy counter that an interrupted reset has happened.
NODE = f"""
every_gpu: {{values: {{ecc_enabled: 1, ecc_corrected_volatile_errors: 0, energy_joules: 9000000}}}}
gpus: [{{uuid: {UUID}}}, {{}}]
"""


def start(node, *settings):
    node.config.write_text(config(*settings))
    node.start_lasting(NODE)


def config(*settings):
    return f"repair: {{{', '.join(['test: quick', *settings])}}}"


def reboot_setting(node, status=0):
    """The command adds a line to the file `reboots`."""
    script = node.write("reboot", f"#!/bin/sh\necho >>{node.dir}/reboots\nexit {status}\n")
    script.chmod(0o755)
    node.write("reboots", "")
    return f"reboot_command: [{script}]"


def reboots(node):
    return len((node.dir / "reboots").read_text())


def repairs(node):
    return node.api("/v1/repairs")["repairs"]


def repair_at(node, step, saying=""):
    def look():
        return [r for r in repairs(node) if r["step"] == step and saying in (r["message"] or "")]

    return until(look)[0]


def sent(node, action):
    """Returns the outcomes of the commands with this action that repairs have sent."""
    return [
        command["outcome"]
        for command in node.json("audit", "--limit=1000")["commands"]
        if command["who"].startswith("repair:") and command["orders"][0]["action"] == action
    ]


def fail(node, gpu=0, xid=48):
    node.sim("xid", str(xid), f"--gpu={gpu}")
    until(lambda: f"xid_{xid}" in node.codes(gpu))


def occupy(node, gpu=0):
    """Puts a real process on the GPU, and returns a function that ends it."""
    process = node.spawn(["sleep", "1000"])
    node.sim("add-process", f"--gpu={gpu}", f"--pid={process.pid}")
    node.gpu_when(gpu, lambda shown: shown["processes"])

    def end():
        assert process.poll() is None
        # As with a real driver, the GPU is free by the time that the process has ended.
        node.sim("remove-process", f"--pid={process.pid}")
        process.kill()
        process.wait()

    return end


def stall_tests(node, duration):
    """A worker of a diagnostic run makes this call once it has a context."""
    node.sim("latency", duration, "--call", "cuModuleLoadData")


def is_return(event):
    return (event["kind"], event["code"]) == ("cleared", "in_repair")


def replace_reset_tool(node, script):
    """In the script, $RESET is the simulator's own nvidia-smi."""
    tool = node.dir / "sim/lib/nvidia-smi"
    real = node.dir / "nvidia-smi"
    real.symlink_to(tool.resolve())
    tool.unlink()
    tool.write_text(f"#!/bin/sh\nRESET={real}\n{script}\n")
    tool.chmod(0o755)


def stall_reset(node, marker):
    """The tool creates the file `marker` after the reset, and ends only once that has gone."""
    wait = f"while [ -e {marker} ]; do sleep 0.1; done"
    replace_reset_tool(node, f'$RESET "$@" && touch {marker} && {wait}')


def test_a_repair_waits_for_the_job_and_then_resets_tests_and_returns_the_gpu(node):
    start(node)
    end_job = occupy(node)
    fail(node)
    command = node.spawn([node.program, "repair", "--gpu=0"], stderr=subprocess.PIPE, text=True)
    repair_at(node, "awaiting_jobs", "a process is using it")
    assert node.codes() == ["xid_48", "in_repair"]
    assert node.json("repair", "--gpu=0", "--no-wait")["outcome"] == "unchanged"
    assert sent(node, "reset") == []

    end_job()
    said = command.communicate(timeout=PATIENCE)[1]
    assert command.returncode == 0
    assert "GPU 0: repaired: after the reset, the GPU has passed" in said
    assert node.codes() == []
    node.gpu_when(0, lambda gpu: gpu["allocation"] == "unallocated")
    assert [run["verdict"] for run in node.json("diag", "history")["runs"]] == ["pass"]
    assert (sent(node, "reset"), sent(node, "diag")) == (["done"], ["done"])
    steps = [
        change["after"]
        for command in node.json("audit")["commands"]
        for change in command["changes"]
        if change["action"] == "repair_step"
    ]
    assert steps == ["draining", "awaiting_jobs", "resetting", "testing", "repaired"]


def test_a_gpu_with_bad_memory_stays_out_and_gets_no_second_repair(node):
    start(node, "automatic: on")
    node.sim("fault", "bad-memory", "--gpu=0")
    node.sim("xid", "48", "--gpu=0")
    failed = repair_at(node, "failed", "memory")
    assert failed["automatic"]
    until(lambda: node.codes() == ["diag_memory", "not_repaired"])

    node.stop()
    node.reboot()
    node.restart()
    node.await_rounds(3)
    assert (node.gpus()[0]["allocation"], repairs(node)) == ("unavailable", [failed])
    assert sent(node, "reset") == ["done"]

    node.sim("clear")
    node.run("repair", "--gpu=0")
    assert node.codes() == []


def test_automatic_repair_is_off_by_default_and_a_dry_run_changes_nothing(node):
    start(node)
    fail(node)
    node.await_rounds(3)
    assert repairs(node) == []

    node.reload(config("automatic: dry_run"))
    repair_at(node, "dry_run", "would drain the node, wait for the GPU's jobs, reset the GPU")
    node.await_rounds(3)
    assert (node.codes(), sent(node, "reset")) == (["xid_48"], [])

    node.reload(config("automatic: on"))
    repair_at(node, "repaired")
    assert node.codes() == []


def test_a_repeat_offender_is_not_repaired_again(node):
    start(node, "automatic: on")
    repaired = set()
    for count in (1, 2):
        node.sim("xid", "48", "--gpu=0")
        until(lambda n=count: repaired.add(repair_at(node, "repaired")["id"]) or len(repaired) == n)
    node.sim("xid", "48", "--gpu=0")
    assert "inspected or replaced" in repair_at(node, "failed", "keeps having fatal")["action"]
    assert sent(node, "reset") == ["done", "done"]
    assert "no reset or reboot mends" in node.run("repair", "--gpu=0", status=1).stderr


@pytest.mark.parametrize("step", ["draining", "awaiting_jobs", "resetting", "testing"])
def test_a_killed_agent_neither_repeats_a_reset_nor_returns_an_untested_gpu(node, step):
    start(node)
    fail(node)
    stall_tests(node, "50s")
    has_reset = node.dir / "has-reset"
    if step == "draining":
        node.reload(config() + "\nscheduler: kubernetes")
    if step == "awaiting_jobs":
        end_job = occupy(node)
    if step == "resetting":
        stall_reset(node, has_reset)
    node.run("repair", "--gpu=0", "--no-wait")
    repair_at(node, step, "is testing" if step == "testing" else "")
    if step == "resetting":
        until(has_reset.exists)
    node.kill()
    has_reset.unlink(missing_ok=True)

    # Only a reset brings this counter back to 0.
    node.sim("set", "--gpu=0", "ecc_corrected_volatile_errors=5")
    stall_tests(node, "0s")
    node.restart()
    if step == "draining":
        repair_at(node, "draining", "is not reporting")
        node.reload(config() + "\nscheduler: none")
    if step == "awaiting_jobs":
        end_job()
    repair_at(node, "repaired")
    errors = node.gpus()[0]["metrics"]["ecc_corrected_volatile_errors"]
    assert errors == (0 if step in ("draining", "awaiting_jobs") else 5)
    assert len(sent(node, "reset")) == 1
    (passed,) = [run for run in node.json("diag", "history")["runs"] if run["verdict"] == "pass"]
    returns = until(lambda: [e["time"] for e in node.events() if is_return(e)])
    assert [time >= passed["end"] for time in returns] == [True]


def test_a_reboot_waits_for_every_gpu_happens_once_and_is_followed_by_the_test(node):
    start(node, "automatic: on", reboot_setting(node))
    end_job = occupy(node, gpu=1)
    fail(node, xid=79)
    assert repair_at(node, "awaiting_jobs", "GPU 1 is not free")["remedy"] == "reboot"
    end_job()
    until(lambda: reboots(node))

    node.kill()
    node.restart()
    node.await_rounds(3, position=1)
    assert [repair["step"] for repair in repairs(node)] == ["rebooting"]

    node.kill()
    node.reboot()
    node.restart()
    repair_at(node, "repaired", "after the reboot")
    assert (reboots(node), sent(node, "reset"), node.codes()) == (1, [], [])


def test_a_reboot_waits_for_a_job_of_torque_that_has_no_gpu(node):
    start(node, "automatic: on", reboot_setting(node))
    node.reload(node.config.read_text() + "\nscheduler: torque")
    job = node.write("torque/mom_priv/jobs/17.server.JB", "")
    fail(node, xid=79)
    repair_at(node, "awaiting_jobs", "TORQUE has not shown that the node is empty")

    node.write("sim/proc/700/status", "Name:\tpbs_mom\nUid:\t0\t0\t0\t0\n")
    (node.write("sim/proc/700/comm", "pbs_mom\n").parent / "cwd").symlink_to(job.parents[1])
    repair_at(node, "awaiting_jobs", "still runs a job")
    assert reboots(node) == 0
    job.unlink()
    until(lambda: reboots(node))


def test_a_reset_that_fails_leads_to_a_reboot_and_a_failed_reboot_leaves_the_gpu_out(node):
    start(node, reboot_setting(node, status=3))
    replace_reset_tool(node, "echo not today; exit 1")
    (repair,) = node.json("repair", "--gpu=0", "--remedy=reset", status=1)["repairs"]
    assert "not today" in repair["message"]
    assert (reboots(node), node.codes()) == (0, ["not_repaired"])

    (repair,) = node.json("repair", "--gpu=0", status=1)["repairs"]
    assert repair["message"] == "the reboot command has failed: it exited with status 3"
    assert (reboots(node), node.codes()) == (1, ["not_repaired"])
    node.run("health", "clear")
    until(lambda: node.codes() == [])


def test_a_cancelled_repair_returns_the_gpu_only_if_nothing_has_been_done_to_it(node):
    start(node)
    end_job = occupy(node)
    node.run("repair", "--gpu=0", "--no-wait")
    repair_at(node, "awaiting_jobs")
    public = node.dir / "container/public"
    public.parent.mkdir()
    public.symlink_to(node.runtime / "public")

    def public_repair():
        repair = node.json("--runtime-dir", public.parent)["gpus"][0]["repair"]
        return repair and repair["step"] == "awaiting_jobs" and repair

    assert until(public_repair)["message"] is None
    node.run("health", "clear")
    taken_over = node.json("repair", "--gpu=0", "--skip-breaker", "--no-wait")
    assert [repair["id"] for repair in repairs(node)] == [taken_over["id"]]
    assert node.codes() == ["in_repair"]
    node.run("repair", "cancel", "--gpu=0")
    assert node.codes() == []

    end_job()
    stall_tests(node, "50s")
    node.run("repair", "--gpu=0", "--no-wait")
    repair_at(node, "testing", "is testing")
    node.run("repair", "cancel", "--gpu=0")
    node.gpu_when(0, lambda gpu: not gpu["claims"])
    assert node.codes() == ["not_repaired"]


def test_the_advice_for_a_lost_gpu_without_a_job_leads_to_its_return(node):
    start(node, reboot_setting(node))
    node.sim("fault", "lost", "--gpu=0")
    node.gpus_when_health_is("lost", "ok")
    refusal = node.json("reset", "--gpu=0", status=1)
    assert "gpuward repair" in refusal["hint"]
    assert "wait" not in refusal["hint"]
    node.run("repair", "--gpu=0", "--no-wait")
    until(lambda: reboots(node))
    node.stop()
    node.sim("clear")
    node.reboot()
    node.restart()
    repair_at(node, "repaired")
    assert node.codes() == []


def test_a_gpu_that_stops_answering_is_not_reset_under_its_process(node):
    start(node)
    end_job = occupy(node)
    node.sim("fault", "needs-reset", "--gpu=0")
    node.gpu_when(0, lambda gpu: "reset_required" in str(gpu["reasons"]) and not gpu["processes"])
    node.run("repair", "--gpu=0", "--no-wait")
    repair_at(node, "awaiting_jobs", "when it stopped answering, and is still running")
    end_job()
    repair_at(node, "repaired")


def test_mig_instances_that_the_reset_has_deleted_are_created_again(node):
    def profiles():
        return sorted(partition["profile"] for partition in node.gpus()[0]["partitions"])

    node.config.write_text(config())
    node.start_lasting("gpus: [{values: {partitioning_enabled: 1}}]")
    node.run("mig", "create", "3g.8gb", "1g.2gb", "--gpu=0")
    until(lambda: len(profiles()) == 2)
    delete = "".join(f" && {node.program} sim remove-mig {slot}" for slot in (0, 1))
    replace_reset_tool(node, '$RESET "$@"' + delete)
    node.run("repair", "--gpu=0")
    assert (sent(node, "mig_create"), profiles()) == (["done"], ["1g.2gb", "3g.8gb"])


def test_at_its_deadline_a_repair_ends_the_process_in_its_way(node):
    node.env["GPUWARD_PROC_ROOT"] = "/proc"
    start(node, "deadline: 1s")
    in_the_way, neighbour = (node.spawn(["sleep", "1000"]) for _ in range(2))
    for gpu, process in enumerate((in_the_way, neighbour)):
        node.sim("add-process", f"--gpu={gpu}", f"--pid={process.pid}")
        node.gpu_when(gpu, lambda shown: shown["processes"])
    node.run("repair", "--gpu=0", "--no-wait")
    assert in_the_way.wait(PATIENCE) == -signal.SIGTERM
    node.sim("remove-process", f"--pid={in_the_way.pid}")
    repair_at(node, "repaired")
    assert (sent(node, "end_job")[0], neighbour.poll()) == ("done", None)


def test_an_unreadable_record_returns_no_gpu(node):
    start(node)
    occupy(node)
    node.run("repair", "--gpu=0", "--no-wait")
    repair_at(node, "awaiting_jobs")
    node.stop()
    node.write("state/repairs-simulated", bytes(64))
    node.restart()
    assert (node.codes(0), node.codes(1)) == (["not_repaired"], [])


def test_a_record_of_version_1_is_read_whole(node):
    """The sample's GPU has failed its test in an automatic repair."""
    start(node)
    node.stop()
    shutil.copy(ROOT / "tests/samples/repairs-v1.bin", node.dir / "state/repairs-simulated")
    node.restart()
    wanted = {"uuid": UUID, "index": 0, "automatic": True, "remedy": "reset", "step": "failed"}
    assert holds(repairs(node), [wanted | {"cause": "Xid 48: double-bit ECC error"}])
    assert node.codes() == ["not_repaired"]


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("automatic: always", "off, dry_run"),
        ("deadline: 0s", "at least 1s"),
        ("reboot_command: systemctl reboot", "write it like ["),
        ("tset: quick", "tset"),
    ],
)
def test_a_bad_setting_is_refused(node, setting, complaint):
    node.config.write_text(f"repair: {{{setting}}}")
    assert complaint in node.run("config", "check", status=2).stderr


def test_the_words_that_helm_turns_into_booleans_are_understood(node):
    target = f'{{name: ops, url_file: {node.write("url", "")}, "true": [repair]}}'
    node.config.write_text(f"repair: {{automatic: true}}\nnotify: [{target}]")
    node.start_lasting(NODE)
    occupy(node)
    fail(node)
    assert repair_at(node, "awaiting_jobs")["automatic"]
