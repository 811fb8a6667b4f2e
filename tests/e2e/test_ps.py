"""`gpuward ps`: who is on the GPUs, how idle they are, and where their command lines may go."""

import os
import pwd
import re
import sys
from pathlib import Path

import pytest
from harness import GIB, NOBODY, needs_root, until

ME = pwd.getpwuid(os.geteuid()).pw_name
SECRET = "hunter2-in-a-command-line"
BUSY_AND_IDLE = "gpus: [{values: {load: 0.8}}, {values: {load: 0}}]"
SLEEP = "import time; time.sleep(600)"


def start_process(node, *words, gpu=0, code=SLEEP, flags=(), **options):
    """Starts a real process, and puts it on a simulated GPU."""
    process = node.spawn([sys.executable, "-c", code, *words], **options)
    node.sim("add-process", f"--gpu={gpu}", f"--pid={process.pid}", *flags)
    return process


def listed(node, *flags, **options):
    return {one["pid"]: one for one in node.json("ps", *flags, **options)["processes"]}


def await_listed(node, pid, condition=bool, flags=()):
    return until(lambda: (one := listed(node, *flags).get(pid)) and condition(one) and one)


def await_table(node, *flags, **options):
    """On a busy machine, `ps` may give up on a command line."""
    return until(
        lambda: "timed out" not in (done := node.run("ps", *flags, **options)).stderr and done
    ).stdout


def test_it_tells_processes_of_one_name_apart(node):
    node.start_lasting(BUSY_AND_IDLE)
    job = ["--memory=40GiB", "--cgroup=/slurm/uid_0/job_42"]
    train = start_process(node, "train.py", "two words", code="while True: pass", flags=job)
    notebook = start_process(node, "notebook", gpu=1)

    busy = await_listed(
        node,
        train.pid,
        lambda one: one["command"] and one["cpu_cores"] and one["idle_seconds"] == 0,
    )
    assert busy["command"] == train.args
    assert (busy["gpu_index"], busy["user"], busy["memory_used_bytes"]) == (0, ME, 40 * GIB)
    assert (busy["owners"], busy["idle_is_lower_bound"]) == ([{"kind": "slurm", "id": "42"}], False)
    idle = await_listed(node, notebook.pid, lambda one: one["cpu_cores"] == 0)
    assert 0 < idle["idle_seconds"] <= idle["age_seconds"]

    heading, first, second = await_table(node).splitlines()
    assert " ".join(heading.split()) == "GPU PID USER OWNER MEMORY UTIL CPU AGE IDLE COMMAND"
    assert re.search(r"slurm 42 +40.0 GiB +\d+% +\d+% .* busy .* train.py two words$", first)
    assert re.search(r" 0% +0% .* >\d.* notebook$", second)
    assert list(listed(node, "--gpu=1")) == [notebook.pid]
    assert node.gpus()[1]["processes"][0]["idle_seconds"] > 0


def test_idle_lists_what_is_certain_and_counts_what_a_restart_made_unknown(node):
    node.start_lasting(BUSY_AND_IDLE)
    pid = int(node.sim("add-process", "--gpu=0"))
    await_listed(node, pid, lambda one: one["utilization_ratio"])
    assert listed(node, "--idle=0s") == {}

    node.sim("set", "load=0", "--gpu=0")
    assert not await_listed(node, pid, flags=["--idle=1s"])["idle_is_lower_bound"]
    assert "may have been idle" not in node.run("ps", "--idle=1h").stderr

    node.stop()
    node.restart()
    assert await_listed(node, pid, flags=["--idle=1s"])["idle_is_lower_bound"]
    done = node.run("ps", "--idle=1h")
    assert done.stdout == ""
    assert "1 unlisted process may have been idle for 1h" in done.stderr
    assert [one["pid"] for one in node.json("ps", "--idle=1h")["undecided"]] == [pid]


def test_a_process_that_works_on_one_gpu_is_not_idle_on_another(fleet, server):
    node = fleet.add_node("gpu01", BUSY_AND_IDLE)
    working = start_process(node)
    node.sim("add-process", "--gpu=1", f"--pid={working.pid}")
    idle = start_process(node, gpu=1)
    await_listed(node, idle.pid, flags=["--idle=1s"])

    for flags in (["--idle=1s"], ["--idle=1s", "--gpu=1"]):
        assert list(listed(node, *flags)) == [idle.pid]
        (answer,) = server.json("ps", "--node=gpu01", *flags)["nodes"]
        assert [one["pid"] for one in answer["processes"]] == [idle.pid]
    (answer,) = server.json("ps", "--node=gpu01", "--gpu=0")["nodes"]
    assert [(one["gpu_index"], one["pid"]) for one in answer["processes"]] == [(0, working.pid)]
    assert "no GPU matches" in server.run("ps", "--node=gpu01", "--gpu=7", status=1).stderr


