"""The Python package, installed from its wheel."""

import json
import os
import re
import socket
import subprocess
import sys
import time

import pytest
from builds import needs_release_build
from harness import BUILD, GIB, MIB, PATIENCE, ROOT, needs_root, until

pytestmark = needs_release_build


STEADY = """
version: 1
driver_version: 590.48.01
every_gpu:
  values: {memory_total_bytes: 80GiB, utilization_ratio: 0.37, power_watts: 200}
gpus:
  - {values: {energy_joules: 1000}, processes: [{name: python, memory: 8GiB}]}
  - {values: {energy_joules: not_supported}}
"""
# What TorchServe's Java side takes for a metric.
METRIC = re.compile(
    r"(\w+)\.(\w+):([0-9.]+)\|#Level:Host(?:,device_id:(\d+))?\|#hostname:(.*),(\d+)"
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    build = [ROOT / "scripts/wheel", "--built", BUILD, "--output", folder]
    wheel = subprocess.check_output(build, encoding="utf-8").strip()
    assert re.search(r"/gpuward-[\d.]+-py3-none-manylinux_2_17_\w+\.whl$", wheel)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--target", folder]
    subprocess.run([*install, wheel], check=True)
    assert (folder / "gpuward/py.typed").exists()
    return folder


@pytest.fixture
def python(node, site):
    def run(*arguments, stdin="", **env):
        done = subprocess.run(
            [sys.executable, *arguments],
            env=node.env | {"PYTHONPATH": str(site)} | env,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def evaluate(node, python):
    """Runs statements, and gives the value of an expression."""

    def run(expression, statements="", **env):
        head = f"""import dataclasses, gpuward, json, os, subprocess, time
PROGRAM = {str(node.program)!r}
def sim(*words):
    subprocess.run([PROGRAM, "sim", *words], check=True, capture_output=True)
"""
        tail = f"\nprint(json.dumps({expression}, default=dataclasses.asdict))"
        return json.loads(python("-c", head + statements + tail, **env))

    return run


def served(python, stdin="", **env):
    metrics, _, workers = python("-m", "gpuward.torchserve", stdin=stdin, **env).partition("\n\n")
    found = {}
    for line in metrics.splitlines():
        name, unit, value, device, host, moment = METRIC.fullmatch(line).groups()
        assert host == socket.gethostname()
        assert int(moment) <= time.time()
        found.setdefault(device, {})[f"{name}.{unit}"] = float(value)
    return found, workers


def test_it_agrees_with_list(node, evaluate):
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
    node.start_ready("mixed", interval="1h")

    def agree():
        for ours, listed in zip(
            evaluate("gpuward.gpus(visible_only=False)"), node.gpus(), strict=True
        ):
            for key in ("index", "uuid", "name", "vendor", "health", "pci_address"):
                assert ours[key] == listed[key]
            yield (ours["metrics"], ours["missing"]) == (listed["metrics"], listed["missing"])

    until(lambda: all(agree()))


def test_it_says_why_it_is_empty_and_follows_the_environment(node, evaluate):
    both = "[len(gpuward.gpus()), gpuward.gpus().status]"
    assert evaluate(both) == [0, "no_agent"]
    node.start_ready("h100")
    assert evaluate(both) == [8, "ok"]
    assert evaluate(both, "gpuward.gpus(); os.environ['CUDA_VISIBLE_DEVICES'] = '5'") == [1, "ok"]
    assert evaluate(both, "gpuward.set_disabled()") == [0, "disabled"]
    assert evaluate(both, "gpuward.set_disabled(False)", GPUWARD_CLIENT_DISABLE="1") == [
        0,
        "disabled",
    ]
    in_job = {"SLURM_JOB_ID": "1", "CUDA_VISIBLE_DEVICES": "0"}
    doubts = "[gpuward.gpus().ambiguity, {(g.ambiguous, g.ordinal) for g in gpuward.gpus()}.pop()]"
    assert evaluate(doubts, **in_job) == ["CUDA_VISIBLE_DEVICES", [True, None]]
    node.kill()
    until(lambda: evaluate(both) == [8, "stale"])
    assert evaluate("[(g := gpuward.gpus()[0]).power_watts, g.missing['power_watts']]") == [
        None,
        "stale",
    ]


def test_the_example_in_the_docs_runs(node, python):
    node.start_ready(node.scenario(STEADY))
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)[1]
    said = python("-c", example, CUDA_VISIBLE_DEVICES="0").splitlines()
    assert said[0].endswith(f" 0.37 {8 * GIB}")
    assert said[1] == "0 0.0 process"


def test_given_devices_a_block_gets_their_peak_and_energy(node, evaluate):
    node.start_ready(node.scenario(STEADY), interval="1s")
    block = """
def hold(size):
    sim("set", "--gpu", "0", f"memory_used_bytes={size}GiB")
    while gpuward.gpus()[0].memory_used_bytes != size << 30: time.sleep(0.02)
hold(70)
hold(9)
with gpuward.measure(gpuward.gpus()) as used:
    hold(30)
    hold(10)
"""
    used = evaluate("used", block)
    assert (used["status"], used["scope"], used["peak_memory_bytes"]) == ("ok", "device", 30 * GIB)
    assert [gpu["peak_memory_bytes"] for gpu in used["gpus"]] == [30 * GIB, 0]
    # The second has no counter, so its power is summed.
    assert used["gpus"][1]["energy_joules"] == pytest.approx(200 * used["seconds"])
    assert used["energy_joules"] == pytest.approx(400 * used["seconds"], rel=0.25)


OWN_WORK = """
def meter():
    status = subprocess.check_output([PROGRAM, "sim", "status", "--json"])
    return json.loads(status)["gpus"][0]["energy_joules"]
def await_memory(size):
    while gpuward.gpus()[0].memory_used_bytes != size << 30: time.sleep(0.02)
before = meter()
with gpuward.measure() as used:
    child = subprocess.Popen(["sleep", "900"])
    sim("add-process", "--gpu", "0", "--pid", str(os.getpid()), "--memory", "1GiB")
    sim("add-process", "--gpu", "0", "--pid", str(child.pid), "--memory", "2GiB")
    await_memory(11)
    time.sleep(0.5)
    sim("remove-process", "--pid", str(child.pid))
    child.kill()
    child.wait()
    await_memory(9)
metered = meter() - before
"""


def test_by_default_a_block_is_not_charged_with_a_neighbours_use(node, evaluate):
    node.start_ready(node.scenario(STEADY))
    used = evaluate("used", "with gpuward.measure() as used: time.sleep(0.5)")
    assert (used["peak_memory_bytes"], used["energy_joules"]) == (0, 0)
    assert (used["status"], used["scope"]) == ("ok", "process")


@pytest.mark.parametrize("interval", ["200ms", "1h"])
def test_by_default_a_block_gets_its_process_tree(node, evaluate, interval):
    node.start_ready(node.scenario(STEADY), interval=interval)
    used, metered = evaluate("[used, metered]", OWN_WORK)
    assert (used["status"], used["scope"], used["peak_memory_bytes"]) == ("ok", "process", 3 * GIB)
    assert 0 < used["energy_joules"] < metered * 2 / 3


@needs_root
def test_a_user_who_sees_only_their_own_processes_still_gets_them_apart(node, evaluate):
    node.let_anybody_run()
    node.config.write_text("privacy: own")
    node.start_ready(node.scenario(STEADY))
    block = """
sim("add-process", "--gpu", "0", "--pid", str(os.getpid()), "--uid", "65534", "--memory", "1GiB")
os.setuid(65534)
with gpuward.measure() as used: time.sleep(0.5)
"""
    used = evaluate("used", block)
    assert (used["scope"], used["peak_memory_bytes"]) == ("process", GIB)
    assert used["energy_joules"] == pytest.approx(100 * used["seconds"], rel=0.25)


def test_where_processes_cannot_be_told_apart_the_scope_is_the_device(node, evaluate):
    node.start_ready(node.scenario(STEADY))
    (node.dir / "container").mkdir()
    (node.dir / "container/public").symlink_to(node.runtime / "public")
    block = "with gpuward.measure() as used: time.sleep(0.3)"
    results = [evaluate("used", block, GPUWARD_RUNTIME_DIR=str(node.dir / "container"))]
    node.reload("collect: {disable: [processes]}")
    node.gpu_when(0, lambda gpu: "running_processes" in gpu["missing"])
    results.append(evaluate("used", block))
    assert [(used["scope"], used["peak_memory_bytes"]) for used in results] == [
        ("device", 8 * GIB)
    ] * 2


def test_instances_count_their_gpus_energy_once_and_an_error_passes_through(node, evaluate):
    node.start_ready("h100-mig")
    block = """
try:
    with gpuward.measure(gpuward.gpus()) as used:
        raise KeyError
except KeyError:
    pass
else:
    used = None
"""
    used = evaluate("used", block)
    assert len(used["gpus"]) == 4
    assert used["peak_memory_bytes"] == 11 * GIB
    assert used["energy_joules"] == used["gpus"][0]["energy_joules"] > 0


def test_with_no_readings_a_block_runs_and_nothing_is_zero(evaluate):
    used = evaluate("used", "with gpuward.measure() as used: pass")
    assert (used["status"], used["peak_memory_bytes"], used["energy_joules"]) == (
        "no_agent",
        None,
        None,
    )


def test_torchserve_gets_its_instance_as_device_zero(node, python):
    node.start_ready("h100-mig")
    part = node.gpus()[0]["partitions"][0]
    found, workers = served(python, f"{os.getpid()},4999999\n", CUDA_VISIBLE_DEVICES=part["uuid"])
    assert found.keys() == {None, "0"}
    assert found["0"].pop("GPUUtilization.Percent") > 0
    assert found["0"] == {
        "GPUMemoryUsed.Megabytes": 11 * 1024,
        "GPUMemoryUtilization.Percent": round(
            100 * 11 * GIB / part["metrics"]["memory_total_bytes"], 1
        ),
    }
    assert {name.partition(".")[0] for name in found[None]} == {
        *("CPUUtilization", "DiskAvailable", "DiskUsage", "DiskUtilization"),
        *("MemoryAvailable", "MemoryUsed", "MemoryUtilization"),
    }
    total = found[None]["MemoryUsed.Megabytes"] + found[None]["MemoryAvailable.Megabytes"]
    assert total * MIB == pytest.approx(
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), rel=0.1
    )
    assert re.fullmatch(rf"{os.getpid()}:\d{{7,}}\n", workers)


