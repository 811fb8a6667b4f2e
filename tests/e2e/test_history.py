"""History, and the peaks and counters that let a slow scrape miss nothing."""

import datetime
import re
from pathlib import Path

import pytest
from clock import Clock
from harness import GIB, children_of, until, value_for

STEADY = "gpus: [{values: {power_watts: 200, utilization_ratio: 0.5}, processes: [{memory: 2GiB}]}]"


def moment(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def length(point):
    return moment(point["end"]) - moment(point["start"])


def wakings_of_probes(node):
    threads = [
        path
        for pid in children_of(node.agent.pid)
        for path in Path(f"/proc/{pid}/task").glob("*/status")
    ]
    return sum(
        int(re.search(r"\nvoluntary_ctxt_switches:\s(\d+)", path.read_text())[1])
        for path in threads
    )


def points(node, query=""):
    return node.api(f"/v1/history{query}")["gpus"][0]["points"]


def test_stats_gives_the_simulators_own_totals(node):
    node.start_ready(node.scenario(STEADY))
    since = node.api()["time"]
    node.await_rounds(5)
    summary = node.json("stats", "--since", since)
    (gpu,) = summary["gpus"]
    assert (gpu["scope"], gpu["coverage_ratio"], gpu["idle_ratio"]) == ("device", 1, 0)
    assert gpu["energy_joules"] == pytest.approx(200 * summary["seconds"], rel=0.05)
    assert gpu["metrics"]["utilization_ratio"]["mean"] == 0.5
    assert gpu["metrics"]["memory_used_bytes"]["max"] == 2 * GIB
    assert gpu["missing"]["sm_active_ratio"] == "not_supported"
    assert node.api("/v1/stats?since=2+hours")["gpus"][0].keys() == gpu.keys()


@pytest.mark.parametrize("scenario", ["h100-mig", "mi300x-cpx"])
def test_partitions_share_their_gpus_energy(node, scenario):
    node.start_ready(scenario)
    node.await_rounds(3)
    gpu = node.json("stats", "--gpu", "0")["gpus"][0]
    parts = gpu["partitions"]
    assert sum(p["energy_joules"] for p in parts) == pytest.approx(gpu["energy_joules"])
    assert all(p["energy_divided_by"] == ["size"] for p in parts)
    assert all("utilization_ratio" in p["metrics"] for p in parts)
    (only,) = node.json("stats", "--gpu", parts[1]["uuid"])["gpus"][0]["partitions"]
    assert only["uuid"] == parts[1]["uuid"]


def test_a_spike_between_two_rounds_is_in_the_peak(node):
    node.start_ready(node.scenario("gpus: [{processes: [{pid: 7, memory: 2GiB}]}]"), interval="1h")
    node.sim("resize-process", "--pid", "7", "9GiB")
    node.await_glances()
    node.sim("resize-process", "--pid", "7", "2GiB")
    node.run("job", "start")  # It brings on a round.
    found = node.metrics()
    assert value_for(found, "gpuward_memory_used_bytes") == 2 * GIB
    assert value_for(found, "gpuward_memory_used_peak_bytes") == 9 * GIB
    assert node.json("stats")["gpus"][0]["metrics"]["memory_used_bytes"]["max"] == 9 * GIB


@pytest.mark.parametrize("driver", ["amdgpu", "i915", "xe"])
def test_amd_and_intel_are_glanced_at_too(node, driver):
    gpu = f"kernel_driver: {driver}, values: {{load: 1}}, processes: [{{pid: 7, memory: 2GiB}}]"
    node.start_ready(node.scenario(f"gpus: [{{{gpu}}}]"), interval="1h")
    node.run("job", "start", "a")
    node.sim("resize-process", "--pid", "7", "9GiB")
    before = wakings_of_probes(node)
    until(lambda: wakings_of_probes(node) > before + 15)
    node.sim("resize-process", "--pid", "7", "2GiB")
    memory = node.json("job", "stop", "a")["gpus"][0]["metrics"]["memory_used_bytes"]
    assert memory["max"] - node.gpus()[0]["metrics"]["memory_used_bytes"] == 7 * GIB


def test_an_idle_gpu_is_glanced_at_only_while_it_has_a_job(node):
    node.start_ready(node.scenario("gpus: [{}, {processes: [{}]}]"), interval="1h")
    before = node.calls(0)["nvmlDeviceGetMemoryInfo_v2"]
    node.await_glances(1)
    assert node.calls(0)["nvmlDeviceGetMemoryInfo_v2"] == before
    node.run("job", "start", "--gpu", "0")
    node.await_glances(0)


def test_the_busy_counter_adds_up_the_utilization(node):
    node.start_ready(node.scenario(STEADY))
    node.await_rounds(5)
    (gpu,) = node.gpus()
    rest = points(node)
    assert 0 < gpu["metrics"]["busy_seconds"] <= 0.5 * sum(p["seconds"] for p in rest) + 0.001
    until(lambda: value_for(node.metrics(), "gpuward_busy_seconds_total") > 1.5)


def test_a_hang_and_a_restart_leave_gaps(node):
    node.start_lasting(STEADY)
    node.await_rounds(3)
    node.sim("fault", "hang")
    node.gpus_when_health_is("unresponsive")
    node.sim("clear")
    node.await_rounds(3)
    series = points(node)
    (gap,) = (point for point in series if point["seconds"] == 0)
    assert gap["metrics"] == {}
    assert gap["energy_joules"] == pytest.approx(200 * length(gap), rel=0.1)
    before = node.json("stats")

    node.stop()
    node.restart()
    after = node.json("stats", "--until", before["end"])
    assert after["gpus"][0]["energy_joules"] >= before["gpus"][0]["energy_joules"]
    for resolution in ("minute", "hour", "day"):
        summed = points(node, f"?since=2d&resolution={resolution}")
        energy, seconds = (sum(p[key] for p in summed) for key in ("energy_joules", "seconds"))
        whole = length({"start": summed[0]["start"], "end": summed[-1]["end"]})
        assert energy == pytest.approx(200 * whole, rel=0.05)
        assert sum(p["seconds"] for p in series) - 0.001 <= seconds < whole - length(gap)


@pytest.mark.parametrize("step", [-3600, 3600, 400 * 86400])
def test_a_step_of_the_clock_corrupts_no_total(node, step):
    clock = Clock(node)
    node.start_ready(node.scenario(STEADY), env=clock.env)
    node.run("job", "start", "a")
    node.await_rounds(5)
    before = moment(node.api()["time"])
    clock.set_ahead(step)
    until(lambda: abs(moment(node.api()["time"]) - before) > 3000)
    node.await_rounds(5)

    job = node.json("job", "stop", "a")
    assert job["seconds"] < 3000
    assert job["gpus"][0]["coverage_ratio"] == pytest.approx(1, abs=0.1)
    assert job["energy_joules"] == pytest.approx(200 * job["seconds"], rel=0.1)
    whole = node.api("/v1/stats?since=2000-01-01&until=2100-01-01")
    assert (
        job["energy_joules"]
        <= whole["energy_joules"]
        <= 200 * node.json("sim", "status")["seconds"]
    )


def test_times_are_read_as_people_type_them(node):
    node.start_ready(node.scenario(STEADY))
    for text, seconds in [("90s", 90), ("1h30m", 5400), ("2 hours", 7200), ("1 day ago", 86400)]:
        assert node.json("stats", "--since", text)["seconds"] == pytest.approx(seconds, abs=60)
    period = ["--since", "2026-01-02", "--until", "2026-01-02 12:30"]
    summary = node.json("stats", *period, env={"TZ": "XXX-2"})
    assert (summary["start"], summary["end"]) == (
        "2026-01-01T22:00:00.000Z",
        "2026-01-02T10:30:00.000Z",
    )
    assert (summary["gpus"][0]["coverage_ratio"], summary["energy_joules"]) == (0, None)
    assert '"soon" is not a time' in node.run("stats", "--since", "soon", status=2).stderr
    assert (
        "is not before the end"
        in node.run("stats", "--since", "1m", "--until", "1h", status=2).stderr
    )


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("since=soon", "bad_time"),
        ("metric=fan_speed_ratio", "unknown_metric"),
        ("resolution=week", "bad_parameter"),
        ("since=30d&resolution=minute", "too_many_points"),
        ("step=1", "unknown_parameter"),
        ("gpu=5", "unknown_gpu"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(node, query, code):
    node.start(node.scenario(STEADY))
    assert node.api(f"/v1/history?{query}")["code"] == code


def test_the_resolution_follows_the_span(node):
    node.start_ready(node.scenario(STEADY))
    chosen = [node.api(f"/v1/history?since={s}")["resolution"] for s in ("15m", "6h", "30d")]
    assert chosen == ["full", "minute", "hour"]


def test_without_an_agent_it_says_that_there_is_no_history(node):
    assert "there is no history" in node.run("stats", "--simulate", "geforce").stderr
    assert not (node.dir / "state").exists()


def test_the_last_events_are_the_newest_though_the_clock_was_once_ahead(node):
    clock = Clock(node)
    clock.set_ahead(3600)
    node.start_ready(node.scenario("gpus: [{count: 64}]"), env=clock.env)
    for code in ["13", "31"]:
        node.sim("xid", code, "--only=log")
    until(lambda: len(node.events()) >= 128)
    clock.set_ahead(0)
    node.sim("xid", "43", "--gpu=0")
    until(lambda: 43 in [event["xid"] for event in node.events()])
    assert [event["xid"] for event in node.api("/v1/events?limit=1")["events"]] == [43]
