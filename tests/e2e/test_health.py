"""What fails a GPU, what passes, what is remembered, and who is told."""

import contextlib
import http.client
import json
import subprocess

import pytest
from harness import NOBODY, PATIENCE, needs_root, until, value_for

TWO = """
every_gpu:
  values:
    {load: 1, throttle_mask: 0, ecc_enabled: 1, ecc_corrected_volatile_errors: 0,
     ecc_uncorrected_volatile_errors: 0, pcie_replays: 0, pcie_lanes: 16, pcie_max_lanes: 16,
     link_recovery_errors: 0, row_remap_pending: 0, temperature_celsius: 50, energy_joules: 9000000}
gpus: [{processes: [{pid: 7, name: trainer}]}, {}]
"""


def xids(node):
    return node.api("/v1/health")["gpus"][0]["xids"]


def story(node):
    return [(event["kind"], event["code"]) for event in node.events()]


def test_a_sound_node_is_ok(node):
    node.start_lasting(TWO)
    assert node.run("health").stdout.startswith("OK: 2 GPUs on gpu01")
    assert node.json("health")["status"] == "ok"
    assert node.events() == []


def test_what_cannot_be_judged_is_unknown(node):
    assert node.run("health", status=3).stdout.startswith("UNKNOWN: 0 GPUs")
    node.run("health", "--no-such-flag", status=3)
    node.run("health", "--gpu", "banana", status=3)
    assert "no agent is running" in node.run("health", "clear", status=3).stderr


def test_an_xid_from_both_sources_counts_once_and_from_either_alone_too(node):
    node.start_lasting(TWO, interval="1h")
    for arguments in (["31"], ["31"], ["13", "--only", "log"], ["43", "--only", "events"]):
        node.sim("xid", *arguments, "--gpu", "0", "--pid", "7")
    until(lambda: "43" in xids(node))  # NVML gives them in order, so the 31s are in too.
    assert xids(node) == {"13": 1, "31": 2, "43": 1}
    events = node.events()
    assert [event["xid"] for event in events] == [31, 31, 13, 43]
    assert (events[0]["cause"], events[0]["process"]["name"]) == ("application", "trainer")
    assert value_for(node.metrics(), "gpuward_xid_errors_total", xid="31", cause="application") == 2

    assert [gpu["health"] for gpu in node.gpus()] == ["ok", "ok"], (
        "an application's Xid fails no GPU"
    )
    until(lambda: "Xid 31: invalid memory access" in node.run("health").stdout)


def test_a_storm_is_counted_but_not_all_told(node):
    node.start_lasting(TWO)
    for _ in range(30):
        node.sim("xid", "13", "--gpu", "0")
    until(lambda: xids(node) == {"13": 30})
    assert 10 <= len(node.events()) < 30


def test_a_passing_fault_clears_itself(node):
    node.config.write_text("health: {clear_after: 2s}")
    node.start_lasting(TWO)
    node.sim("xid", "92", "--gpu", "0")
    until(lambda: story(node) == [("xid", "xid_92"), ("cleared", "xid_92")])
    assert [event["health"] for event in node.events()] == ["warning", "ok"]


def clear(node):
    node.run("health", "clear", "--gpu", "0")


def reset(node):
    node.sim("reset", "--gpu", "0")


def reset_seen(node):
    reset(node)
    node.run(
        "job", "start", "--gpu", "1"
    )  # The energy counter is then read without a wait of 10 s.


def reset_unseen(node):
    node.kill()
    reset(node)
    node.restart()


def reboot(node):
    node.stop()
    node.reboot()
    node.restart()


@pytest.mark.parametrize(
    ("cure", "how"),
    [
        (clear, "has cleared it"),
        (reset_seen, "been reset"),
        (reset_unseen, "been reset"),
        (reboot, "rebooted"),
    ],
)
def test_a_fatal_xid_outlasts_the_agent_until_it_is_cured(node, cure, how):
    node.config.write_text("health: {clear_after: 0s}")
    node.start_lasting(TWO)
    node.sim("xid", "48", "--gpu", "0")
    (reason,) = node.gpus_when_health_is("failed", "ok")[0]["reasons"]
    assert reason["action"]
    assert story(node) == [("xid", "xid_48")]
    node.kill()
    node.restart()
    assert node.gpus()[0]["reasons"] == [reason]
    assert node.gpus()[0]["allocation"] == "unavailable"
    assert node.run("health", status=2).stdout.startswith("CRITICAL")
    node.run("health", "--gpu", "1")

    cure(node)
    node.gpus_when_health_is("ok", "ok")
    assert story(node) == [("xid", "xid_48"), ("cleared", "xid_48")]
    assert how in node.events()[1]["detail"]
    node.kill()
    node.restart()
    node.run("health")


