"""The command `gpuward diag` and the hooks' --diag. test_diag.py has the tests' own verdicts."""

import contextlib
import json
import os
import pty
import pwd
import re
import select
import signal
import socket
import socketserver
import subprocess
import threading

import pytest
from builds import needs_release_build
from harness import BUILD, NOBODY, PATIENCE, ROOT, children_of, is_running, needs_root, until

NODE = "every_gpu: {name: Card, values: {power_watts: 100}}\ngpus: [{}, {}]\n"
ONE_GPU = "every_gpu: {name: Card}\ngpus: [{}]\n"
LONG_RUN = ("diag", "--only", "memory,stress", "--duration", "10m")
USER = pwd.getpwuid(os.geteuid())


def without_agent(node, scenario=NODE):
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
    node.env["GPUWARD_SIMULATE"] = str(node.scenario(scenario))
    node.sim("start", node.env["GPUWARD_SIMULATE"])


def start_long_run(node, *flags):
    """Returns the command once it has reached the stress test."""
    errors = node.write("progress", "")
    with errors.open("w") as stream:
        command = node.spawn(
            [node.program, *LONG_RUN, *flags],
            stdout=subprocess.PIPE,
            stderr=stream,
            text=True,
            # A shell makes its background jobs ignore Ctrl-C, and this suite may be one of them.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    until(lambda: "] stress" in errors.read_text() or command.poll() is not None)
    assert command.poll() is None, command.stdout.read() + errors.read_text()
    return command


def finish(command):
    text, _ = command.communicate(timeout=PATIENCE)
    return command.returncode, " ".join(text.split())


def run_of(parent):
    """Returns the PIDs of the gpuward-diag that `parent` has started, and of its workers."""

    def is_run(pid):
        with contextlib.suppress(OSError):
            return os.readlink(f"/proc/{pid}/exe").endswith("/gpuward-diag")

    (run,) = filter(is_run, children_of(parent.pid))
    return [run, *children_of(run)]


def test_bad_usage_exits_3_and_starts_nothing(node):
    for line, said in (
        ("--level fast", "--level"),
        ("--only memroy", 'no test named "memroy"'),
        ("--duration soon", "--duration"),
        ("--duration 0", "more than 0"),
        ("--duration 49h", "at most 48 hours"),
        ("--level quick --duration 1m", "this run does not have"),
        ("--gpu first", "--gpu"),
        (f"--html {node.dir}/no/page.html", "cannot write"),
        (f"--html {node.dir}", "Is a directory"),
        ("--html -", "needs a file"),
    ):
        done = node.run("diag", *line.split(), status=3)
        assert (done.stdout, said in done.stderr) == ("", True), done.stderr
    assert not node.runtime.exists()


def test_a_node_with_no_gpu_does_not_pass(node):
    assert "there is no GPU to test" in node.run("diag", status=3).stdout


def test_without_an_agent_the_exit_status_follows_the_worst_verdict(node):
    without_agent(node)
    only = ("diag", "--only", "fp32,fp32_speed")
    done = node.run(*only)
    assert done.stdout.startswith("PASS: 2 GPUs on gpu01: 2 pass (simulated)\n")
    assert done.stderr.splitlines() == [
        "gpuward: the result will not be stored, because no agent is running",
        "[1/3] start",
        "[2/3] fp32",
        "[3/3] fp32_speed",
    ]

    node.sim("fault", "slow-compute", "--gpu", "1")
    assert "GPU 1  warning  fp32_speed: " in node.run(*only, status=1).stdout
    done = node.run(*only, "--allow-warnings", "--json")
    assert json.loads(done.stdout)["verdict"] == "warning"
    assert "] start" not in done.stderr

    node.sim("add-process", "--gpu", "0")
    assert "the GPU is in use" in node.run(*only, "--allow-warnings", status=3).stdout
    node.sim("fault", "wrong-arithmetic", "--gpu", "1")
    assert node.run(*only, status=2).stdout.startswith(
        "FAIL: 2 GPUs on gpu01: 1 fail, 1 not tested"
    )
    assert node.json(*only, "--gpu", "0", "--force")["verdict"] == "pass"


def test_one_mig_instance_can_be_tested_by_itself(node):
    profiles = "[{profile: 3g.40gb, gpu_instance: 2}, {profile: 1g.10gb, gpu_instance: 9}]"
    without_agent(node, f"gpus: [{{mig: {profiles}}}]")
    uuid = node.json()["gpus"][0]["partitions"][1]["uuid"]
    for selector in (uuid, "visible"):
        env = {"CUDA_VISIBLE_DEVICES": uuid}
        report = node.json("diag", "--only", "fp32", "--gpu", selector, env=env)
        assert [(gpu["uuid"], gpu["verdict"]) for gpu in report["gpus"]] == [(uuid, "pass")]


def test_a_terminal_gets_one_line_of_progress_that_is_erased(node):
    without_agent(node, ONE_GPU)
    ours, theirs = pty.openpty()
    command = node.spawn(
        [node.program, "diag", "--only", "memory"], stdout=subprocess.PIPE, stderr=theirs, text=True
    )
    os.close(theirs)
    assert finish(command)[0] == 0
    progress = os.read(ours, 65536).decode().partition("\n")[2]
    os.close(ours)
    assert "Testing memory" in progress
    assert "\n" not in progress
    assert progress.endswith("\r\x1b[K")


@pytest.mark.parametrize(("agent", "number"), [(False, signal.SIGINT), (True, signal.SIGTERM)])
def test_a_signal_stops_the_run_and_leaves_nothing_behind(node, agent, number):
    node.start_lasting(ONE_GPU) if agent else without_agent(node, ONE_GPU)
    command = start_long_run(node, "--verbose")
    processes = run_of(node.agent if agent else command)
    assert len(processes) == 2
    command.send_signal(number)
    status, text = finish(command)
    assert status == 3
    assert "pass memory " in text
    assert "GPU 0 not tested stress: " in text
    assert not any(map(is_running, processes[1:]))
    until(lambda: not is_running(processes[0]))
    until(lambda: not node.json()["gpus"][0]["claims"])


def test_a_second_ctrl_c_does_not_wait_for_a_run_that_is_stuck(node):
    without_agent(node, ONE_GPU)
    command = start_long_run(node)
    processes = run_of(command)
    os.kill(processes[0], signal.SIGSTOP)
    try:
        until(lambda: command.send_signal(signal.SIGINT) or command.poll() is not None)
    finally:
        os.kill(processes[0], signal.SIGCONT)
    assert finish(command) == (-signal.SIGINT, "")
    until(lambda: not any(map(is_running, processes)))


@pytest.mark.parametrize("agent", [False, True])
def test_a_run_that_dies_keeps_its_failures_and_passes_no_gpu(node, agent):
    node.start_lasting(NODE) if agent else without_agent(node)
    node.sim("fault", "bad-memory", "--gpu", "1")
    command = start_long_run(node)
    processes = run_of(node.agent if agent else command)
    node.kill() if agent else os.kill(processes[0], signal.SIGKILL)
    status, text = finish(command)
    assert status == 2
    assert text.startswith("FAIL: 2 GPUs on gpu01: 1 fail, 1 not tested")
    assert "GPU 1 fail memory: " in text
    why = (
        "contact with the agent's run was lost" if agent else "gpuward-diag was killed by signal 9"
    )
    assert why in text
    assert why in (node.dir / "progress").read_text()
    until(lambda: not any(map(is_running, processes)))


def test_an_agent_stores_the_runs_and_the_command_shows_them(node):
    node.start_lasting(NODE)
    assert "No run is stored" in node.run("diag", "history").stdout
    done = node.run("diag", "--only", "memory", "--gpu", "0", "--json")
    assert done.stderr == ""
    first = json.loads(done.stdout)
    node.sim("fault", "bad-memory", "--gpu", "1")
    done = node.run("diag", "--only", "memory", "--gpu", "1", status=2)
    second = re.search(r"Run (\w+)", done.stdout)[1]

    def listed(*flags):
        return [run["id"] for run in node.json("diag", "history", *flags)["runs"]]

    assert listed() == [first["id"], second]
    assert listed("--gpu", "0") == [first["id"]]
    assert listed("--limit", "1") == [second]
    assert listed("--until", "1h") == []
    assert re.search(
        rf"{second} +2 of \d+ tests .* fail +1 fail", node.run("diag", "history").stdout
    )
    assert node.json("diag", "show", first["id"]) == first
    assert node.run("diag", "show", second).stdout == done.stdout
    assert "nonesuch" in node.run("diag", "show", "nonesuch", status=1).stderr


def test_with_an_agent_that_lacks_the_route_the_command_runs_the_tests_itself(node):
    node.start_lasting(ONE_GPU)
    real = (node.runtime / "agent.sock").rename(node.dir / "real.sock")

    class HidesTheRoute(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as agent, contextlib.suppress(OSError):
                agent.connect(str(real))
                other_end = {agent: self.request, self.request: agent}
                while ready := select.select(list(other_end), [], [], PATIENCE)[0]:
                    if not (data := ready[0].recv(65536)):
                        return
                    other_end[ready[0]].sendall(data.replace(b"GET /v1/diag", b"GET /v1/none"))

    path = str(node.runtime / "agent.sock")
    with socketserver.ThreadingUnixStreamServer(path, HidesTheRoute) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            done = node.run("diag", "--only", "health,fp32")
        finally:
            proxy.shutdown()
    assert "not be stored, because the agent is from an earlier release" in done.stderr
    assert "asked for diag" not in node.log.read_text()


@needs_root
def test_another_user_tests_without_the_agents_help_and_is_not_audited(node):
    node.let_anybody_run()
    node.start_lasting(NODE)
    (node.dir / "sim/state").chmod(0o666)  # As a real driver's device files are.
    node.env["ASAN_OPTIONS"] += ":detect_leaks=0"
    done = node.run("diag", "--only", "health,fp32", **NOBODY)
    assert "not be stored, because the agent does not let this user change GPUs" in done.stderr
    assert node.json("audit")["commands"] == []
    assert node.json("diag", "history")["runs"] == []


@needs_root
def test_an_unprivileged_user_needs_no_agent_and_root_does_not_load_that_users_library(node):
    node.let_anybody_run()
    home = node.dir / "home"
    home.mkdir()
    os.chown(home, NOBODY["user"], NOBODY["group"])
    node.env |= {
        "GPUWARD_RUNTIME_DIR": str(home / "run"),
        "GPUWARD_STATE_DIR": str(home / "state"),
        "GPUWARD_SIMULATE": str(node.scenario(ONE_GPU)),
    }
    assert node.json("diag", "--only", "fp32", **NOBODY)["verdict"] == "pass"

    node.json(**NOBODY)  # This keeps the user's on-demand agent alive, for root to find.
    said = node.json("diag", "--only", "fp32", status=3)["gpus"][0]["tests"][0]["message"]
    assert f"{node.dir}/libcuda.so.1" in said, "root looks beside its own NVML"


def test_the_public_snapshot_alone_is_not_enough(node):
    node.start_ready(node.scenario(NODE))
    mounted = node.dir / "mounted"
    mounted.mkdir()
    (mounted / "public").symlink_to(node.runtime / "public")
    assert "--runtime-dir" in node.run("diag", "--runtime-dir", mounted, status=3).stderr


def test_the_page_keeps_markup_as_text_and_an_old_page_survives_an_error(node):
    markup = "</script><img src=x>"
    without_agent(node, f'gpus: [{{name: "{markup}"}}]')
    page = node.write("page.html", "old")
    node.run("diag", "--gpu", "7", "--html", page, status=3)
    assert page.read_text() == "old"
    node.run("diag", "--gpu", "7", "--html", node.dir / "new.html", status=3)
    assert not (node.dir / "new.html").exists()

    report = node.json("diag", "--only", "fp32", "--html", page)
    assert markup not in page.read_text()
    data = json.loads(re.search(r'id="report">(.*)</script>', page.read_text(), re.S)[1])
    assert data["nodes"] == [report]
    assert report["gpus"][0]["name"] == markup
    assert (
        data["hardware"][0]["cards"][0]["serial"] == node.json()["gpus"][0]["attributes"]["serial"]
    )


def test_nodes_are_tested_together_compared_and_cancelled(fleet):
    server = fleet.add_server()
    nodes = [fleet.add_node(f"gpu0{number}", ONE_GPU) for number in (1, 2, 3)]
    nodes[2].sim("fault", "slow-compute", "--gpu", "0")
    only = ("diag", "--only", "fp32_speed")
    result = server.json(*only, "--node", "all", status=1)
    assert [(each["node"], each["verdict"]) for each in result["nodes"]] == [
        ("gpu01", "pass"),
        ("gpu02", "pass"),
        ("gpu03", "warning"),
    ]
    assert "on the other nodes" in result["nodes"][2]["gpus"][0]["tests"][1]["expected_from"]
    assert server.json("diag", "show", result["nodes"][0]["id"], "--node", "all") == result
    history = server.json("diag", "history", "--node", "gpu0[1-2]")
    assert [len(each["runs"]) for each in history["nodes"]] == [1, 1]

    nodes[2].stop()
    server.await_state("gpu03", "down")
    result = server.json(*only, "--node", "gpu01,gpu03", status=3)
    assert [each["verdict"] for each in result["nodes"]] == ["pass"]
    assert [(each["node"], each["code"]) for each in result["errors"]] == [("gpu03", "node_down")]

    command = start_long_run(server, "--node", "all")
    processes = [pid for node in nodes[:2] for pid in run_of(node.agent)]
    command.send_signal(signal.SIGINT)
    status, text = finish(command)
    assert status == 3
    assert text.startswith("NOT TESTED: 2 GPUs on 2 nodes: 2 not tested; 1 node not tested")
    assert "gpu[01-02] GPU 0 not tested stress: " in text
    until(lambda: not any(map(is_running, processes)))


@pytest.fixture
def hook(node):
    """Runs a hook of Slurm's job 42, which has GPU 1. Slurm's commands only record their use."""
    node.write("slurm/gres.conf", "AutoDetect=nvml\n")
    node.write("slurm/sinfo", "#!/bin/sh\necho 'idle|none'\n").chmod(0o755)
    node.write("slurm/scontrol", '#!/bin/sh\necho "$@" >> "$0.log"\n').chmod(0o755)
    node.write("slurm/scontrol.log", "")

    def run(name, *flags, **changes):
        env = {
            "PATH": str(node.dir / "slurm"),
            "SLURM_CONF": str(node.dir / "slurm/slurm.conf"),
            "SLURM_JOB_ID": "42",
            "SLURM_JOB_UID": str(USER.pw_uid),
            "SLURM_JOB_GPUS": "1",
        }
        report = ["--no-report"] if name == "epilog" else []
        return node.run("batch", name, *report, *flags, env=env | changes).stderr

    yield run
    node.run("agent", "--stop", "--runtime-dir", f"{node.runtime}-diag", status=None)


def drains(node):
    return (node.dir / "slurm/scontrol.log").read_text()


def test_the_hooks_test_the_jobs_gpus_outside_the_jobs_record(node, hook):
    node.start_lasting(NODE)
    assert hook("prolog", "--diag", "--compute-mode", "prohibited") == ""
    until(lambda: node.json()["gpus"][1]["compute_mode"] == "prohibited")
    assert hook("epilog", "--diag") == ""
    before, after = node.json("diag", "history")["runs"]
    for run in (before, after):
        assert [(gpu["index"], gpu["verdict"]) for gpu in run["gpus"]] == [(1, "pass")]
    job = node.json("job", "show", "42")
    assert before["end"] <= job["start"]
    assert job["end"] <= after["start"]
    assert drains(node) == ""


def test_a_jobs_own_claim_does_not_block_its_test_but_anothers_does(node, hook):
    node.start_lasting(NODE)
    hook("prolog")
    only = ("diag", "--only", "fp32", "--gpu", "1")
    assert "claimed by job 42" in node.run(*only, status=3).stdout
    node.run(*only, env={"SLURM_JOB_ID": "42"})

    assert "claimed by job 42" in hook("prolog", "--diag", SLURM_JOB_ID="43")
    shard = {"SLURM_JOB_ID": "44", "SLURM_JOB_GPUS": "", "CUDA_VISIBLE_DEVICES": "0"}
    assert "other jobs may share it" in hook("prolog", "--diag", **shard)
    assert [len(gpu["claims"]) for gpu in node.gpus()] == [1, 2]
    assert drains(node) == ""


@pytest.mark.parametrize("agent", [False, True])
def test_only_a_failure_in_a_hook_drains_the_node(node, hook, agent):
    node.start_lasting(NODE) if agent else without_agent(node)
    flags = ("--diag", "--drain-on", "warning")
    assert "reached the hook's --diag-timeout" in hook("epilog", *flags, "--diag-timeout", "1ms")
    node.sim("fault", "slow-memory", "--gpu", "1", "--share", "0.6")
    assert "diag: GPU 1  warning  memory_bandwidth" in hook("epilog", *flags)
    assert drains(node) == ""

    node.sim("fault", "wrong-arithmetic", "--gpu", "1", "--format", "fp32")
    assert "diag: GPU 1  fail  fp32" in hook("prolog", *flags)
    assert re.search("State=DRAIN Reason=gpuward: GPU 1 failed: SM 1 gave wrong FP32", drains(node))


def test_torques_hooks_leave_a_shared_gpu_alone_and_need_no_file_at_the_end(node):
    node.env["PBS_HOME"] = str(node.dir / "pbs")
    node.start_lasting(NODE)
    own = node.write("pbs/aux/9.headgpu", "gpu01-gpu0\n")
    other = node.write("pbs/aux/8.headgpu", "gpu01-gpu0\n")
    arguments = ["--diag", "--", "9.head", USER.pw_name, "users", "name"]
    assert "other jobs may share it" in node.run("batch", "prolog", *arguments).stderr
    own.unlink()
    other.unlink()
    assert node.run("batch", "epilog", "--no-report", *arguments).stderr == ""
    (run,) = node.json("diag", "history")["runs"]
    assert [(gpu["index"], gpu["verdict"]) for gpu in run["gpus"]] == [(0, "pass")]


@needs_root
@needs_release_build
def test_the_image_runs_it_as_nobody_on_a_read_only_root(node):
    tree = node.dir / "image"
    subprocess.run([ROOT / "scripts/image", "--built", BUILD, "--tree", tree], check=True)
    node.write("image/node.yaml", ONE_GPU)
    script = """
        mkdir "$0/proc" "$0/dev" && mount --bind "$0" "$0" && mount -o remount,bind,ro "$0"
        mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && mount -t tmpfs tmp "$0/tmp"
        exec env -i "$(command -v chroot)" --userspec=65534:65534 "$0" /usr/local/bin/gpuward "$@"
    """
    container = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "sh", "-ec"]
    done = subprocess.run(
        [*container, script, tree, "diag", "--allow-warnings", "--simulate", "/node.yaml"],
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert (done.returncode, done.stdout[:11]) == (0, "PASS: 1 GPU"), done.stdout + done.stderr