def test_without_an_agent_it_measures_cpu_use_and_says_what_it_cannot_know(node):
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
    node.env["GPUWARD_SIMULATE"] = str(node.scenario(BUSY_AND_IDLE))
    node.sim("start", node.env["GPUWARD_SIMULATE"])
    process = start_process(node, gpu=1)
    node.sim("add-process", "--gpu=1")
    assert await_listed(node, process.pid, lambda one: one["cpu_cores"] is not None)
    assert "idle times need a running agent" in node.run("ps", "--idle=1h").stderr


def test_a_gpu_without_readings_is_named_and_not_taken_for_empty(node):
    node.start_lasting(BUSY_AND_IDLE)
    node.sim("fault", "lost", "--gpu=1")
    uuid = node.gpu_when(1, lambda gpu: gpu["health"] == "lost")["uuid"]
    until(lambda: node.json("ps")["incomplete_gpus"] == [uuid])
    assert "GPU 1 may have processes that cannot be listed" in node.run("ps").stderr


def test_a_bad_idle_time_is_refused(node):
    assert '"soon"' in node.run("ps", "--idle=soon", status=2).stderr


def test_a_command_line_is_escaped_and_is_cut_only_to_a_width(node):
    node.start_lasting(BUSY_AND_IDLE)
    process = start_process(node, b"\x1b[2J\n\xff", "x" * 5000, "end")
    assert (
        await_listed(node, process.pid, lambda one: one["command"])["command"][3]
        == "\x1b[2J\n\ufffd"
    )
    _, row = await_table(node).splitlines()
    assert row.endswith("\\x1b[2J\\n\ufffd " + "x" * 5000 + " end")
    _, row = await_table(node, env={"COLUMNS": "80"}).splitlines()
    assert (len(row), row[-1]) == (80, "~")
    assert f" {Path(sys.executable).name} -c" in row


def test_each_of_many_processes_gets_its_own_command_line(node):
    node.start_lasting(BUSY_AND_IDLE)
    processes = [node.spawn(["sleep", str(600 + number)]) for number in range(70)]
    for process in processes:
        node.sim("add-process", "--gpu=1", f"--pid={process.pid}", "--memory=1MiB")
    expected = {process.pid: process.args for process in processes}
    until(lambda: {pid: one["command"] for pid, one in listed(node).items()} == expected)


def made_up_proc_entry(node, pid, started_at):
    """An entry in the simulation's /proc, for a PID that the real /proc does not have."""
    entry = node.dir / f"sim/proc/{pid}"
    (entry / "stat").write_text(f"{pid} (python) S 1 {'0 ' * 17}{started_at} 0 0\n")
    return entry


def blocking_file(path):
    """Makes a pipe. A read of it never returns until the result has been closed."""
    os.mkfifo(path)
    return open(path, "r+b", buffering=0)


def test_a_stuck_process_costs_only_its_own_command_line(node):
    node.start_lasting(BUSY_AND_IDLE)
    stuck = int(node.sim("add-process", "--gpu=0"))
    entry = made_up_proc_entry(node, stuck, started_at=100)
    sound = start_process(node, "sound.py", gpu=1)
    await_listed(node, stuck, lambda one: one["age_seconds"])
    await_listed(node, sound.pid)

    with blocking_file(entry / "cmdline"):
        flags = ["--proc-root", entry.parent]
        done = until(lambda: "sound.py" in (run := node.run("ps", *flags)).stdout and run)
    assert re.search(r"\[python\]\n.*sound.py\n", done.stdout)
    assert f"process {stuck} may be stuck" in done.stderr


def test_another_process_with_the_same_pid_does_not_lend_its_command_line(node):
    node.start_lasting(BUSY_AND_IDLE)
    pid = int(node.sim("add-process", "--gpu=0"))
    stat = (made_up_proc_entry(node, pid, started_at=100) / "stat").read_text()
    await_listed(node, pid, lambda one: one["age_seconds"])
    own_proc = ["--proc-root", node.write(f"proc/{pid}/cmdline", "python\0a.py\0").parents[1]]

    node.write(f"proc/{pid}/stat", stat)
    until(lambda: listed(node, *own_proc)[pid]["command"] == ["python", "a.py"])
    node.write(f"proc/{pid}/stat", stat.replace(" 100 ", " 101 "))
    assert listed(node, *own_proc)[pid]["command"] is None
    until(lambda: "/proc does not show them" in node.run("ps", *own_proc).stderr)