def test_an_xid_from_while_no_agent_ran_is_found_in_the_log(node):
    node.start_lasting(TWO)
    node.stop()
    node.sim("xid", "119", "--gpu", "1")
    node.restart()
    assert node.codes(1) == ["xid_119"]


def test_an_xid_from_before_a_reset_is_only_history(node):
    node.start_lasting(TWO)
    node.stop()
    node.sim("xid", "95", "--gpu", "0")
    reset(node)
    node.sim("set", "--gpu", "0", "power_watts=100", "energy_joules=0")
    node.restart()
    assert (story(node), node.codes()) == ([("xid", "xid_95")], [])


def test_a_threshold_that_has_lasted_need_not_last_again_after_a_restart(node):
    threshold = "health: {{thresholds: [{{metric: temperature_celsius, above: 9, for: {}}}]}}"
    node.config.write_text(threshold.format("0s"))
    node.start_lasting(TWO)
    node.stop()
    node.config.write_text(threshold.format("1h"))
    node.reboot()  # So that only what was announced is left.
    node.restart()
    assert [kind for kind, _ in story(node)] == ["raised", "raised"]


def test_the_operator_can_call_an_xid_harmless(node):
    node.config.write_text("health: {harmless_xids: [119]}")
    node.start_lasting(TWO)
    node.sim("xid", "119", "--gpu", "0")
    assert node.gpu_when(0, lambda gpu: gpu["notices"])["health"] == "ok"


def test_uncorrected_errors_fail_a_gpu_until_cleared_and_again_if_they_rise(node):
    node.start_lasting(TWO)
    node.sim("set", "--gpu", "0", "ecc_uncorrected_volatile_errors=1")
    node.gpus_when_health_is("failed", "ok")
    clear(node)
    node.kill()
    node.restart()
    node.run("health")
    node.sim("set", "--gpu", "0", "ecc_uncorrected_volatile_errors=2")
    until(lambda: node.codes() == ["ecc_uncorrected"])


def test_readings_that_warn_and_pass(node):
    node.config.write_text("health: {clear_after: 3s}")
    node.start_lasting(TWO)
    node.sim(
        "set",
        "--gpu",
        "0",
        "throttle_mask=0x88",
        "pcie_lanes=8",
        "row_remap_pending=1",
        "pcie_replays=500",
    )
    node.sim(
        "set",
        "--gpu",
        "1",
        "throttle_mask=0x48",
        "ecc_corrected_volatile_errors=900",
        "link_recovery_errors=1",
    )
    expected = {
        "power_brake",
        "pcie_degraded",
        "memory_repair_pending",
        "pcie_errors",
        "thermal_brake",
        "ecc_corrected_rate",
        "link_errors",
    }
    until(lambda: {code for _, code in story(node)} == expected)
    node.run("health", status=1)
    node.sim("set", "throttle_mask=0", "pcie_lanes=16", "row_remap_pending=0")
    node.gpus_when_health_is("ok", "ok")
    assert sorted(story(node)) == sorted(
        (kind, code) for kind in ("raised", "cleared") for code in expected
    )


def test_amds_and_intels_error_counters(node):
    values = "load: 1, ecc_enabled: 1, ecc_uncorrected_volatile_errors: 0"
    node.start_lasting(f"gpus: [{{kernel_driver: amdgpu, values: {{{values}}}}}]")
    node.sim("set", "ecc_uncorrected_volatile_errors=1")
    until(lambda: node.codes() == ["ecc_uncorrected"])
    node.stop()
    node.start_ready("max")
    node.sim("set", "--gpu", "0", "cache_uncorrected_errors=1")
    node.sim("set", "--gpu", "1", "programming_errors=50")
    node.gpu_when(1, lambda gpu: gpu["notices"])
    assert node.gpus_when_health_is("failed", "ok")[0]["reasons"][0]["code"] == "cache_uncorrected"


def test_the_operators_thresholds(node):
    node.config.write_text("""
health:
  thresholds:
    - {metric: temperature_celsius, above: 80C, action: call facilities}
    - {metric: temperature_celsius, above: 90, severity: critical, gpus: [1]}
    - {metric: utilization_ratio, above: 10%, for: 1 hour}
""")
    node.start_lasting(TWO)
    node.sim("set", "temperature_celsius=95")
    (reason,) = node.gpus_when_health_is("warning", "failed")[0]["reasons"]
    assert (reason["message"], reason["action"]) == (
        "temperature_celsius is above 80C",
        "call facilities",
    )
    node.sim("set", "temperature_celsius=80")
    node.gpus_when_health_is("ok", "ok")


