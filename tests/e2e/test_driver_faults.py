"""Faults of the driver as a whole, and GPUs that come and go."""

import contextlib
import http.client
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import children_of, is_running, until, value_for


def driver_when(node, state):
    return until(lambda: (driver := node.api()["drivers"][0])["state"] == state and driver)


def test_with_the_whole_driver_hung_the_agent_still_answers(node):
    agent = node.start(node.scenario("gpus: [{count: 3}]"))
    node.sim("driver", "hang")
    gpus = node.gpus_when_health_is("unresponsive", "unresponsive", "unresponsive")
    assert [gpu["metrics"] for gpu in gpus] == [{}, {}, {}]
    driver_when(node, "unresponsive")
    assert (node.get("/healthz").status, node.get("/readyz").status) == (200, 503)
    assert node.run().stdout.count("unresponsive") == 4
    assert len(children_of(agent.pid)) <= 2
    node.sim("driver", "ok")
    node.gpus_when_health_is("ok", "ok", "ok")


@pytest.mark.parametrize(
    ("simulated", "state", "message"),
    [
        ("absent", "absent", "libnvidia-ml.so.1"),
        ("not-loaded", "not_loaded", "not loaded"),
        ("mismatch", "mismatch", "different versions"),
        ("hang", "unresponsive", "or hangs"),
        ("crash", "error", "signal 11"),
    ],
)
def test_a_driver_that_cannot_be_opened_is_named_and_retried(node, simulated, state, message):
    node.start(node.scenario(f"driver: {simulated}\ngpus: [{{}}]"))
    assert message in driver_when(node, state)["message"]
    assert node.gpus() == []
    assert value_for(node.metrics(), "gpuward_driver_up") == 0
    faults = [c for c in node.json("doctor", status=1)["checks"] if c["verdict"] == "fault"]
    assert [(c["code"], bool(c["cure"])) for c in faults] == [(f"driver_{state}", True)]

    node.sim("driver", "ok")
    node.gpus_when_health_is("ok")
    assert driver_when(node, "ok") == {
        "vendor": "nvidia",
        "state": "ok",
        "version": "590.48.01",
        "message": "",
    }


def test_gpus_are_lost_while_their_driver_is_unloaded(node):
    node.start(node.scenario("gpus: [{count: 2}]"))
    uuids = [gpu["uuid"] for gpu in node.gpus()]
    node.sim("driver", "not-loaded")
    gpus = node.gpus_when_health_is("lost", "lost")
    assert [(gpu["uuid"], gpu["index"]) for gpu in gpus] == [(uuid, None) for uuid in uuids]
    node.sim("order", "1,0")
    node.sim("driver", "ok")
    assert [gpu["uuid"] for gpu in node.gpus_when_health_is("ok", "ok")] == uuids[::-1]


def test_a_vanished_gpu_is_listed_last_with_no_index_until_it_is_back(node):
    node.start(node.scenario("gpus: [{count: 3}]"))
    a, b, c = (gpu["uuid"] for gpu in node.gpus())
    node.sim("fault", "vanish", "--gpu", "0")
    gpus = node.gpus_when_health_is("ok", "ok", "lost")
    assert [(gpu["uuid"], gpu["index"]) for gpu in gpus] == [(b, 0), (c, 1), (a, None)]
    node.sim("clear")
    assert [gpu["uuid"] for gpu in node.gpus_when_health_is("ok", "ok", "ok")] == [a, b, c]


def test_a_gpu_that_the_agent_may_not_open_is_left_out_with_a_warning(node):
    done = node.run("--simulate", node.scenario("gpus: [{fault: denied}, {name: Mine}]"))
    assert "GPU 0 is left out, as it cannot be identified: permission denied" in done.stderr
    assert "  1  Mine" in done.stdout


def test_a_slow_driver_is_not_a_hung_one(node):
    node.start(node.scenario("latency: 100ms\ngpus: [{}]"))
    node.await_rounds(1)
    assert "unresponsive" not in node.log.read_text()
    assert node.calls()["nvmlInit_v2"] == 1


def test_a_driver_too_slow_for_current_readings_is_a_warning(node):
    node.start(node.scenario("gpus: [{}]"))
    node.sim("latency", "600ms")
    (gpu,) = node.gpus_when_health_is("warning")
    assert (gpu["reasons"][0]["code"], gpu["metrics"]) == ("slow_driver", {})


def test_a_sick_gpu_is_still_known_by_its_uuid_when_another_vanishes(node):
    node.start(node.scenario("gpus: [{count: 4}]"))
    a, b, c, d = (gpu["uuid"] for gpu in node.gpus())
    node.sim("fault", "lost", "--gpu", "2")
    node.sim("fault", "vanish", "--gpu", "0")
    until(lambda: [gpu["uuid"] for gpu in node.gpus()] == [b, c, d, a])
    node.gpus_when_health_is("ok", "lost", "ok", "lost")


def test_a_crash_in_the_topology_survey_costs_only_the_topology(node):
    gpu = "{count: 2, fault: crash, faulty_call: nvmlDeviceGetTopologyCommonAncestor}"
    node.start(node.scenario(f"gpus: [{gpu}]"))
    until(lambda: node.calls().get("nvmlDeviceGetTopologyCommonAncestor") == 2)
    node.await_rounds(20)
    assert node.calls()["nvmlDeviceGetTopologyCommonAncestor"] == 2


