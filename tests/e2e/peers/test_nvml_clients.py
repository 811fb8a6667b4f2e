"""NVIDIA's Python bindings, gpustat and bottom agree with gpuward, on the simulator or the front."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from builds import needs_release_build
from harness import FRONTS, MIB, PATIENCE, PEERS, until

pytestmark = needs_release_build


def hold_still(node, scenario):
    """Starts a scenario with a steady load, and with one real process on its last GPU."""
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
    node.sim("start", scenario)
    node.sim("set", "load=0.63")
    node.sim("remove-process")
    last = str(len(node.json("sim", "status")["gpus"]) - 1)
    sleeper = node.spawn(["sleep", "300"])
    node.sim("add-process", "--gpu", last, "--pid", str(sleeper.pid), "--memory", "1234MiB")
    return node.json("--simulate", scenario)["gpus"]


def on_the_simulator(node, scenario, *command):
    return hold_still(node, scenario), node.sim("exec", "--", *command)


def through_the_front(node, scenario, *command):
    hold_still(node, scenario)
    node.run("agent", "--stop")
    node.start_ready(scenario)
    until(lambda: node.gpus()[-1]["processes"])
    done = node.run("compat", "--nvml", "--", *command)
    assert done.stderr == ""
    return node.gpus(), done.stdout


WAYS = pytest.mark.parametrize("way", [on_the_simulator, through_the_front])


@WAYS
@pytest.mark.parametrize("scenario", ["h100", "a100-mig", "geforce", "old-driver"])
def test_nvidia_ml_py_agrees(node, way, scenario):
    script = Path(__file__).with_name("read_with_pynvml.py")
    ours, said = way(node, scenario, PEERS / "bin/python", script)
    theirs = json.loads(said)
    for gpu, read in zip(ours, theirs, strict=True):
        metrics = read.pop("metrics")
        assert sum(value is not None for value in metrics.values()) >= 9
        assert {key: gpu["metrics"].get(key) for key in metrics} == pytest.approx(metrics)
        assert read.pop("partitions") == [
            [p["uuid"], p["gpu_instance"], p["metrics"]["memory_used_bytes"]]
            for p in gpu["partitions"]
        ]
        assert read.items() <= gpu.items()


@WAYS
@pytest.mark.parametrize("scenario", ["h100", "geforce"])
def test_gpustat_agrees(node, way, scenario):
    ours, said = way(node, scenario, PEERS / "bin/gpustat", "--json")
    theirs = json.loads(said)["gpus"]
    for gpu, read in zip(ours, theirs, strict=True):
        metrics = gpu["metrics"]
        assert {
            "index": gpu["index"],
            "uuid": gpu["uuid"],
            "name": gpu["name"],
            "temperature.gpu": metrics["temperature_celsius"],
            "utilization.gpu": round(metrics["utilization_ratio"] * 100),
            "power.draw": int(metrics["power_watts"]),
            "enforced.power.limit": metrics["power_limit_watts"],
            "memory.used": metrics["memory_used_bytes"] // MIB,
            "memory.total": metrics["memory_total_bytes"] // MIB,
        }.items() <= read.items()
    (process,), (seen,) = ours[-1]["processes"], theirs[-1]["processes"]
    assert (seen["pid"], seen["command"], seen["username"], seen["gpu_memory_usage"]) == (
        process["pid"],
        process["name"],
        process["user"],
        process["memory_used_bytes"] // MIB,
    )


def test_through_the_front_gpustat_shows_every_vendors_gpus(node):
    ours, said = through_the_front(node, "mixed", PEERS / "bin/gpustat", "--json")
    theirs = json.loads(said)["gpus"]
    assert {gpu["vendor"] for gpu in ours} == {"nvidia", "amd", "intel"}
    for gpu, read in zip(ours, theirs, strict=True):
        metrics = gpu["metrics"]
        used = metrics.get("memory_used_bytes")
        assert (read["index"], read["uuid"], read["name"]) == (
            gpu["index"],
            gpu["uuid"],
            gpu["name"],
        )
        assert read["memory.used"] == (used and used // MIB)
        assert read["temperature.gpu"] == pytest.approx(
            metrics.get("temperature_celsius") or metrics["hotspot_temperature_celsius"], abs=0.5
        )
    assert [p["pid"] for p in theirs[-1]["processes"]] == [p["pid"] for p in ours[-1]["processes"]]


def test_the_front_exports_every_function_of_nvidias_stub_library():
    def exported(path):
        symbols = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
        return set(re.findall(r"\bnvml\w+", symbols))

    theirs = exported(next(PEERS.glob("targets/*/lib/stubs/libnvidia-ml.so")))
    assert len(theirs) > 400
    assert theirs <= exported(FRONTS / "libnvidia-ml.so.1")


ONLY_TEMPERATURES = """
[[row]]
[[row.child]]
type = "temp"
"""


def test_through_the_front_bottom_shows_a_gpu_and_follows_a_change(node):
    node.start_ready(
        node.scenario("gpus: [{name: NVIDIA L40S, values: {temperature_celsius: 61}}]")
    )

    def tmux(*command):
        tmux = ["tmux", "-u", "-S", node.dir / "tmux", "-f", "/dev/null", *command]
        return subprocess.check_output(tmux, env=node.env, text=True, timeout=PATIENCE)

    btm = ["btm", "--rate", "250", "-C", node.write("bottom.toml", ONLY_TEMPERATURES)]
    tmux("new-session", "-d", "-y", "200", node.program, "compat", "--nvml", "--", *btm)
    try:
        until(lambda: re.search("NVIDIA L40S +61°C", tmux("capture-pane", "-p")))
        node.sim("set", "temperature_celsius=77")
        until(lambda: re.search("NVIDIA L40S +77°C", tmux("capture-pane", "-p")))
    finally:
        tmux("kill-server")


SAMPLES = """
import contextlib, time
from pynvml import *
nvmlInit()
gpu, seen, given = nvmlDeviceGetHandleByIndex(7), 0, 0
for _ in range(200):
    with contextlib.suppress(NVMLError_NotFound):
        (sample,) = nvmlDeviceGetProcessUtilization(gpu, seen)
        assert time.time() - 60 < sample.timeStamp / 1e6 < time.time() + 0.01
        seen, given = sample.timeStamp, given + 1
    time.sleep(0.01)
