"""`gpuward run`."""

import os
import shlex
import signal
import sys
from pathlib import Path

import pytest
from harness import GIB, NOBODY, PATIENCE, children_of, needs_root, until
from runs import Run, await_process

NODE = """
every_gpu: {values: {power_watts: 300, utilization_ratio: 0.8, memory_total_bytes: 80GiB}}
gpus: [{}, {processes: [{name: other, memory: 30GiB}]}]
"""


@pytest.fixture(autouse=True)
def _simulated(node):
    node.env["GPUWARD_SIMULATE"] = str(node.scenario(NODE))


def test_streams_and_status_are_the_commands_own(node):
    script = 'read word; echo "out $word $1"; echo err >&2; echo third >&$0; exit 7'
    reader, writer = os.pipe()
    report = node.dir / "report"
    command = ["run", "-o", report, "bash", "-c", script, str(writer), "--json"]
    done = node.run(*command, input="in\n", status=7, pass_fds=[writer])
    assert (done.stdout, done.stderr, os.read(reader, 99)) == (
        "out in --json\n",
        "err\n",
        b"third\n",
    )
    assert "exited with status 7" in report.read_text()


def test_its_own_failures_are_125_and_the_shells_are_kept(node):
    marker = node.dir / "ran"
    for flags in (["--gpu", "9"], ["--no-such-flag"], ["--output", "/no/such/file"]):
        node.run("run", *flags, "--", "touch", marker, status=125)
    assert not marker.exists()
    node.run("run", status=125)
    assert "no-such-program" in node.run("run", "no-such-program", status=127).stderr
    node.run("run", node.config, status=126)


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "log"])
def test_a_report_to_the_commands_own_output_follows_what_is_there(node, name):
    log = node.write("log", "earlier\n")
    with log.open("a") as out:
        command = [node.program, "run", "-o", name, "echo", "hello"]
        assert node.spawn(command, stdout=out, cwd=node.dir).wait(PATIENCE) == 0
    assert log.read_text().startswith("earlier\nhello\ngpu01  echo hello exited")


def test_an_old_report_goes_only_once_the_command_has_started(node):
    report = node.write("report", "old\n" * 1000)
    node.run("run", "-o", report, "no-such-program", status=127)
    assert report.read_text() == "old\n" * 1000
    node.run("run", "-o", report, "true")
    assert "old" not in report.read_text()


def test_it_says_when_the_agent_or_its_gpu_fell_silent(node):
    node.start_ready(None)
    run = Run(node)
    node.sim("add-process", "--gpu", "0", "--pid", run.pid)
    await_process(node, run.pid)
    node.await_rounds(5)
    node.sim("fault", "hang", "--gpu", "0")
    assert run.report()["note"].startswith("GPU 0 was not reporting")
    node.agent.send_signal(signal.SIGSTOP)
    assert Run(node).report()["note"].startswith("The agent was not reporting")


def test_with_no_gpu_it_still_runs_the_command(node):
    done = node.run("run", "echo", "hello", env={"GPUWARD_SIMULATE": ""})
    assert (done.stdout, "There is no GPU here" in done.stderr) == ("hello\n", True)


def test_a_signal_that_kills_the_command_kills_it_too_after_the_report(node):
    run = Run(node)
    run.process.terminate()
    until(lambda: run.process.poll() is not None)
    assert run.report()["signal"] == signal.SIGTERM
    assert run.process.returncode == -signal.SIGTERM


def test_only_one_of_its_processes_answers_to_its_name(node):
    run = Run(node)

    def names():
        return [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in children_of(run.process.pid)]

    until(lambda: b"witness" in [name.strip(b"\0") for name in names()])


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_command_exactly_once(node, send):
    counter = """
import signal
wanted = {signal.SIGINT, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGUSR1:
    print(number.name, flush=True)
"""
    run = Run(
        node, script=f"exec {sys.executable} -c {shlex.quote(counter)}", start_new_session=True
    )
    send(run.process.pid, signal.SIGINT)
    assert run.process.stdout.readline() == "SIGINT\n"
    os.kill(run.process.pid, signal.SIGUSR1)
    assert run.process.stdout.read() == ""
    assert run.report()["exit_status"] == 0