def test_torchserve_keeps_a_gpus_number_beside_one_that_is_left_out(node, python):
    node.config.write_text("devices: {exclude: [0]}")
    node.start_ready(node.scenario(STEADY))
    assert served(python)[0].keys() == {None, "1"}


def test_torchserve_loses_only_the_value_that_failed(node, python):
    assert served(python)[0].keys() == {None}
    node.start_ready(node.scenario(STEADY))
    node.sim("set", "--gpu", "0", "utilization_ratio=error")
    until(lambda: "GPUUtilization.Percent" not in served(python)[0]["0"])
    found, _ = served(python)
    assert found["0"] == {"GPUMemoryUsed.Megabytes": 8192, "GPUMemoryUtilization.Percent": 10}
    assert found["1"]["GPUUtilization.Percent"] == 37
    assert served(python, GPUWARD_CLIENT_DISABLE="1")[0].keys() == {None}


def test_measure_gives_the_agents_diagnoses(node, evaluate):
    node.config.write_text("version: 1\njobs: {diagnose_after: 5s}\n")
    node.start_ready("h100")
    statements = """
sim("remove-process", "--gpu=1")
sim("add-process", "--gpu=1", f"--pid={os.getpid()}")
sim("set", "link_tx_bytes_per_second=0", "link_rx_bytes_per_second=0", "--gpu=1")
sim("set", "pcie_tx_bytes_per_second=0", "pcie_rx_bytes_per_second=0", "--gpu=1")
sim("set", "utilization_ratio=1", "sm_active_ratio=0.02", "memory_busy_ratio=0", "--gpu=1")
with gpuward.measure() as short:
    pass
with gpuward.measure() as own, gpuward.measure(gpuward.gpus()[1]) as whole:
    time.sleep(8)
"""
    result = "[[[str(d) for d in m.diagnoses], m.diagnosis_note] for m in (short, own, whole)]"
    short, own, whole = evaluate(result, statements)
    assert short[0] == []
    assert short[1].startswith("There is no diagnosis")
    for (sentence,), _ in (own, whole):
        assert re.fullmatch(r"Stuck from .* to .*: GPU 1 showed 100% utilization .*\.", sentence)


def test_log_metrics_is_flat_and_covers_the_gpus_of_this_process(node, evaluate):
    assert evaluate("gpuward.log_metrics()") == {}
    node.start_ready(node.scenario(STEADY))
    before = evaluate("gpuward.log_metrics('sys')")
    assert before["sys/0/power_watts"] == before["sys/1/power_watts"] == 200
    assert not [key for key in before if "process" in key]

    statements = """
sim("add-process", "--gpu=1", f"--pid={os.getpid()}", "--memory=3GiB")
while "gpu/0/power_watts" in (figures := gpuward.log_metrics()):
    time.sleep(0.05)
"""
    figures = evaluate("figures", statements)
    assert figures["gpu/1/process_memory_used_bytes"] == 3 * GIB
    assert figures["gpu/1/utilization_ratio"] == 0.37
    assert all(isinstance(value, float) for value in figures.values())