print(given)
"""


def test_the_front_gives_each_sample_of_a_process_once(node):
    _, given = through_the_front(node, "h100", PEERS / "bin/python", "-c", SAMPLES)
    assert 0 < int(given) < 100


def test_gpustat_outlives_a_lost_gpu(node):
    node.start_ready("h100")
    node.sim("fault", "lost", "--gpu", "2")
    node.gpu_when(2, lambda gpu: gpu["health"] == "lost")
    until(lambda: "is lost" in node.run("compat", "--nvml", "--", PEERS / "bin/gpustat").stdout)


def test_the_front_changes_nothing_and_answers_empty_when_switched_off(node):
    def says(statement, status=0, **env):
        script = f"from pynvml import *; nvmlInit(); print({statement})"
        done = node.run(
            "compat", "--nvml", "--", PEERS / "bin/python", "-c", script, status=status, env=env
        )
        return done.stdout + done.stderr

    assert "DriverNotLoaded" in says("", 1)
    assert says("nvmlDeviceGetCount()", GPUWARD_CLIENT_DISABLE="1") == "0\n"
    node.start_ready("h100-mig")
    assert "NoPermission" in says("nvmlDeviceSetComputeMode(nvmlDeviceGetHandleByIndex(0), 2)", 1)
    second = "nvmlDeviceGetCount(), nvmlDeviceGetName(nvmlDeviceGetHandleByIndex(1))"
    assert says(second, GPUWARD_COMPAT_FLAT="1") == "4 NVIDIA H100 80GB HBM3 MIG 2g.20gb\n"
