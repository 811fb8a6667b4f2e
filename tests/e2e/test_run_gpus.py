"""`gpuward run --gpus`: the choice of GPUs, their holds and the queue."""

import json
import os
import signal
import subprocess
import sys

import pytest
from harness import NOBODY, PATIENCE, is_running, needs_root, until, value_for
from limits import check_edge, limit
from schedulers import claim_for_pod, slurm_hook

FOUR = "gpus: [{minor: 0}, {minor: 1}, {minor: 2}, {minor: 3}]"
ONE = "gpus: [{values: {memory_total_bytes: 80GiB}}]"
VARIABLES = [
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",
]


class Caller:
    """A `run` whose command tells its PID and its GPUs, and ends when its input does."""

    def __init__(self, node, *flags, script="", **options):
        script = f"echo $$ $CUDA_VISIBLE_DEVICES; {script or 'exec cat'}"
        command = [node.program, "run", "--json", *flags, "--", "sh", "-c", script]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = node.spawn(command, text=True, **pipes, **options)

    def says(self, text):
        assert any(text in line for line in self.process.stderr), f"it never said {text}"
        return self

    def started(self):
        pid, gpus = self.process.stdout.readline().split()
        self.pid, self.gpus = int(pid), gpus.split(",")
        return self

    def finish(self):
        errors = self.process.communicate(timeout=PATIENCE)[1]
        assert self.process.returncode == 0, errors
        return json.loads(errors.splitlines()[-1])


def simulate(node, text):
    """Returns the GPUs' UUIDs. The agent is started on demand."""
    node.env["GPUWARD_SIMULATE"] = str(node.scenario(text))
    return [gpu["uuid"] for gpu in node.json()["gpus"]]


def start(node, text):
    node.start_lasting(text)
    return [gpu["uuid"] for gpu in node.gpus()]


def variables(node, *flags, **options):
    lines = node.run("run", *flags, "--", "env", **options).stdout.splitlines()
    found = dict(line.split("=", 1) for line in lines)
    return {name: found[name] for name in VARIABLES if name in found}


def given(node, *flags, **options):
    return variables(node, *flags, **options)["CUDA_VISIBLE_DEVICES"].split(",")


def refusal(node, *flags, **options):
    done = node.run("run", *flags, "--", "echo", "ran", status=125, **options)
    assert done.stdout == ""
    return done.stderr


def test_twenty_callers_on_four_gpus_all_finish_in_order_and_never_share_one(node):
    uuids = simulate(node, FOUR)
    # A second command on a GPU would fail to make the directory.
    script = 'mkdir "$CUDA_VISIBLE_DEVICES" && echo {} >> order && cat && sleep 0.2'
    script += ' && rmdir "$CUDA_VISIBLE_DEVICES"'
    order = node.write("order", "")
    callers = []
    for number in range(20):
        caller = Caller(node, "--gpus", "1", "--wait", script=script.format(number), cwd=node.dir)
        callers.append(caller.started() if number < 4 else caller.says("waiting for 1 GPU"))
    assert sorted(caller.gpus[0] for caller in callers[:4]) == sorted(uuids)
    for number, caller in enumerate(callers):
        until(lambda number=number: len(order.read_text().split()) >= min(number + 4, 20))
        caller.finish()
    assert order.read_text().split() == [str(number) for number in range(20)]


def test_callers_that_arrive_together_never_share_a_gpu(node):
    node.env["GPUWARD_SIMULATE"] = str(node.scenario(FOUR))
    script = 'mkdir "$CUDA_VISIBLE_DEVICES" && sleep 0.5 && rmdir "$CUDA_VISIBLE_DEVICES"'
    callers = [
        Caller(node, "--gpus", "1", "--wait", script=script, cwd=node.dir) for _ in range(20)
    ]
    assert all(len(caller.finish()["given_gpus"]) == 1 for caller in callers)
    callers = [Caller(node, "--gpus", "1") for _ in range(4)]
    assert len({caller.started().gpus[0] for caller in callers}) == 4
    assert "pass --wait" in refusal(node, "--gpus", "1")


def test_the_report_names_the_gpus_and_leaves_out_the_wait(node):
    uuids = simulate(node, FOUR)
    first = Caller(node, "--gpus", "4").started()
    second = Caller(node, "--gpus", "2", "--wait").says(f"held by run {first.process.pid}")
    ended = first.finish()
    report = second.started().finish()
    assert (ended["given_gpus"], report["given_gpus"]) == (uuids, second.gpus)
    assert report["start"] >= ended["end"]
    assert "Given GPU 3\n" in node.run("run", "--gpus", "1", "--gpu", "3", "true").stderr


def test_small_requests_do_not_overtake_a_large_one(node):
    simulate(node, FOUR)
    first = Caller(node, "--gpus", "1").started()
    large = Caller(node, "--gpus", "4", "--wait").says("GPU 3: free")
    small = Caller(node, "--gpus", "1", "--wait").says("1 earlier run is waiting")
    assert "2 earlier runs are waiting" in refusal(node, "--gpus", "1")
    first.finish()
    small.says(f"held by run {large.process.pid}")
    large.finish()
    small.finish()


