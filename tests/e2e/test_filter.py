"""devices.include, devices.exclude and collect.disable."""

import shutil

import pytest
from harness import ROOT, until

IDENTITY = {
    "nvmlDeviceGetHandleByIndex_v2",
    "nvmlDeviceGetUUID",
    "nvmlDeviceGetName",
    "nvmlDeviceGetPciInfo_v3",
    "nvmlDeviceGetMinorNumber",
}
THREE = "gpus: [{uuid: GPU-card-a}, {uuid: GPU-card-b}, {uuid: GPU-card-c}]"


def cards(node):
    return {gpu["uuid"][-1]: gpu["index"] for gpu in node.gpus()}


def test_an_excluded_gpu_is_never_read_or_shown_and_renumbers_nothing(node):
    node.config.write_text("devices: {exclude: [0]}\nmetrics: {dialects: [dcgm]}")
    node.start(node.scenario(THREE))
    node.await_rounds(3)
    assert cards(node) == {"b": 1, "c": 2}
    assert node.calls(gpu=0).keys() == IDENTITY
    for path in ("/metrics", "/v1/topology"):
        assert b"card-a" not in node.get(path).body
    assert b"card-a" not in (node.runtime / "snapshot").read_bytes()


def test_a_nodes_own_entry_overrides_the_filter(node):
    node.config.write_text(
        'devices: {exclude: [0]}\nnodes: [{name: "gpu0*", devices: {exclude: [1]}}]'
    )
    simulate = ["--simulate", node.scenario(THREE)]
    assert [gpu["index"] for gpu in node.json(*simulate)["gpus"]] == [0, 2]
    assert [gpu["index"] for gpu in node.json(*simulate, "--node-name", "x")["gpus"]] == [1, 2]


def test_an_index_stays_on_its_card_across_a_restart_until_the_filter_is_edited(node):
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
    node.config.write_text("devices: {exclude: [0]}")
    node.start(node.scenario(THREE))
    node.stop()
    node.sim("order", "2,1,0")
    on_demand = node.json("--simulate", node.scenario(THREE))["gpus"]
    assert [gpu["uuid"] for gpu in on_demand] == ["GPU-card-c", "GPU-card-b"]
    node.start(node.scenario(THREE))
    assert cards(node) == {"c": 0, "b": 1}
    node.reload("devices: {exclude: [0, 1]}")
    until(lambda: cards(node) == {"a": 2})


def test_a_file_that_is_empty_on_reload_does_not_lift_the_filter(node):
    node.config.write_text("devices: {exclude: [0]}")
    node.start(node.scenario(THREE))
    node.reload("")
    node.await_rounds(2)
    assert cards(node) == {"b": 1, "c": 2}
    checks = node.json("doctor", status=1)["checks"]
    assert [c["code"] for c in checks if c["verdict"] == "fault"] == ["reload_failed"]


def test_an_index_does_not_move_when_its_card_vanishes(node):
    node.config.write_text("devices: {include: [0]}")
    node.start(node.scenario(THREE))
    node.sim("fault", "vanish", "--gpu", "0")
    until(lambda: cards(node) == {"a": None})
    assert node.calls(gpu=1).keys() == IDENTITY


def test_pins_stored_in_version_one_still_hold(node):
    (node.dir / "state").mkdir()
    shutil.copy(ROOT / "tests/samples/pins-v1.json", node.dir / "state/pins-simulated.json")
    node.config.write_text("devices: {exclude: [0]}")
    node.start(node.scenario(THREE))
    assert cards(node) == {"a": 0, "b": 1}


def test_damaged_pins_stop_the_agent_and_are_left_alone(node):
    pins = node.write("state/pins-simulated.json", '{"version": 1, "filter"')
    node.config.write_text("devices: {exclude: [0]}")
    assert str(pins) in node.run("agent", "--simulate", "h100", status=1).stderr
    assert pins.read_text() == '{"version": 1, "filter"'


@pytest.mark.parametrize("command", [["agent"], ["list"], ["config", "check"]])
def test_a_malformed_filter_is_refused_before_any_driver_call(node, command):
    node.config.write_text("version: 1\ndevices:\n  exclude: [0, gpu1]\n")
    refusal = node.run("--simulate", "h100", *command, status=2).stderr
    assert f'{node.config}:3: exclude: "gpu1" is not a GPU selector' in refusal
    assert not (node.runtime / "sim").exists()


def test_a_filter_that_matches_nothing_is_warned_about(node):
    node.config.write_text("devices:\n  exclude: [0, 12]\n")
    warning = f'{node.config}:2: devices.exclude: "12" matches no GPU'
    assert warning in node.run("--simulate", "h100", "config", "check").stderr
    node.start("h100")
    assert warning in node.log.read_text()
    assert warning in node.run().stderr


def test_a_config_as_windows_saves_it_reads_like_a_clean_one(node):
    text = 'version: "1"\r\ndevices: \r\n  exclude: [ "0" , \'2\' ]\t\r\n'
    for encoding in ("utf-8-sig", "utf-16"):
        node.config.write_bytes(text.encode(encoding))
        assert [gpu["index"] for gpu in node.json("--simulate", node.scenario(THREE))["gpus"]] == [
            1
        ]


@pytest.mark.parametrize("scenario", ["h100", "h100-mig", "geforce"])
def test_with_every_collector_disabled_only_the_compute_mode_is_read(node, scenario):
    collectors = node.json("explain")["collectors"]
    node.config.write_text(f"collect: {{disable: {collectors}}}")
    gpu = node.json("--simulate", scenario)["gpus"][0]
    assert (gpu["health"], set(gpu["missing"].values())) == ("ok", {"disabled"})
    system = {"nvmlInit_v2", "nvmlSystemGetDriverVersion", "nvmlSystemGetNVMLVersion"}
    assert node.calls().keys() - IDENTITY - system == {
        "nvmlDeviceGetCount_v2",
        "nvmlDeviceGetComputeMode",
    }


def test_each_collector_switches_off_its_own_metrics_and_no_others(node):
    catalogue = node.json("explain")
    for collector in catalogue["collectors"]:
        node.config.write_text(f"collect: {{disable: [{collector}]}}")
        missing = node.json("--simulate", "h100")["gpus"][0]["missing"]
        assert {key for key, why in missing.items() if why == "disabled"} == {
            metric["key"] for metric in catalogue["metrics"] if metric["collector"] == collector
        }


def test_disabling_processes_makes_no_process_call(node):
    node.config.write_text("collect: {disable: [processes]}")
    gpus = node.json("--simulate", "a100-mig")["gpus"]
    assert [(gpu["processes"], gpu["allocation"]) for gpu in gpus][1] == ([], "shared")
    assert not [name for name in node.calls() if "Process" in name]