@needs_root
def test_each_user_sees_what_privacy_and_their_own_proc_allow(node):
    node.let_anybody_run()
    node.start_lasting(BUSY_AND_IDLE)
    roots, nobodys = start_process(node, SECRET), start_process(node, "own.py", **NOBODY)
    until(lambda: len(listed(node, **NOBODY)) == 2)
    assert list(listed(node, "--mine", **NOBODY)) == [nobodys.pid]
    assert list(listed(node, "--mine")) == [roots.pid]

    # In another PID namespace, /proc has neither process.
    node.wrapper = ["unshare", "--pid", "--fork", "--mount-proc"]
    assert [one["command"] for one in listed(node).values()] == [None, None]
    node.wrapper = []

    node.reload("privacy: own")
    until(lambda: list(listed(node, **NOBODY)) == [nobodys.pid])
    done = until(lambda: "own.py" in (run := node.run("ps", **NOBODY)).stdout and run)
    assert SECRET not in done.stdout
    assert "only their own processes" in done.stderr


@pytest.fixture
def server(fleet):
    return fleet.add_server()


def test_a_node_that_keeps_its_processes_to_itself_is_named(fleet, server):
    sending, private, down = (fleet.add_node(name) for name in ("gpu01", "gpu02", "gpu03"))
    sending.reload("fleet: {send_processes: true}")
    private.reload("privacy: own")
    down.stop()
    server.await_state("gpu03", "down")

    done = server.run("ps", "--node=all", status=1)
    heading, row = done.stdout.splitlines()
    assert (heading.split()[0], heading.split()[-1]) == ("NODE", "PROCESS")
    assert re.match(rf"gpu01 +2 +\d+ +{ME} .* secret-program$", row)
    assert done.stderr.count("command lines never leave their nodes") == 1
    assert re.search("gpu02: .*send_processes: true", done.stderr)
    errors = server.json("ps", "--node=all", status=1)["errors"]
    assert [(one["node"], one["code"]) for one in errors] == [
        ("gpu02", "not_permitted"),
        ("gpu03", "node_down"),
    ]
    assert "secret-program" not in server.run("list", "--node=gpu01", "--json").stdout
    assert sending.api_on_socket("/internal/fleet-processes")["code"] == "not_permitted"


def test_names_need_an_operator_and_user_names_a_node_that_sends_them(fleet, server):
    node = fleet.add_node("gpu01")
    viewer, operator = ({"GPUWARD_TOKEN": server.token(role)} for role in ("viewer", "operator"))

    def seen(env):
        (one,) = server.json("ps", "--node=gpu01", env=env)["nodes"][0]["processes"]
        route = server.request("GET", "/v1/nodes/gpu01/processes", env["GPUWARD_TOKEN"])
        (served,) = route.json["processes"]
        assert all(served[key] == one[key] for key in ("pid", "name", "user", "uid"))
        return one["name"], one["user"], one["uid"]

    assert seen(operator) == (None, ME, os.geteuid())
    assert "send_processes: true" in server.run("ps", "--node=gpu01", env=operator).stderr
    node.reload("fleet: {send_processes: false}")
    server.run("ps", "--node=gpu01", status=1)
    node.reload("fleet: {send_processes: true}")
    assert seen(operator) == ("secret-program", ME, os.geteuid())
    assert seen(viewer) == (None, None, None)
    assert "secret-program" in server.run("ps", "--node=gpu01", "--mine", env=operator).stdout
    done = server.run("ps", "--node=gpu01", "--mine", env=viewer)
    assert (done.stdout, "1 unlisted process may be yours" in done.stderr) == ("", True)

    node.reload("privacy: own\nfleet: {send_processes: true}")
    assert seen(operator) == ("secret-program", None, None)


def test_a_secret_in_a_command_line_reaches_no_file_and_no_answer(fleet, server):
    node = fleet.add_node("gpu01", BUSY_AND_IDLE, listen="127.0.0.1:0")
    node.reload("fleet: {send_processes: true}")
    node.run("job", "start", "train")
    process = start_process(node, f"--token={SECRET}")
    await_listed(node, process.pid)
    node.sim("xid", "31", "--gpu=0", f"--pid={process.pid}")
    until(lambda: server.request("GET", "/v1/nodes/gpu01/events").json["events"])
    node.run("job", "stop", "train")
    until(lambda: server.request("GET", "/v1/jobs").json["jobs"])
    assert SECRET in await_table(node)

    routes = node.get("/v1").body.decode().split("\n\n")[1].split()
    answers = [node.get(route).body.decode("latin-1") for route in routes if "stream" not in route]
    answers.append(str(node.api_on_socket("/internal/processes")))
    for route in server.request("GET", "/openapi.json").json["paths"]:
        answers.append(server.request("GET", route.replace("{node}", "gpu01")).text)
    answers.append(server.run("ps", "--node=all", "--json").stdout)
    assert f'"pid":{process.pid}' in answers[-1]
    assert not [answer for answer in answers if SECRET in answer]

    node.stop()
    files = [p for part in (node, server) for p in part.dir.rglob("*") if p.is_file()]
    assert {"snapshot", "simulated.db", "agent.log"} <= {path.name for path in files}
    assert not [path for path in files if SECRET.encode() in path.read_bytes()]
