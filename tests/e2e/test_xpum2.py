"""The dialect of XPU Manager 2."""

import re

import pytest
from harness import until, value_for
from trees import fill

DEVICE_LABELS = {"hw_id", "hw_name", "pci_bdf", "node", "simulated"}
MEMORY = {"hw_memory_location"}
CLOCK = {"hw_frequency_domain"}
SENSOR = {"hw_sensor_location"}

# The labels that XPU Manager adds to each family, besides com_intel_subdevice_id.
FAMILIES = {
    "energy_joules_total": SENSOR,
    "errors_total": {"hw_type", "error_type", "error_category"},
    "frequency_hertz": CLOCK | {"aggregation"},
    "frequency_limit_hertz": CLOCK | {"hw_limit_type"},
    "frequency_request_hertz": CLOCK,
    "frequency_throttle_status": CLOCK | {"com_intel_speed_throttle_reason"},
    "gpu_bandwidth_limit_bytes_per_second": set(),
    "gpu_bandwidth_utilization_ratio": set(),
    "gpu_info": {"pci_vendor_id", "pci_device_id", "pci_lanes", "pci_link_gen", "hw_model"}
    | {"hw_serial_number", "hw_vendor", "hw_firmware_version", "hw_gpu_type"}
    | {"com_intel_subdevice_count"},
    "gpu_io_bytes_total": {"network_io_direction"},
    "gpu_io_rate_bytes_per_second": set(),
    "gpu_utilization_ratio": {"hw_gpu_task"},
    "memory_bandwidth_utilization_ratio": MEMORY,
    "memory_io_bytes_total": MEMORY | {"network_io_direction"},
    "memory_size_bytes": MEMORY,
    "memory_usage_bytes": MEMORY,
    "memory_utilization_ratio": MEMORY,
    "power_limit_watts": SENSOR | {"com_intel_power_limit_level", "com_intel_power_limit_source"},
    "power_watts": SENSOR,
    "status": {"hw_type", "hw_state"} | SENSOR,
    "temperature_celsius": SENSOR | {"statistic"},
}


def hw(node):
    return {name[3:]: all for name, all in node.metrics().items() if name.startswith("hw_")}


def of_one_round(node, needed):
    """The first GPU's series, and that GPU in /v1/gpus from the same round."""

    def look():
        before, found, gpu = node.gpus()[0], hw(node), node.gpus()[0]
        own = {
            name: [(labels, value) for labels, value in all if labels["hw_id"] == gpu["uuid"]]
            for name, all in found.items()
        }
        complete = all(own.get(name) for name in needed)
        return before["metrics"] == gpu["metrics"] and complete and (own, gpu)

    return until(look)


def test_a_card_with_tiles_has_every_family_with_the_values_of_the_api(node):
    node.config.write_text("metrics: {dialects: [xpum2]}")
    node.start("max", interval="1h")
    found, gpu = of_one_round(node, FAMILIES)
    assert {
        name: {label for labels, _ in all for label in labels} - {"com_intel_subdevice_id"}
        for name, all in found.items()
    } == {name: DEVICE_LABELS | extra for name, extra in FAMILIES.items()}

    whole, tile = gpu["metrics"], gpu["tiles"][1]["metrics"]
    for name, key, labels in [
        ("gpu_utilization_ratio", "utilization_ratio", {"hw_gpu_task": "all"}),
        ("gpu_utilization_ratio", "copy_utilization_ratio", {"hw_gpu_task": "copy-all"}),
        ("memory_usage_bytes", "memory_used_bytes", {"hw_name": "mem-2"}),
        ("memory_size_bytes", "memory_total_bytes", {"hw_memory_location": "device"}),
        ("memory_io_bytes_total", "memory_read_bytes", {"network_io_direction": "receive"}),
        ("memory_bandwidth_utilization_ratio", "dram_active_ratio", {}),
        ("frequency_hertz", "core_clock_hertz", {"aggregation": "avg"}),
        ("errors_total", "resets", {"error_category": "reset"}),
    ]:
        assert value_for(found, name, com_intel_subdevice_id="1", **labels) == tile[key], name
        assert all("com_intel_subdevice_id" in have for have, _ in found[name]), name
    assert value_for(found, "energy_joules_total") == whole["energy_joules"]
    assert value_for(found, "power_watts", hw_name="power-1") == whole["power_watts"]
    assert value_for(found, "power_limit_watts") == 600
    sent = {"hw_name": "gpu-1-pci", "network_io_direction": "transmit"}
    assert value_for(found, "gpu_io_bytes_total", **sent) == whole["pcie_sent_bytes"]
    rate = whole["pcie_tx_bytes_per_second"] + whole["pcie_rx_bytes_per_second"]
    assert value_for(found, "gpu_bandwidth_utilization_ratio") == pytest.approx(rate / 63e9, 0.01)
    ((info, _),) = found["gpu_info"]
    assert (info["pci_device_id"], info["com_intel_subdevice_count"]) == ("0bd5", "2")
    assert re.fullmatch(r"(\d:\w+::[\w.%+-]+,?)+", info["hw_firmware_version"])


