"""Diagnoses of jobs and commands, on one node and across a fleet.

The rules have unit tests and a score in tests/diagnosis. These tests check the wiring, with the
time that a diagnosis takes cut from minutes to seconds.
"""

import getpass
import json
import os
import subprocess
import sys
import time
from datetime import datetime

import pytest
from builds import under_tsan
from harness import PATIENCE, needs_root, until, value_for
from limits import limit
from schedulers import slurm_hook

CONFIG = "version: 1\njobs: {diagnose_after: 5s}\n"
NODE = """
every_gpu:
  name: NVIDIA H100 80GB HBM3
  values: {power_watts: 600, utilization_ratio: 1, sm_active_ratio: 0.8, memory_busy_ratio: 0.5,
           core_clock_hertz: 1980MHz, max_core_clock_hertz: 1980MHz, memory_total_bytes: 80GiB}
gpus:
  - {minor: 0, uuid: GPU-00000000-0000-0000-0000-0000000000N0}
  - {minor: 1, uuid: GPU-00000000-0000-0000-0000-0000000000N1}
"""
WORKING = ("utilization_ratio=1", "sm_active_ratio=0.8", "memory_busy_ratio=0.5")
SPINNING = ("utilization_ratio=1", "sm_active_ratio=0.02", "memory_busy_ratio=0")
STOPPED = ("utilization_ratio=0", "sm_active_ratio=0", "memory_busy_ratio=0")


def scenario_of(number):
    return NODE.replace("0N", f"0{number}")


def set_values(node, gpus, values):
    node.sim("set", *values, "--gpu", gpus)


def start_job(node, job="42", first_rank=0):
    """Starts a Slurm job with a real, sleeping process on each GPU."""
    slurm_hook(node, "prolog", job, gpus="0,1")
    for gpu in range(2):
        rank = node.spawn(["sleep", "600"], env={"RANK": str(first_rank + gpu)})
        cgroup = f"/slurm/uid_1001/job_{job}/step_0"
        node.sim("add-process", "--gpu", str(gpu), "--pid", str(rank.pid), "--cgroup", cgroup)


def start_fleet(fleet, count):
    server = fleet.add_server()
    nodes = [fleet.add_node(f"gpu0{n + 1}", scenario_of(n)) for n in range(count)]
    for n, node in enumerate(nodes):
        node.reload(CONFIG)
        start_job(node, first_rank=2 * n)
    return server, nodes


def ongoing(asked, code, *flags):
    found = asked.json("job", "show", "42", *flags)["diagnoses"]
    return next((each for each in found if each["code"] == code and each["ongoing"]), None)


def job_events(node):
    return [(e["kind"], e["code"]) for e in node.events() if e["kind"].startswith("job_")]