def test_a_caller_that_waits_for_one_gpu_or_is_stopped_or_dead_holds_up_nobody(node):
    uuids = simulate(node, FOUR)
    Caller(node, "--gpus", "1", "--gpu", "0").started()
    Caller(node, "--gpus", "1", "--gpu", "0", "--wait").says("waiting")
    assert given(node, "--gpus", "3") == uuids[1:]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        large = Caller(node, "--gpus", "4", "--wait").says("waiting")
        large.process.send_signal(number)
        assert given(node, "--gpus", "3", "--wait") == uuids[1:]


@pytest.mark.parametrize("victim", ["command", "run, then the command", "group"])
def test_the_hold_ends_with_the_command_after_kill_9(node, victim):
    uuids = simulate(node, ONE)
    holder = Caller(node, "--gpus", "1", start_new_session=True).started()
    if victim.startswith("run"):
        holder.process.kill()
        holder.process.wait(PATIENCE)
    waiter = Caller(node, "--gpus", "1", "--wait").says("held by run")
    os.kill(-holder.process.pid if victim == "group" else holder.pid, signal.SIGKILL)
    assert waiter.finish()["given_gpus"] == uuids


def test_a_daemon_that_is_left_behind_keeps_a_gpu_only_by_using_it(node):
    uuids = simulate(node, ONE)
    script = "sleep 600 >/dev/null 2>&1 & echo $!"
    daemon = int(node.run("run", "--gpus", "1", "sh", "-c", script).stdout)
    try:
        assert given(node, "--gpus", "1") == uuids
        assert is_running(daemon)
        node.sim("add-process", "--pid", str(daemon))
        assert "GPU 0: in use" in refusal(node, "--gpus", "1")
    finally:
        os.kill(daemon, signal.SIGKILL)


def test_a_command_that_cannot_start_holds_nothing(node):
    uuids = simulate(node, ONE)
    node.run("run", "--gpus", "1", "no-such-program", status=127)
    assert given(node, "--gpus", "1") == uuids


def test_a_hold_is_a_claim_and_outlasts_the_agent(node):
    start(node, ONE)
    holder = Caller(node, "--gpus", "1").started()
    node.kill()
    node.restart()
    waiter = Caller(node, "--gpus", "1", "--wait").says("held by run")
    gpu = node.gpu_when(0, lambda gpu: gpu["claims"])
    assert gpu["claims"][0]["owner"] == {"kind": "run", "id": str(holder.process.pid)}
    assert gpu["allocation"] == "shared"
    assert value_for(node.metrics(), "gpuward_owner_claimed", owner_kind="run", owner_id="") == 1
    assert f"claimed by run {holder.process.pid}" in node.run("diag", status=None).stdout
    assert f"run {holder.process.pid} holds it" in node.run("reset", "--gpu", "0", status=1).stderr
    holder.finish()
    waiter.finish()
    node.gpu_when(0, lambda gpu: gpu["allocation"] == "unallocated")


@needs_root
def test_users_with_agents_of_their_own_exclude_each_other(node):
    node.let_anybody_run()
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "home/sim")
    home = node.write("home/file", "").parent
    os.chown(home, 65534, 65534)
    node.env["GPUWARD_SIMULATE"] = str(node.scenario(ONE))
    own = {"GPUWARD_RUNTIME_DIR": str(home / "run"), "GPUWARD_STATE_DIR": str(home / "state")}
    theirs = Caller(node, "--gpus", "1", env=own, **NOBODY).started()
    ours = Caller(node, "--gpus", "1", "--wait").says(f"run {theirs.process.pid} of nobody")
    theirs.finish()
    ours.started()
    assert "of root" in refusal(node, "--gpus", "1", env=own, **NOBODY)
    node.run("agent", "--stop", env=own, **NOBODY)


def test_a_job_picks_among_its_own_gpus_and_others_keep_off_them(node):
    uuids = start(node, FOUR)
    slurm_hook(node, "prolog", "42", gpus="0,1")
    assert given(node, "--gpus", "2") == uuids[2:]
    assert "GPU 0, GPU 1: claimed by slurm 42" in refusal(node, "--gpus", "3")
    job = {"SLURM_JOB_ID": "42", "CUDA_VISIBLE_DEVICES": "0,1"}
    assert given(node, "--gpus", "2", env=job) == uuids[:2]
    assert "even by waiting" in refusal(node, "--gpus", "3", "--wait", env=job)
    assert given(node, "--gpus", "1", env=job | {"CUDA_VISIBLE_DEVICES": uuids[1]}) == [uuids[1]]


def test_a_jobs_gpu_is_not_given_away_while_the_agent_restarts(node):
    node.env["GPUWARD_SIMULATE"] = str(node.scenario(FOUR))
    start(node, FOUR)
    slurm_hook(node, "prolog", "42")
    waiter = Caller(node, "--gpus", "4", "--wait").says("claimed by slurm 42")
    node.stop()
    waiter.says("waiting for the agent")
    node.restart()
    slurm_hook(node, "prolog", "43", gpus="1")
    waiter.says("GPU 0: claimed by slurm 42; GPU 1: claimed by slurm 43")