@pytest.mark.parametrize("with_agent", [False, True])
def test_it_reports_its_own_tree_apart_from_others(node, with_agent):
    if with_agent:
        node.start_ready(None, interval="1h")
    # The one on the GPU is an orphan.
    run = Run(node, script="(sleep 900 >&- 2>&- & echo $!); exec cat")
    try:
        node.sim("add-process", "--gpu", "1", "--pid", run.pid, "--memory", "2GiB")
        await_process(node, run.pid, 1)
        node.sim("resize-process", "--gpu", "1", "--pid", run.pid, "5GiB")
        node.await_glances(1)
        node.sim("resize-process", "--gpu", "1", "--pid", run.pid, "2GiB")
        for pid in (run.pid, "5000001"):
            node.sim("xid", "31", "--gpu", "1", "--pid", pid)
        node.sim("xid", "48", "--gpu", "0")
        until(lambda: len(node.events()) == 3)
        report = run.report()
    finally:
        os.kill(int(run.pid), signal.SIGKILL)
    (gpu,) = report["gpus"]
    assert (gpu["index"], gpu["scope"], report["note"]) == (1, "process", None)
    assert gpu["metrics"]["memory_used_bytes"]["max"] == 5 * GIB
    assert gpu["metrics"]["utilization_ratio"]["max"] == 0.4
    # After a slow round, the power is the energy divided by the time.
    assert gpu["metrics"]["power_watts"]["max"] == pytest.approx(150, rel=0.005)
    assert gpu["energy_divided_by"] == ["utilization"]
    assert [fault["process"]["pid"] for fault in report["faults"]] == [int(run.pid)]


def test_alone_on_a_gpu_it_gets_all_the_energy_of_its_time_there(node):
    run = Run(node)

    def meter():
        return node.simulated()["energy_joules"]

    before_start = meter()
    node.sim("add-process", "--gpu", "0", "--pid", run.pid)
    await_process(node, run.pid)
    after_start = meter()
    node.await_glances()
    before_end = meter()
    (gpu,) = run.report()["gpus"]
    # A process is taken to have come 50 ms before it was first seen.
    assert before_end - after_start <= gpu["energy_joules"] <= meter() - before_start + 0.05 * 300
    assert (gpu["metrics"]["utilization_ratio"]["mean"], gpu["energy_divided_by"]) == (0.8, [])


def test_it_outlasts_the_agent(node):
    node.start_lasting(NODE)
    run = Run(node)
    node.sim("add-process", "--gpu", "0", "--pid", run.pid)
    await_process(node, run.pid)
    node.kill()
    node.sim("resize-process", "--gpu", "0", "--pid", run.pid, "3GiB")
    node.await_glances()
    assert run.report()["gpus"][0]["metrics"]["memory_used_bytes"]["max"] == 3 * GIB


def test_on_mig_it_reports_its_instance(node):
    node.env["GPUWARD_SIMULATE"] = "h100-mig"
    run = Run(node)
    node.sim("add-process", "--pid", run.pid, "--mig-slot", "1", "--memory", "4GiB")
    await_process(node, run.pid)
    (instance,) = run.report()["gpus"][0]["partitions"]
    assert instance["profile"] == "2g.20gb"
    assert instance["metrics"]["memory_used_bytes"]["max"] == 4 * GIB


@needs_root
@pytest.mark.parametrize("agent_outside", [False, True])
def test_where_a_container_hides_pids_it_reports_the_whole_gpu_and_says_so(node, agent_outside):
    if agent_outside:
        node.start_ready(None)
    container = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    run = Run(node, "--gpu", "1", wrapper=container)
    node.await_glances(1)
    report = run.report()
    (gpu,) = report["gpus"]
    assert (gpu["scope"], gpu["metrics"]["memory_used_bytes"]["max"]) == ("device", 30 * GIB)
    assert "cover the whole GPU" in report["note"]


@needs_root
def test_it_needs_no_root_and_two_batch_jobs_do_not_share_an_agent(node):
    node.let_anybody_run()
    home = node.dir / "home"
    home.mkdir(mode=0o700)
    os.chown(home, 65534, 65534)
    for job in ("1", "2"):
        env = {"GPUWARD_RUNTIME_DIR": "", "XDG_RUNTIME_DIR": str(home), "SLURM_JOB_ID": job}
        script = f"{node.program} sim add-process --gpu 0 --pid $$; echo; exec cat"
        assert Run(node, script=script, env=env, **NOBODY).report()["source"] == "on_demand"
        assert (home / f"gpuward/job-{job}/agent.sock").exists()
        node.run("agent", "--stop", env=env, **NOBODY)