def test_no_finding_is_cleared_while_its_gpu_cannot_be_read(node):
    node.start_lasting(TWO)
    node.sim("xid", "48", "--gpu", "1")
    node.gpus_when_health_is("ok", "failed")
    node.sim("fault", "lost", "--gpu", "1")
    node.gpus_when_health_is("ok", "lost")
    node.run("health", "clear")
    node.sim("fault", "vanish", "--gpu", "1")
    until(lambda: node.codes(1) == ["vanished"])
    assert "cleared" not in [kind for kind, _ in story(node)]

    node.sim("clear", "--gpu", "1")
    node.gpus_when_health_is("ok", "ok")
    reasons = {e["code"]: e["detail"] for e in node.events() if e["kind"] == "cleared"}
    assert reasons.pop("xid_48").endswith("has cleared it")
    assert list(reasons.values()) == ["the GPU answers again"] * 2


@pytest.mark.parametrize("second", ["{}", "{kernel_driver: amdgpu}"])
def test_a_missing_gpu_outlasts_reboots_until_it_is_accepted(node, second):
    node.start_lasting(f"gpus: [{{uuid: GPU-1}}, {second}]")
    uuid = node.gpus()[1]["uuid"]
    node.stop()
    node.start_lasting("gpus: [{uuid: GPU-1}]")
    missing = node.gpus_when_health_is("ok", "lost")[1]
    assert (missing["uuid"], missing["index"]) == (uuid, None)
    reboot(node)
    node.run("health", "clear")
    assert node.gpus()[1]["reasons"] == missing["reasons"]
    assert story(node) == [("raised", "vanished")]

    node.run("health", "accept")
    assert story(node) == [("raised", "vanished"), ("cleared", "vanished")]
    node.kill()
    node.restart()
    assert len(node.gpus()) == 1


def test_a_gpu_that_the_filter_leaves_out_is_not_missed(node):
    node.start_lasting(TWO)
    node.stop()
    node.config.write_text("devices: {exclude: [1]}")
    node.restart()
    node.sim("xid", "48", "--gpu", "1")
    node.sim("xid", "31", "--gpu", "0")
    until(lambda: story(node) == [("xid", "xid_31")])
    node.run("health")


def test_the_stream_gives_new_events_and_resumes_after_an_id(node):
    node.start_lasting(TWO)

    @contextlib.contextmanager
    def stream(**headers):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", node.port, timeout=PATIENCE)
        ) as link:
            link.request("GET", "/v1/events/stream", headers=headers)
            response = link.getresponse()
            assert response.headers["Content-Type"] == "text/event-stream"
            yield (json.loads(line[6:]) for line in response if line.startswith(b"data: "))

    with stream() as events:
        node.sim("xid", "31", "--gpu", "0")
        first = next(events)
    node.sim("xid", "48", "--gpu", "0")
    node.gpus_when_health_is("failed", "ok")
    with stream(**{"Last-Event-ID": str(first["id"])}) as events:
        clear(node)
        assert [first["xid"], next(events)["xid"], next(events)["kind"]] == [31, 48, "cleared"]
        node.reload("privacy: own")
        assert list(events) == [], "it was opened under other rules"


def test_follow_carries_on_across_a_restart(node):
    node.start_lasting(TWO)
    node.sim("xid", "13", "--gpu", "0")
    until(node.events)
    lines = node.spawn(
        [node.program, "events", "--follow", "--json"], stdout=subprocess.PIPE
    ).stdout
    assert json.loads(lines.readline())["xid"] == 13
    node.stop()
    node.restart()
    node.sim("xid", "31", "--gpu", "1")
    assert json.loads(lines.readline())["xid"] == 31


def test_the_command_gets_each_event_in_order_and_no_shell(node):
    told = node.dir / "told; $HOME"
    node.config.write_text(f"health: {{on_change: [/usr/bin/tee, -a, '{told}']}}")
    node.start_lasting(TWO)
    node.sim("xid", "48", "--gpu", "0", "--text", '$(reboot) "')
    node.gpus_when_health_is("failed", "ok")
    clear(node)
    until(lambda: told.exists() and told.read_text().count("\n") == 2)
    first, second = map(json.loads, told.read_text().splitlines())
    assert (first["node"], first["detail"], second["kind"]) == ("gpu01", '$(reboot) "', "cleared")

    node.reload("health: {on_change: /no/such/program}")
    node.sim("xid", "48", "--gpu", "0")
    until(lambda: "cannot run /no/such/program" in node.log.read_text())


@needs_root
def test_another_user_may_look_but_not_decide(node):
    node.let_anybody_run()
    node.start_lasting(TWO)
    node.sim("xid", "48", "--gpu", "0", "--pid", "7")
    node.gpus_when_health_is("failed", "ok")
    for decision in ("clear", "accept"):
        assert "may not change" in node.run("health", decision, status=3, **NOBODY).stderr
    assert "trainer" in node.run("events", **NOBODY).stdout
    node.reload("privacy: own")
    seen = (
        node.run("events", "--json", **NOBODY).stdout + node.run("stats", "--json", **NOBODY).stdout
    )
    assert "xid_48" in seen
    assert "trainer" not in seen + node.get("/v1/events").body.decode()
