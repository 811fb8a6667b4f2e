"""A GPU of which no sensor can be read is not sound."""

import json

import pytest
from harness import children_of, until

DRIVERS = ["nvidia", "amdgpu", "i915", "xe"]
SENSORS = (
    "temperature_celsius",
    "hotspot_temperature_celsius",
    "power_watts",
    "energy_joules",
    "core_clock_hertz",
)


def start(node, driver, **gpu):
    node.start_ready(node.scenario(json.dumps({"gpus": [{"kernel_driver": driver} | gpu]})))


def expect_denied_until_cleared(node, code="not_permitted"):
    until(lambda: node.codes() == [code])
    assert (node.gpus()[0]["health"], node.gpus()[0]["allocation"]) == ("failed", "unavailable")
    node.sim("clear")
    node.gpu_when(0, lambda gpu: gpu["health"] == "ok")


@pytest.mark.parametrize("scenario", ["arc-i915", "arc-xe", "max", "radeon", "mi300x-cpx", "h100"])
def test_a_gpu_whose_every_read_is_denied_has_failed(node, scenario):
    node.start_ready(scenario)
    node.sim("fault", "denied", "--gpu=0")
    expect_denied_until_cleared(node)


@pytest.mark.parametrize("driver", DRIVERS[1:])
def test_so_has_one_that_is_denied_from_the_start(node, driver):
    start(node, driver, fault="denied")
    # An AMD card cannot even give its UUID.
    expect_denied_until_cleared(node, "driver_error" if driver == "amdgpu" else "not_permitted")


def test_a_denied_gpu_does_not_become_sound_by_falling_asleep(node):
    start(node, "xe", fault="denied", values={"load": 0.5, "autosuspend_seconds": 1})
    until(lambda: node.codes() == ["not_permitted"])
    node.sim("set", "load=0", "autosuspend_seconds=0.01")
    gpu = node.gpu_when(0, lambda gpu: gpu["suspended"])
    assert gpu["health"] == "failed"


@pytest.mark.parametrize("driver", DRIVERS)
def test_sensors_that_have_gone_are_still_missed_by_a_new_probe(node, driver):
    start(node, driver)
    node.sim("set", *[f"{key}=not_supported" for key in SENSORS])
    until(lambda: node.codes() == ["sensors_failing"])
    probes = children_of(node.agent.pid)
    node.run("detach")
    node.run("attach")
    node.gpu_when(0, lambda gpu: "memory_total_bytes" in gpu["metrics"])
    assert not set(probes) & set(children_of(node.agent.pid))
    assert node.codes() == ["sensors_failing"]