def test_a_pods_gpu_is_not_given_away(node):
    start(node, "gpus: [{uuid: GPU-11111111-2222-3333-4444-555555555555}]")
    claim_for_pod(node)
    assert "claimed by pod ml/train" in refusal(node, "--gpus", "1")


def test_only_the_gpus_that_the_caller_can_see_are_given(node):
    uuids = simulate(node, FOUR)
    assert given(node, "--gpus", "2", env={"CUDA_VISIBLE_DEVICES": "3,1"}) == uuids[1::2]
    assert "may use none" in refusal(node, "--gpus", "1", env={"CUDA_VISIBLE_DEVICES": ""})
    node.write("root/dev/nvidia2", "")
    assert given(node, "--gpus", "1") == [uuids[2]]
    assert "may use none" in refusal(node, "--gpus", "1", "--gpu", "0", "--wait")


def test_free_memory_shares_a_gpu_with_processes_but_not_with_another_run(node):
    uuids = simulate(node, ONE)
    pid = node.sim("add-process", "--memory", "50GiB")
    assert "in use" in refusal(node, "--gpus", "1")
    first = Caller(node, "--gpus", "1", "--free-memory", "20GiB").started()
    second = Caller(node, "--gpus", "1", "--free-memory", "40GiB", "--wait").says("held by run")
    first.finish()
    second.says("too little free memory")
    node.sim("remove-process", "--pid", pid)
    assert second.finish()["given_gpus"] == uuids


def test_a_request_that_can_never_be_met_fails_even_with_wait(node):
    simulate(node, ONE)
    assert "even by waiting" in refusal(node, "--gpus", "2", "--wait")
    assert "only 80.0 GiB" in refusal(node, "--gpus", "1", "--free-memory", "1TiB", "--wait")
    inner = [node.program, "run", "--gpus", "1", "--wait", "--", "true"]
    assert "that started this one" in node.run("run", "--gpus", "1", *inner, status=125).stderr
    assert "no GPU here" in refusal(node, "--gpus", "1", "--wait", env={"GPUWARD_SIMULATE": ""})


@pytest.mark.parametrize(
    "flags",
    [
        "--wait",
        "--free-memory 1GiB",
        "--gpus 0",
        "--gpus 0,1",
        "--gpus all",
        "--gpus 1 --free-memory 20",
        "--gpus 1 --free-memory 0GiB",
    ],
)
def test_bad_options_are_refused_by_name(node, flags):
    simulate(node, ONE)
    assert [word for word in flags.split() if "--" in word][-1] in refusal(node, *flags.split())


def test_the_number_of_gpus_has_a_limit(node):
    simulate(node, ONE)

    def attempt(count):
        said = refusal(node, "--gpus", str(count))
        return "" if "even by waiting" in said else said

    check_edge(limit("GPUs for `run --gpus`"), attempt)


@needs_root
def test_a_caller_that_is_stuck_in_its_turn_holds_up_the_next_only_for_a_while(node):
    """In a network namespace of its own, so that it holds up no other test."""
    uuids = simulate(node, ONE)
    stuck = """import socket, subprocess, sys
turn = socket.socket(socket.AF_UNIX)
turn.bind("\\0gpuward/queue/1/1/")
sys.exit(subprocess.call(sys.argv[1:]))"""
    node.wrapper = ["unshare", "--net", sys.executable, "-c", stuck]
    assert limit("Wait for an earlier `run --gpus` to choose and start") < PATIENCE
    assert given(node, "--gpus", "1") == uuids


def test_each_vendor_gets_its_own_variable_and_the_others_gpus_are_hidden(node):
    uuids = simulate(
        node,
        """gpus:
        - {}
        - {kernel_driver: amdgpu, values: {partitions: 2}}
        - {kernel_driver: amdgpu}
        - {kernel_driver: i915}
        - {kernel_driver: xe, tiles: 2}""",
    )
    hidden = dict(zip(VARIABLES, ["", "", "", "9999"], strict=True))

    def shown(*flags, **options):
        found = variables(node, *flags, **options)
        return [value for name, value in found.items() if value != hidden[name]]

    assert shown("--gpus", "1") == [uuids[0]]
    assert shown("--gpus", "1", "--gpu", "amd:*") == [uuids[2], "0"]
    assert shown("--gpus", "2", "--gpu", "1") == ["0,1", "0,1"]
    assert shown("--gpus", "1", "--gpu", "4") == ["1,2"]
    assert shown("--gpus", "1", "--gpu", "4", env={"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}) == [
        "1"
    ]
    Caller(node, "--gpus", "1").started()
    assert "(GPU 0: held by run" in refusal(node, "--gpus", "1"), "no other vendor stands in"


def test_a_free_mig_instance_is_given_by_its_uuid(node):
    node.start_ready("h100-mig")
    instances = [partition["uuid"] for partition in node.gpus()[0]["partitions"]]
    assert Caller(node, "--gpus", "1").started().gpus == [instances[1]]
    assert given(node, "--gpus", "1") == [instances[3]]
    assert "only to --gpus 1" in refusal(node, "--gpus", "2", "--wait")