def seconds_of(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def words(text):
    return " ".join(text.split())


@pytest.fixture
def quick_node(node):
    hook = node.write("on-change", f"#!/bin/sh\ntouch {node.dir}/changed\n")
    hook.chmod(0o755)
    node.config.write_text(CONFIG + f"health: {{on_change: [{hook}]}}\n")
    node.start_lasting(scenario_of(0))
    return node


@under_tsan
def test_a_job_that_hangs_on_four_nodes_is_named_with_its_rank_and_its_start(fleet):
    server, nodes = start_fleet(fleet, 4)
    until(lambda: len(server.json("job", "show", "42", "--node=all", status=None)["cpus"]) == 4)
    before = time.time()
    set_values(nodes[2], "1", STOPPED)
    for node in nodes:
        set_values(node, "0" if node is nodes[2] else "all", SPINNING)

    def hang():
        found = ongoing(server, "stuck", "--node=all")
        return found if found and "7 other GPUs" in found["evidence"] else None

    found = until(hang)
    (culprit,) = found["gpus"]
    assert (culprit["node"], culprit["index"], culprit["rank"]) == ("gpu03", 1, 5)
    assert before - 1 < seconds_of(found["start"]) < seconds_of(found["end"]) - 4
    text = words(server.run("job", "show", "42", "--node", "all").stdout)
    assert "Stuck since " in text
    assert "rank 5 (GPU 1 of gpu03) stopped first, at 0% utilization, while 7 other GPUs" in text
    assert text.count("Stuck") == 1

    sample = 'gpuward_fleet_job_diagnosis_nodes{job_id="42",code="stuck"} 4'
    until(lambda: sample in server.request("GET", "/metrics").text)
    until(lambda: "job 42 is stuck" in server.run("events", "--node=gpu01").stdout)
    assert {node["health"] for node in server.nodes().values()} == {"ok"}

    def idle_hours():
        report = server.json("usage", "--since=yesterday", "--by=account", "--node=all")
        return report["total"]["idle_gpu_hours"]

    until(lambda: idle_hours() * 3600 > 8 * 5)


def test_the_server_knows_that_waiting_for_a_working_node_is_no_hang_and_finds_a_slow_node(fleet):
    server, (first, second) = start_fleet(fleet, 2)
    set_values(second, "all", ["core_clock_hertz=1200MHz"])
    found = until(lambda: ongoing(server, "straggler", "--node=all"))
    assert {gpu["node"] for gpu in found["gpus"]} == {"gpu02"}
    until(lambda: job_events(second) == [("job_raised", "straggler")])

    set_values(second, "all", SPINNING)
    since = time.time()
    until(lambda: seconds_of(second.json("job", "show", "42")["end"]) > since + 8)
    assert not ongoing(second, "stuck")
    assert job_events(first) == []

    server.stop()
    assert "both GPUs" in until(lambda: ongoing(second, "stuck"))["evidence"]


def test_a_stuck_job_is_raised_and_cleared_without_touching_health(quick_node):
    node = quick_node
    start_job(node)

    def raised():
        return value_for(node.metrics(), "gpuward_job_diagnosis", job_id="42", code="stuck")

    until(lambda: node.json("job", "show", "42")["cpu"])
    assert raised() == 0
    set_values(node, "1", STOPPED)
    set_values(node, "0", SPINNING)
    until(lambda: raised() == 1)
    (event,) = until(node.events)
    assert (event["job_id"], event["index"], event["health"]) == ("42", 1, "ok")
    assert event["message"].startswith("job 42 is stuck: rank 1 (GPU 1) stopped first")
    assert [gpu["health"] for gpu in node.gpus()] == ["ok", "ok"]
    node.stop()
    node.restart()
    node.await_rounds(10)
    assert raised() == 1

    set_values(node, "all", WORKING)
    until(lambda: job_events(node) == [("job_raised", "stuck"), ("job_cleared", "stuck")])
    assert not (node.dir / "changed").exists()
    slurm_hook(node, "epilog", "42")
    node.stop()
    node.restart()
    job = node.json("job", "show", "42")
    assert [(each["code"], each["ongoing"]) for each in job["diagnoses"]] == [("stuck", False)]
    spinner = job["gpus"][0]
    assert spinner["stuck_seconds"] >= 4.5
    assert spinner["idle_ratio"] > 0
    assert spinner["metrics"]["utilization_ratio"]["min"] == 1
    assert job["fault_count"] == 0
    assert words(node.run("job", "show", "42").stdout).endswith("to see what it waits for.")


def test_a_job_that_ends_while_stuck_clears_its_event(quick_node):
    node = quick_node
    set_values(node, "all", SPINNING)
    start_job(node)
    until(lambda: ongoing(node, "stuck"))
    as_me = {"user": (getpass.getuser(), os.getuid()), "SLURM_JOB_GID": str(os.getgid())}
    slurm_hook(node, "epilog", "42", SLURM_JOB_WORK_DIR=str(node.dir), **as_me)
    assert "Stuck from " in next(node.dir.glob("gpuward-42-*.txt")).read_text()
    assert not ongoing(node, "stuck")
    until(lambda: ("job_cleared", "stuck") in job_events(node))


def run_on_gpu(node, program, *flags, wrapper=()):
    """Runs Python statements under `gpuward run`, as a process on GPU 0."""
    add = [str(node.program), "sim", "add-process", "--gpu=0", "--pid"]
    head = f"import os, subprocess, time\nsubprocess.run({add!r} + [str(os.getpid())], stdout=-3)\n"
    command = [node.program, "run", *flags, "--", *wrapper, sys.executable, "-c", head + program]
    return node.spawn(command, stderr=subprocess.PIPE, encoding="utf-8").communicate(
        timeout=PATIENCE
    )[1]


def test_run_says_why_it_has_no_diagnosis_and_finds_a_hang(quick_node):
    assert run_on_gpu(quick_node, "time.sleep(1)").endswith("5 seconds of readings.\n")
    quick_node.sim("remove-process", "--gpu=0")
    set_values(quick_node, "0", SPINNING)
    report = json.loads(run_on_gpu(quick_node, "time.sleep(8)", "--json"))
    assert [each["code"] for each in report["diagnoses"]] == ["stuck"]
    assert report["gpus"][0]["idle_ratio"] > 0.5


def test_run_measures_the_cpu_time_that_the_kernel_counts(quick_node):
    program = "while time.process_time() < 1.5: pass\ntime.sleep(1.5)"
    report = json.loads(run_on_gpu(quick_node, program, "--json", wrapper=["taskset", "-c", "0"]))
    assert 0.8 < report["cpu"]["cpu_seconds"] < 2.5
    assert report["cpu"]["limit_cores"] <= 1


def has_readings(conclusion):
    return "no readings to judge" not in (conclusion["diagnosis_note"] or "")


@needs_root
def test_only_so_many_manual_jobs_are_diagnosed(quick_node):
    node = quick_node
    most = limit("Manual jobs that are diagnosed at once")
    node.sim("add-process", "--gpu=0")
    for number in range(most + 1):
        node.api_on_socket(f"/internal/start-job?id=job{number}&gpu=0", "POST")
    until(lambda: has_readings(node.json("job", "show", f"job{most - 1}")))
    node.await_rounds(5)
    assert not has_readings(node.json("job", "show", f"job{most}"))
    node.run("job", "stop", "job0")
    until(lambda: has_readings(node.json("job", "show", f"job{most}")))


def test_the_block_that_was_renewed_longest_ago_makes_room(quick_node):
    node = quick_node
    uuid = node.gpus()[0]["uuid"]
    node.sim("add-process", "--gpu=0")
    for key in range(limit("Blocks of `measure()` that are diagnosed for one user") + 1):
        node.api_on_socket(f"/internal/blocks/renew?key={key}&devices={uuid}&whole=true", "POST")
    node.await_rounds(3)
    first, second = (node.api_on_socket(f"/internal/blocks/end?key={k}", "POST") for k in (0, 1))
    assert (has_readings(first), has_readings(second)) == (False, True)
    assert node.get("/internal/blocks/end?key=2", "POST").status >= 400


def test_history_has_link_and_pcie_traffic(node):
    keys = [f"{bus}_{way}_bytes_per_second" for bus in ("link", "pcie") for way in ("tx", "rx")]
    node.start_ready("h100")
    until(lambda: set(keys) <= set(node.json("stats")["gpus"][0]["metrics"]))


@pytest.mark.parametrize("value", ["1s", "7h", "soon", "''"])
def test_a_time_that_makes_no_sense_is_refused(node, value):
    node.config.write_text(f"version: 1\njobs:\n  diagnose_after: {value}\n")
    assert "diagnose_after" in node.run("config", "check", status=2).stderr
