"""NVIDIA's Python bindings and gpustat read the simulator, and agree with gpuward."""

import json
from pathlib import Path

import pytest
from harness import MIB, PEERS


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


@pytest.mark.parametrize("scenario", ["h100", "a100-mig", "geforce", "old-driver"])
def test_nvidia_ml_py_agrees(node, scenario):
    ours = hold_still(node, scenario)
    script = Path(__file__).with_name("read_with_pynvml.py")
    theirs = json.loads(node.sim("exec", "--", PEERS / "bin/python", script))
    for gpu, read in zip(ours, theirs, strict=True):
        metrics = read.pop("metrics")
        assert sum(value is not None for value in metrics.values()) >= 9
        assert {key: gpu["metrics"].get(key) for key in metrics} == pytest.approx(metrics)
        assert read.pop("partitions") == [
            [p["uuid"], p["gpu_instance"], p["metrics"]["memory_used_bytes"]]
            for p in gpu["partitions"]
        ]
        assert read.items() <= gpu.items()


@pytest.mark.parametrize("scenario", ["h100", "geforce"])
def test_gpustat_agrees(node, scenario):
    ours = hold_still(node, scenario)
    theirs = json.loads(node.sim("exec", "--", PEERS / "bin/gpustat", "--json"))["gpus"]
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
