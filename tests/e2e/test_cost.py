"""How many driver calls the agent makes, and that the savings cost no accuracy."""

import time
from collections import Counter

import pytest
from harness import until

ENERGY = "nvmlDeviceGetTotalEnergyConsumption"
ROUND = "nvmlDeviceGetComputeMode"  # Every round makes this call once.

# The counter is high, as on a GPU that has been running for a while.
LONG_RUNNING = "gpus: [{values: {energy_joules: 9000000, power_watts: 100..500}}]"


def calls_in_rounds(node, gpu, rounds):
    before = Counter(node.calls(gpu))
    return until(lambda: (made := Counter(node.calls(gpu)) - before)[ROUND] >= rounds and made)


def test_an_idle_h100_gets_few_calls_and_a_busy_one_is_still_read_in_every_round(node):
    began = time.monotonic()
    node.start_ready("h100", interval="110ms")
    calls_in_rounds(node, 7, 5)
    idle = calls_in_rounds(node, 7, 15)
    busy = calls_in_rounds(node, 0, 10)
    total = node.calls(7)
    seconds = time.monotonic() - began

    # A function that has a pace in seconds is called far less often than this.
    frequent = {
        name.removeprefix("nvmlDeviceGet") for name in idle if idle[name] >= idle[ROUND] - 1
    }
    assert frequent == {
        "ComputeMode",
        "MemoryInfo_v2",
        "UtilizationRates",
        "TemperatureV",
        "PowerUsage",
    }
    assert idle.total() <= 7.5 * (idle[ROUND] + 1) + 25 * (seconds // 5)
    assert total[ENERGY] <= 1 + seconds / 9.9
    assert total["nvmlDeviceGetNumFans"] <= 1 + total[ROUND] / 30

    for name in ("nvmlDeviceGetClockInfo", "nvmlDeviceGetSamples", "nvmlDeviceGetFieldValues"):
        assert busy[name] >= busy[ROUND] - 1
    assert busy.total() <= 14.5 * (busy[ROUND] + 1) + 25 * (seconds // 5)


def test_a_gpu_at_rest_shows_its_first_process_in_the_round_that_shows_its_memory(node):
    node.start_ready("h100", interval="110ms")
    calls_in_rounds(node, 7, 6)
    node.sim("add-process", "--gpu=7")
    gpu = node.gpu_when(7, lambda gpu: gpu["metrics"]["memory_used_bytes"] > 0)
    assert (len(gpu["processes"]), gpu["allocation"]) == (1, "shared")


def test_a_jobs_two_ends_are_read_from_the_counter(node):
    """The power readings miss a burst between two rounds, and the counter does not."""
    node.start_ready(node.scenario(LONG_RUNNING), interval="1h")

    def burst():
        node.sim("set", "power_watts=100000")
        node.sim("set", "power_watts=auto")
        return node.simulated()["energy_joules"]

    before = burst()
    node.run("job", "start", "a")
    start = node.simulated()["energy_joules"]
    end = burst()
    job = node.json("job", "stop", "a")
    metered = node.simulated()["energy_joules"] - before
    # The job begins a moment after its first round, and is not charged that share of the interval.
    assert (end - start) / 2 <= job["energy_joules"] <= metered


@pytest.mark.parametrize("fault", ["none", "denied"])
def test_mean_utilization_comes_from_the_drivers_samples_or_else_from_polling(node, fault):
    gpu = f"{{fault: {fault}, faulty_call: nvmlDeviceGetSamples, processes: [{{}}]}}"
    node.start_ready(node.scenario(f"gpus: [{gpu}]"), interval="1h")
    # The probe polls until a round has found a sample, which takes rounds that are some time apart.
    node.run("job", "start", "earlier")
    node.await_glances()
    node.run("job", "start", "a")
    before = node.calls()["nvmlDeviceGetUtilizationRates"]
    node.sim("set", "load=1")
    node.await_glances()
    node.sim("set", "load=0")
    polled = node.calls()["nvmlDeviceGetUtilizationRates"] - before
    job = node.json("job", "stop", "a")
    assert 0 < job["gpus"][0]["metrics"]["utilization_ratio"]["mean"] < 1
    assert (polled > 0) == (fault == "denied")
