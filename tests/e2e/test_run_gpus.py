"""`gpuward run --gpus`: the choice of GPUs, their holds and the queue."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from harness import NOBODY, PATIENCE, Node, is_running, needs_root, until, value_for
from limits import check_edge, limit
from schedulers import claim_for_pod, slurm_hook
from snapshots import publish

FOUR = "gpus: [{minor: 0}, {minor: 1}, {minor: 2}, {minor: 3}]"
ONE = "gpus: [{values: {memory_total_bytes: 80GiB}}]"
VARIABLES = [
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",
]


def read_line(pipe, deadline):
    """Reads byte by byte, so that nothing stays in a buffer where `select` cannot see it."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([pipe], [], [], max(deadline - time.monotonic(), 0))[0], "timed out"
        byte = os.read(pipe.fileno(), 1)
        assert byte, "the caller has ended"
        line += byte
    return line.decode()


class Caller:
    """A `run` whose command tells its PID and its GPUs, and ends when its input does."""

    def __init__(self, node, *flags, script="", **options):
        script = f"echo $$ $CUDA_VISIBLE_DEVICES; {script or 'exec cat'}"
        command = [node.program, "run", "--json", *flags, "--", "sh", "-c", script]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = node.spawn(command, text=True, **pipes, **options)

    def says(self, text):
        deadline = time.monotonic() + PATIENCE
        while text not in read_line(self.process.stderr, deadline):
            pass
        return self

    def started(self):
        pid, gpus = read_line(self.process.stdout, time.monotonic() + PATIENCE).split()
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
        until(lambda: len(order.read_text().split()) == min(len(callers), 4))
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
    assert f"GPU 0 is held by run {holder.process.pid}, and has no process" in node.run("ps").stderr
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


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_new_caller_gives_the_agent_time_to_return(node, how):
    node.env["GPUWARD_SIMULATE"] = str(node.scenario(FOUR))
    uuids = start(node, FOUR)
    slurm_hook(node, "prolog", "42", gpus="0,1,2")
    getattr(node, how)()
    assert "the agent has just stopped" in refusal(node, "--gpus", "1")
    waiter = Caller(node, "--gpus", "1", "--wait").says("waiting for the agent")
    node.restart()
    assert waiter.finish()["given_gpus"] == [uuids[3]]


@pytest.mark.parametrize("this_boot", [True, False])
def test_a_caller_is_warned_if_the_agent_stopped_long_ago_in_this_boot(node, this_boot):
    scenario = node.env["GPUWARD_SIMULATE"] = str(node.scenario(ONE))
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip() if this_boot else "earlier"
    publish(node, [], taken_at_ns=1, max_age_ns=0, boot_id=boot, simulation=scenario)
    said = node.run("run", "--gpus", "1", "--wait", "true").stderr
    assert said.count("jobs have claimed are not known") == this_boot


def test_a_job_does_not_wait_for_an_outsider_who_waits_for_the_job(node):
    uuids = start(node, FOUR)
    slurm_hook(node, "prolog", "42", gpus="0,1")
    Caller(node, "--gpus", "4", "--wait").says("claimed by slurm 42")
    job = {"SLURM_JOB_ID": "42"}
    assert Caller(node, "--gpus", "1", env=job).started().gpus[0] in uuids[:2]
    Caller(node, "--gpus", "2", "--wait", env=job).says("waiting")
    assert "1 earlier run is waiting" in refusal(node, "--gpus", "1", env=job)


def test_the_public_snapshot_is_enough_to_keep_off_a_jobs_gpu(node):
    # The public snapshot does not tell simulations apart, so these GPUs have UUIDs of their own.
    gpus = [{"minor": minor, "uuid": f"GPU-{uuid.uuid4()}"} for minor in range(2)]
    uuids = start(node, json.dumps({"gpus": gpus}))
    slurm_hook(node, "prolog", "42")
    mounted = node.dir / "mounted"
    mounted.mkdir()
    (mounted / "public").symlink_to(node.runtime / "public")
    public = {"GPUWARD_RUNTIME_DIR": str(mounted)}
    until(lambda: node.json(env=public)["gpus"][0]["allocation"] == "shared")

    assert "GPU 0: claimed" in refusal(node, "--gpus", "2", env=public)
    assert "GPU 0: claimed" in refusal(node, "--gpus", "2", env=public | {"SLURM_JOB_ID": "43"})
    job = {"SLURM_JOB_ID": "42", "CUDA_VISIBLE_DEVICES": uuids[0]}
    assert given(node, "--gpus", "1", env=public | job) == [uuids[0]]
    assert given(node, "--gpus", "1", env=public) == [uuids[1]]