def test_a_probe_that_cannot_be_reaped_gets_no_successor_and_does_not_hold_up_a_stop(node):
    agent = node.start(node.scenario("driver: hang\ngpus: [{}]"))
    (probe,) = children_of(agent.pid)
    # A tracer that never lets its tracee finish exiting is as near as a test gets to state D.
    seize, trace_exit = 0x4206, 0x40
    hold = (
        f"assert not ctypes.CDLL(None).ptrace({seize}, {probe}, 0, {trace_exit}); print(); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    tracer = node.spawn([sys.executable, "-uc", "import ctypes; " + hold], **pipes)
    if not tracer.stdout.readline():
        pytest.skip("ptrace is not allowed")
    until(lambda: "tracing stop" in Path(f"/proc/{probe}/status").read_text())
    time.sleep(3)
    assert children_of(agent.pid) == [probe]
    node.stop()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_probe_that_is_killed_or_frozen_is_replaced(node, number):
    agent = node.start(node.scenario("gpus: [{count: 2}]"))
    (probe,) = children_of(agent.pid)
    os.kill(probe, number)
    until(lambda: not is_running(probe))
    node.await_rounds(3)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_probes_end_with_the_agent_even_if_stuck_or_frozen(node, number):
    agent = node.start(node.scenario("gpus: [{}, {fault: hang-forever}]"))
    probes = until(lambda: len(found := children_of(agent.pid)) >= 2 and found)
    os.kill(probes[0], signal.SIGSTOP)
    agent.send_signal(number)
    until(lambda: not any(map(is_running, probes)))


def listings_until(node, done):
    """Every listing on the way must have each GPU once, and no index twice."""
    uuids = {gpu["uuid"] for gpu in node.json("sim", "status")["gpus"]}

    def look():
        gpus = node.gpus()
        indices = [gpu["index"] for gpu in gpus if gpu["index"] is not None]
        assert sorted(gpu["uuid"] for gpu in gpus) == sorted(uuids)
        assert len(set(indices)) == len(indices)
        return done([(gpu["index"], gpu["health"]) for gpu in gpus]) and gpus

    return until(look)


def test_no_gpu_is_listed_twice_when_one_hangs_and_its_neighbour_vanishes(node):
    node.start(node.scenario("gpus: [{count: 4}]"))
    a, b, _, _ = (gpu["uuid"] for gpu in node.gpus())
    node.agent.send_signal(signal.SIGSTOP)  # So that it meets both at once.
    node.sim("fault", "hang", "--gpu", "0")
    node.sim("fault", "vanish", "--gpu", "1")
    node.agent.send_signal(signal.SIGCONT)
    in_doubt = [(1, "ok"), (2, "ok"), (None, "unresponsive"), (None, "unresponsive")]
    gpus = listings_until(node, in_doubt.__eq__)
    assert "has vanished, or is among those that cannot" in gpus[2]["reasons"][0]["message"]

    node.run("health", "accept", "--gpu", b)
    assert node.gpus_when_health_is("unresponsive", "ok", "ok")[0]["uuid"] == a
    node.sim("clear", "--gpu", "0")
    assert node.gpus_when_health_is("ok", "ok", "ok")[0]["uuid"] == a


@pytest.mark.parametrize(
    ("sick", "listing"),
    [("1", [(0, "ok"), (1, "lost"), (2, "ok")]), ("0-1", [(2, "ok"), *[(None, "lost")] * 2])],
)
def test_gpus_that_are_sick_when_the_agent_starts_again_are_listed_once(node, sick, listing):
    node.start_lasting("gpus: [{count: 3}]")
    node.stop()
    node.sim("fault", "lost", "--gpu", sick)
    node.restart()
    listings_until(node, listing.__eq__)


def test_a_request_that_waits_for_a_frozen_agent_gets_no_stale_readings(node):
    agent = node.start(node.scenario("gpus: [{}]"))
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", node.port)) as scraper:
        scraper.request("GET", "/metrics")
        assert b"gpuward_power_watts{" in scraper.getresponse().read()
        agent.send_signal(signal.SIGSTOP)
        time.sleep(10.5)  # Readings last for 10 s.
        node.sim("fault", "hang")
        scraper.request("GET", "/metrics")
        agent.send_signal(signal.SIGCONT)
        assert b"gpuward_power_watts{" not in scraper.getresponse().read()


def test_desired_settings_come_back_after_a_reset_that_a_hang_has_hidden(node):
    def limit_is_wanted(gpu):
        return gpu["metrics"].get("power_limit_watts") == 300

    node.config.write_text("control: {settings: [{gpus: all, power_limit: 300W}]}")
    node.start(node.scenario("gpus: [{values: {power_limit_watts: 400, power_watts: 10}}]"))
    node.gpu_when(0, limit_is_wanted)
    node.await_rounds(5)
    node.sim("fault", "hang")
    node.gpus_when_health_is("unresponsive")
    node.sim("reset")
    node.sim("set", "energy_joules=5000")  # More than before.
    node.sim("clear")
    node.gpu_when(0, lambda gpu: limit_is_wanted(gpu) and gpu["metrics"]["energy_joules"] > 5000)
    node.await_rounds(3)
    node.gpu_when(0, limit_is_wanted)
