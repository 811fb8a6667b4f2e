"""One sick GPU costs only itself. supervisor_test.cc holds the deadlines, on a clock of its own."""

import json

import pytest
from builds import under_tsan
from harness import children_of, until, value_for

pytestmark = under_tsan

FAULTS = [
    ("hang", "unresponsive", "no_answer"),
    ("hang-forever", "unresponsive", "no_answer"),
    ("hang-locked", "unresponsive", "no_answer"),
    ("lost", "lost", "off_the_bus"),
    ("crash", "failed", "probe_crash"),
    ("error", "failed", "driver_error"),
]


def expect_only_the_second_is_sick(node, health, code):
    sick = node.gpus_when_health_is("ok", health, "ok")[1]
    assert (sick["index"], sick["metrics"], sick["processes"]) == (1, {}, [])
    assert sick["allocation"] == "unavailable"
    assert [reason["code"] for reason in sick["reasons"]] == [code]
    node.await_rounds(2, position=0)
    node.await_rounds(2, position=2)
    found = node.metrics()
    assert value_for(found, "gpuward_gpu_up", gpu="1") == 0
    assert value_for(found, "gpuward_gpu_health", gpu="1", state=health) == 1
    assert {labels["gpu"] for labels, _ in found["gpuward_power_watts"]} == {"0", "2"}
    return sick


def expect_recovery(node):
    node.sim("clear")
    well = node.gpus_when_health_is("ok", "ok", "ok")[1]
    assert well["uuid"].startswith("GPU-")
    assert well["reasons"] == []
    node.await_rounds(2, position=1)


@pytest.mark.parametrize(("fault", "health", "code"), FAULTS)
def test_a_fault_while_running(node, fault, health, code):
    node.start(node.scenario("gpus: [{count: 3, processes: [{}]}]"))
    uuid = node.gpus()[1]["uuid"]
    node.sim("fault", fault, "--gpu", "1")
    assert expect_only_the_second_is_sick(node, health, code)["uuid"] == uuid
    expect_recovery(node)


@pytest.mark.parametrize(("fault", "health", "code"), FAULTS)
def test_a_fault_from_the_start(node, fault, health, code):
    node.start(node.scenario(f"gpus: [{{}}, {{fault: {fault}}}, {{}}]"))
    expect_only_the_second_is_sick(node, health, code)
    expect_recovery(node)


def test_a_hang_in_one_late_call_is_still_a_hang(node):
    node.start(node.scenario("latency: 10ms\ngpus: [{count: 3}]"))
    node.sim("fault", "hang", "--gpu", "1", "--call", "nvmlDeviceGetComputeRunningProcesses")
    expect_only_the_second_is_sick(node, "unresponsive", "no_answer")


def test_after_a_crash_the_gpus_return_to_one_probe(node):
    agent = node.start(node.scenario("gpus: [{count: 3}]"))
    node.sim("fault", "crash", "--gpu", "1")
    node.gpus_when_health_is("ok", "failed", "ok")
    assert len(children_of(agent.pid)) > 1
    expect_recovery(node)
    until(lambda: len(children_of(agent.pid)) == 1)


def test_the_xid_that_comes_with_a_fault_is_kept(node):
    node.start(node.scenario("gpus: [{}]"))
    # The GPU is held in a call, so that it is lost and raises its Xid within one round.
    node.sim("fault", "hang", "--call", "nvmlDeviceGetComputeMode")
    until(lambda: node.gpus()[0]["age_seconds"] > 0.6)
    node.sim("xid", "79", "--only", "events")
    node.sim("fault", "lost")
    until(lambda: node.codes() == ["off_the_bus", "xid_79"])
    node.sim("clear")
    node.gpu_when(0, lambda gpu: gpu["metrics"].get("last_xid_code") == 79)


def test_a_gpu_that_starts_to_refuse_every_call_is_not_ok(node):
    node.start(node.scenario("gpus: [{count: 3}]"))
    node.sim("fault", "denied", "--gpu", "1")
    expect_only_the_second_is_sick(node, "failed", "not_permitted")
    expect_recovery(node)


@pytest.mark.parametrize("driver", ["amdgpu", "xe", "i915"])
@pytest.mark.parametrize("answer", ["error", "not_supported"])
def test_a_card_whose_sensors_all_stop_is_not_ok(node, driver, answer):
    sensors = {
        "temperature_celsius": 40,
        "hotspot_temperature_celsius": 50,
        "power_watts": 100,
        "energy_joules": 1000,
        "core_clock_hertz": 10**9,
    }
    node.start_ready(node.scenario(json.dumps({"gpus": [{"kernel_driver": driver}]})))
    node.sim("set", *[f"{key}={answer}" for key in sensors])
    until(lambda: node.codes() == ["sensors_failing"])
    assert node.gpus()[0]["missing"]["temperature_celsius"] == "error"
    node.sim("set", *[f"{key}={value}" for key, value in sensors.items()])
    node.gpus_when_health_is("ok")
