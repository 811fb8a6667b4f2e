"""Against what was captured from real GPUs, and dcgm-exporter's own files."""

import re

import pytest
from harness import CAPTURES, MIB, ROOT, needs_captures, until

pytestmark = needs_captures


def capture(pattern):
    return next((CAPTURES / "nvidia-smi").glob(pattern)).read_text()


@pytest.mark.parametrize("pattern", ["*h100-80gb*", "*2080-super*"])
def test_real_libraries_export_every_function_that_is_declared(pattern):
    declared = re.findall(r"^ +X\((\w+),", (ROOT / "src/nvml/functions.h").read_text(), re.M)
    assert len(declared) > 80
    assert {"nvml" + name for name in declared} <= set(capture(pattern).splitlines())


@pytest.mark.parametrize(("scenario", "pattern"), [("h100", "*h100-80gb*"), ("geforce", "*4080*")])
def test_a_scenario_is_the_card_that_was_captured(node, scenario, pattern):
    text = capture(pattern).partition("# $ nvidia-smi -q\n")[2]

    def field(label):
        return re.search(label + r" +: (.*)", text)[1]

    def number(label):
        return float(field(label).split()[0].rstrip("x"))

    gpu = node.json("--simulate", scenario)["gpus"][0]
    metrics = gpu["metrics"]
    assert gpu["name"] == field("Product Name")
    assert gpu["attributes"]["brand"] == field("Product Brand")
    assert "0x" + gpu["pci_id"][5:] + gpu["pci_id"][:4] == field("Device Id").lower()
    assert metrics["memory_total_bytes"] == number(r"FB Memory Usage\s+Total") * MIB
    assert metrics["memory_reserved_bytes"] == number("Reserved") * MIB
    assert metrics["power_limit_watts"] == number("Current Power Limit")
    assert metrics["max_core_clock_hertz"] == number(r"Max Clocks\s+Graphics") * 1e6
    for key, label in [
        ("fan_speed_ratio", "Fan Speed"),
        ("memory_temperature_celsius", "Memory Current Temp"),
    ]:
        assert (key in metrics) == (field(label) != "N/A")


def test_the_dialects_defaults_are_those_of_the_exporters_own_file(node):
    stock = CAPTURES / "dcgm-exporter/default-counters.csv"
    from_file = node.json("config", "check", "--dcgm-counters", stock)
    node.config.write_text("metrics: {dialects: [dcgm]}")
    built_in = node.json("config", "check")["settings"]["dcgm_counters"]
    assert from_file["warnings"] == []
    assert sorted(from_file["settings"]["dcgm_counters"]) == sorted(built_in)

    node.start("h100", "--dcgm-counters", stock)
    names = {counter.split()[0] for counter in built_in}
    absent = {"DCGM_FI_DRIVER_VERSION"}
    until(lambda: names - node.metrics().keys() == absent)


def test_the_list_of_the_exporters_fields_follows_its_file_and_a_real_h100():
    listed = (ROOT / "tests/e2e/inputs/counters-of-dcgm-exporter.csv").read_text()
    stock = (CAPTURES / "dcgm-exporter/default-counters.csv").read_text()
    assert set(re.findall(r"DCGM_\w+", stock)) == set(re.findall(r"DCGM_\w+", listed))
    lines_of_absent_fields = {
        "DCGM_FI_DEV_POWER_INFOROM_VER": "Power Management Object",
        "DCGM_FI_DEV_RETIRED_DBE": "Double Bit ECC",
        "DCGM_FI_DEV_RETIRED_PENDING": "Pending Page Blacklist",
        "DCGM_FI_DEV_RETIRED_SBE": "Single Bit ECC",
    }
    assert re.findall(r"(DCGM_\w+), \w+, absent", listed) == list(lines_of_absent_fields)
    report = capture("*h100-80gb*").partition("# $ nvidia-smi -q\n")[2]
    for line in lines_of_absent_fields.values():
        assert re.search(line + r" +: (.*)", report)[1] == "N/A"