def test_once_asked_for_the_status_names_each_problem(node):
    node.start("max")
    assert hw(node) == {}
    node.reload("metrics: {dialects: [xpum2]}")

    def problems():
        return {
            (labels["hw_type"], labels["hw_state"])
            for labels, value in hw(node).get("status", [])
            if value and labels["hw_state"] != "ok"
        }

    until(lambda: "status" in hw(node))
    assert problems() == set()
    faults = ("memory_health_code=2", "memory_temperature_celsius=85", "throttle_mask=32")
    node.sim("set", "--gpu=0", *faults)
    expected = {("memory", "critical"), ("temperature", "warning"), ("frequency", "throttled")}
    until(lambda: problems() == expected)
    reason = {"pci_bdf": "0000:10:00.0", "com_intel_speed_throttle_reason": "thermal_limit"}
    assert value_for(hw(node), "frequency_throttle_status", **reason) == 1


def test_a_wedged_card_needs_a_reset_and_one_that_hangs_keeps_only_its_description(node):
    node.config.write_text("metrics: {dialects: [xpum2]}")
    node.start("arc-xe")

    def reset_needed():
        states = hw(node).get("status", [])
        return [value for labels, value in states if labels["hw_state"] == "reset_needed"]

    until(lambda: reset_needed() == [0])
    node.sim("fault", "needs-reset")
    until(lambda: reset_needed() == [1])
    node.sim("fault", "hang")
    until(lambda: hw(node).keys() == {"gpu_info"})


@pytest.mark.parametrize(("counter", "location"), [("card", "card"), ("pkg", "package")])
def test_the_energy_says_which_part_of_the_card_it_covers(node, machine, counter, location):
    hwmon = machine.add_card(0, "xe") / "hwmon/hwmon3"
    fill(hwmon, {"name": "xe", "energy1_label": counter, "energy1_input": 900_000_000})
    node.config.write_text("metrics: {dialects: [xpum2]}")
    node.start(None)
    found, _ = of_one_round(node, ["energy_joules_total"])
    assert value_for(found, "energy_joules_total", hw_sensor_location=location) == 900


def test_a_card_without_level_zero_has_only_what_the_kernel_gives(node):
    node.config.write_text("metrics: {dialects: [xpum2]}")
    node.start("arc-xe", interval="1h")
    found, gpu = of_one_round(node, ["power_watts", "gpu_utilization_ratio"])
    assert not {"errors_total", "memory_io_bytes_total", "gpu_io_bytes_total"} & found.keys()
    assert not any("com_intel_subdevice_id" in have for all in found.values() for have, _ in all)
    media = {"hw_frequency_domain": "media", "aggregation": "max"}
    assert value_for(found, "frequency_hertz", **media) == gpu["metrics"]["video_clock_hertz"]
    memory = {"hw_sensor_location": "memory", "statistic": "max"}
    expected = gpu["metrics"]["memory_temperature_celsius"]
    assert value_for(found, "temperature_celsius", **memory) == expected
    engines = [labels for labels, _ in found["gpu_utilization_ratio"]]
    assert {"render-single", "media-decode-single"} <= {e["hw_gpu_task"] for e in engines}
    assert len({e["hw_name"] for e in engines}) == len(engines)