def test_a_caller_that_needs_an_unresponsive_gpu_holds_up_nobody_and_keeps_its_place(node):
    uuids = start(node, FOUR)
    node.sim("fault", "hang", "--gpu=3")
    node.gpus_when_health_is("ok", "ok", "ok", "unresponsive")
    large = Caller(node, "--gpus", "4", "--wait").says("GPU 3: not reporting")
    first = Caller(node, "--gpus", "3", "--wait").started()
    small = Caller(node, "--gpus", "1", "--wait").says("waiting")
    node.sim("clear")
    small.says("1 earlier run is waiting")
    first.finish()
    assert large.started().gpus == uuids
    large.finish()
    small.finish()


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
    said = node.run("run", "--gpus", "1", *inner, status=125).stderr
    assert re.search("that started this one.*\n +leave out --gpus[^;]*\n", said)
    assert "no GPU here" in refusal(node, "--gpus", "1", "--wait", env={"GPUWARD_SIMULATE": ""})


def test_the_advice_fits_the_obstacle(node):
    start(node, "gpus: [{}, {}]")

    def advice(*flags):
        return refusal(node, *flags).splitlines()[-1].strip()

    assert advice("--gpus", "3") == "ask for fewer GPUs"
    assert advice("--gpus", "1", "--free-memory", "1TiB") == "ask for less memory"
    node.sim("fault", "lost", "--gpu=1")
    node.gpus_when_health_is("ok", "lost")
    assert advice("--gpus", "1", "--gpu", "1") == "`gpuward health` says what is wrong"


def test_a_count_with_a_leading_zero_is_decimal(node):
    simulate(node, ONE)
    assert "cannot get 10 GPUs" in refusal(node, "--gpus", "010")
    assert "cannot get 8 GPUs" in refusal(node, "--gpus", "08")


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


def queue_of(caller):
    """Returns the start of the names of a waiting caller's sockets."""
    entry = rf"@(gpuward/queue[^/]*/)\d+/{caller.process.pid}/"
    return until(lambda: re.search(entry, Path("/proc/net/unix").read_text("latin-1")))[1]


def test_a_caller_that_is_stuck_in_its_turn_holds_up_the_next_only_for_a_while(node):
    uuids = simulate(node, FOUR)
    Caller(node, "--gpus", "1", "--gpu", "0").started()
    waiter = Caller(node, "--gpus", "1", "--gpu", "0", "--wait").says("waiting")
    assert limit("Wait for each earlier `run --gpus` to choose and start") < PATIENCE
    with socket.socket(socket.AF_UNIX) as turn:
        turn.bind(f"\0{queue_of(waiter)}1/1/")
        assert given(node, "--gpus", "3") == uuids[1:]


def test_each_simulation_has_a_queue_of_its_own(node):
    queues = set()
    with contextlib.closing(Node()) as other:
        for one in (node, other):
            simulate(one, ONE)
            Caller(one, "--gpus", "1").started()
            queues.add(queue_of(Caller(one, "--gpus", "1", "--wait").says("waiting")))
    assert len(queues - {"gpuward/queue/"}) == 2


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
    assert "one vendor's GPUs" in refusal(node, "--gpus", "2")
    Caller(node, "--gpus", "1").started()
    assert "(GPU 0: held by run" in refusal(node, "--gpus", "1"), "no other vendor stands in"


def test_a_free_mig_instance_is_given_by_its_uuid(node):
    node.start_ready("h100-mig")
    instances = [partition["uuid"] for partition in node.gpus()[0]["partitions"]]
    assert Caller(node, "--gpus", "1").started().gpus == [instances[1]]
    assert given(node, "--gpus", "1") == [instances[3]]
    assert "only to --gpus 1" in refusal(node, "--gpus", "2", "--wait")
