"""AMD GPUs on amdgpu."""

import re

import pytest
from harness import GIB, until, value_for
from trees import fill


def metrics_when(node, **expected):
    return node.gpu_when(
        0, lambda gpu: all(gpu["metrics"].get(k) == v for k, v in expected.items())
    )


def test_partitions_have_their_own_processes_memory_and_load(node):
    node.start("mi300x-cpx")
    node.sim("set", "--gpu", "0", "load=0.5")
    gpu = metrics_when(node, utilization_ratio=0.5, power_watts=430, hotspot_temperature_celsius=58)
    assert gpu["missing"]["temperature_celsius"] == "not_supported"
    used, _, unused, *_ = partitions = gpu["partitions"]
    assert [p["allocation"] == "shared" for p in partitions] == [n in (0, 1, 5) for n in range(8)]
    assert (used["metrics"]["utilization_ratio"], unused["metrics"]["utilization_ratio"]) == (
        0.5,
        0,
    )
    assert (used["metrics"]["memory_used_bytes"], used["profile"]) == (21 * GIB, "cpx_nps1")
    assert [(p["name"], p["partition_uuid"], p["memory_used_bytes"]) for p in gpu["processes"]] == [
        ("vllm", partitions[0]["uuid"], 21 * GIB),
        ("vllm", partitions[1]["uuid"], 21 * GIB),
        ("python", partitions[5]["uuid"], 6 * GIB),
    ]
    found = node.metrics()
    assert len(found["gpuward_partition_info"]) == 64
    assert len(found["gpuward_power_watts"]) == 8
    assert (
        value_for(found, "gpuward_partition_utilization_ratio", partition_uuid=unused["uuid"]) == 0
    )
    assert node.gpus()[7]["allocation"] == "unallocated"

    (selected,) = node.json("list", "--gpu", partitions[5]["uuid"])["gpus"]
    assert [p["name"] for p in selected["processes"]] == ["python"]
    assert node.run("list", "--all").stdout.count(" cpx_nps1 ") == 64


def test_a_change_of_mode_is_followed_and_gives_new_uuids(node):
    node.start(node.scenario("gpus: [{kernel_driver: amdgpu, values: {partitions: 8}}]"))
    before = {p["uuid"] for p in node.gpus()[0]["partitions"]}
    node.sim("set", "partitions=2")
    gpu = node.gpu_when(
        0, lambda gpu: [p["profile"] for p in gpu["partitions"]] == ["dpx_nps1"] * 2
    )
    assert not before & {p["uuid"] for p in gpu["partitions"]}
    assert gpu["partitions"][1]["metrics"]["memory_total_bytes"] == 8 * GIB
    node.sim("set", "partitions=1")
    assert metrics_when(node, partitioning_enabled=0)["partitions"] == []


def test_xgmi_energy_and_throttling_come_from_gpu_metrics(node):
    node.start("mi300x-cpx")
    node.sim("set", "--gpu", "0", "load=0.5", "throttle_mask=0x4", "pcie_replays=3")
    traffic = pytest.approx(15 * GIB, rel=0.02)
    gpu = metrics_when(
        node, link_tx_bytes_per_second=traffic, throttle_power_cap_active=1, pcie_replays=3
    )
    assert (gpu["metrics"]["active_links"], gpu["metrics"]["throttle_thermal_active"]) == (7, 0)
    assert gpu["metrics"]["energy_joules"] > 0
    assert gpu["attributes"]["gpu_metrics_version"] == "1.7"
    assert "XG1" in node.run("topology").stdout


RAS = {
    "features": "feature mask: 0x3fff",
    "gpu_vram_bad_pages": "0x01 : 0x1000 : R\n0x02 : 0x1000 : P",
}


@pytest.mark.parametrize("name", ["{}_err_count", "aca_{}"])
def test_ras_counts_are_read_under_either_name(node, machine, name):
    blocks = {"umc": "ue: 1\nce: 20\nde: 3", "gfx": "ue: 0\nce: 4", "sdma": "ue: 0\nce: 5"}
    blocks |= {"xgmi_wafl": "Query currently inaccessible", "hdp": "ue: 0\nce: 0"}
    fill(
        machine.add_card(0, "amdgpu") / "ras", RAS | {name.format(b): t for b, t in blocks.items()}
    )
    (gpu,) = node.json("list")["gpus"]
    assert (
        gpu["metrics"].items()
        >= {
            "ecc_enabled": 1,
            "ecc_uncorrected_volatile_errors": 1,
            "ecc_corrected_volatile_errors": 20,
            "ecc_deferred_errors": 3,
            "compute_corrected_errors": 9,
            "retired_uncorrected_pages": 1,
            "page_retirement_pending": 1,
        }.items()
    )
    assert gpu["missing"]["non_compute_corrected_errors"] == "error"


def test_a_block_whose_query_fails_is_an_error_and_no_lack_of_support(node):
    node.start("mi300x-cpx")
    node.sim("set", "--gpu=0", "compute_uncorrected_errors=error")
    node.gpu_when(0, lambda gpu: gpu["missing"].get("compute_corrected_errors") == "error")


@pytest.mark.parametrize(("weights", "direct"), [([15, 41, 30], 2), ([30, 45], None)])
def test_xgmi_peers_are_the_direct_ones_whatever_their_modes(node, machine, weights, direct):
    """15 is one hop, and 41 leads to a card that has partitions."""
    nodes = machine.root / "sys/class/kfd/kfd/topology/nodes"
    for card in range(len(weights) + 1):
        machine.add_card(card, "amdgpu")
        fill(nodes, {f"{card}/properties": f"simd_count 8\nlocation_id {(card + 3) << 8}"})
    for to, weight in enumerate(weights, 1):
        fill(nodes, {f"0/io_links/{to}/properties": f"type 11\nnode_to {to}\nweight {weight}"})
    assert node.json("list")["gpus"][0]["metrics"].get("active_links") == direct


def test_a_kfd_node_that_was_read_half_made_is_read_again(node, machine):
    machine.add_card(0, "amdgpu")
    topology = machine.root / "sys/class/kfd/kfd/topology"
    made = "simd_count 8\nlocation_id {}\ngfx_target_version {}\ndrm_render_minor {}".format
    fill(topology, {"generation_id": 2, "nodes/1/properties": made(0, 0, 0)})
    node.start(None)
    assert "gfx_target" not in node.gpus()[0]["attributes"]
    fill(topology, {"nodes/1/properties": made(768, 90402, 128)})
    node.gpu_when(0, lambda gpu: gpu["attributes"].get("gfx_target") == "gfx942")


def test_what_cannot_be_true_is_missing(node, machine):
    hwmon = {"name": "amdgpu", "temp1_label": "junction", "temp1_input": 511000, "power1_cap": 0}
    hwmon |= {"power1_average": 4294967295, "fan1_input": 65535, "freq1_input": "", "pwm1/x": ""}
    hwmon |= {"power1_input": 65535000000, "freq2_label": "mclk", "freq2_input": 65535000000}
    files = {"gpu_busy_percent": 255, "mem_busy_percent": "busy", "mem_info_vram_total": GIB}
    files |= {"mem_info_vram_used": 2 * GIB, "gpu_metrics": b"\x78\x00\x01\x03" + b"\xff" * 116}
    machine.add_card(0, "amdgpu", files | {f"hwmon/hwmon9/{n}": v for n, v in hwmon.items()})
    (gpu,) = node.json("list")["gpus"]
    assert gpu["metrics"] == {"memory_total_bytes": GIB, "running_processes": 0}
    assert (
        gpu["missing"]["hotspot_temperature_celsius"]
        == gpu["missing"]["utilization_ratio"]
        == "error"
    )
    assert gpu["missing"]["power_limit_watts"] == "not_supported"


def test_a_read_that_fails_costs_only_its_own_value(node):
    node.start("radeon")
    node.sim("set", "power_watts=error")
    gpu = node.gpu_when(0, lambda gpu: gpu["missing"].get("power_watts") == "error")
    assert gpu["health"] == "ok"
    assert "temperature_celsius" in gpu["metrics"]


def test_a_rocm_process_is_listed_once_and_only_where_it_holds_memory(node, machine):
    kfd = machine.root / "sys/class/kfd/kfd"
    for card in (0, 1):
        machine.add_card(card, "amdgpu")
        properties = f"simd_count 8\nlocation_id {(card + 3) << 8}\ndrm_render_minor {128 + card}"
        fill(kfd / f"topology/nodes/{card + 1}", {"properties": properties, "gpu_id": 50 + card})
        fdinfo = f"drm-client-id: {card}\ndrm-memory-vram: {[12, 1 << 20][card]} KiB"
        machine.open_client(700, 5 + card, fdinfo, f"renderD{128 + card}")
    (machine.proc / "700/fd/3").symlink_to("/dev/kfd")
    fill(kfd / "proc", {"700/vram_50": 0, "700/vram_51": GIB, "701/vram_50": 0})
    node.start(None)
    idle, used = node.gpus()
    assert (idle["processes"], idle["allocation"]) == ([], "unallocated")
    assert [(p["pid"], p["memory_used_bytes"], p["contexts"]) for p in used["processes"]] == [
        (700, GIB, ["compute"])
    ]
    fill(kfd / "proc", {"701/vram_50": 4096})
    until(lambda: [p["pid"] for p in node.gpus()[0]["processes"]] == [701])


def test_kfd_alone_shows_a_gpu_to_be_unused_only_if_it_cannot_draw(node, machine):
    radeon_890m, mi210, mi300x = ("38000", 110500), ("38000", 90010), ("120000", 90402)
    for card, (pci_class, target) in enumerate([radeon_890m, mi210, mi300x]):
        device = machine.add_card(card, "amdgpu")
        fill(device, {"uevent": (device / "uevent").read_text().replace("30000", pci_class)})
        properties = f"simd_count 8\nlocation_id {(card + 3) << 8}\ngfx_target_version {target}"
        fill(
            machine.root / f"sys/class/kfd/kfd/topology/nodes/{card + 1}",
            {"properties": properties, "gpu_id": 50 + card},
        )
    (machine.proc / "self").symlink_to("1")  # A container's, with the host's processes unseen.
    gpus = node.json("list")["gpus"]
    assert [gpu["metrics"].get("running_processes") for gpu in gpus] == [None, 0, 0]
    assert gpus[0]["missing"]["running_processes"] == "not_permitted"


def test_a_card_that_pci_ids_lacks_goes_by_its_own_name_or_its_id(node, machine):
    machine.add_card(
        0, "amdgpu", {"product_name": "AMD Instinct \x1b[31mMI999"}, pci_id="1002:FFF0"
    )
    machine.add_card(1, "amdgpu", pci_id="1002:FFF1")
    machine.add_card(2, "amdgpu", pci_id="1002:FFF2")
    ids = "1001  X\n\tfff1  No\n1002  AMD\n# c\n\t\tfff1 1  No\n\tfff2  Yes\r"
    fill(machine.root, {"usr/share/hwdata/pci.ids": ids})
    names = [gpu["name"] for gpu in node.json("list")["gpus"]]
    assert names == ["AMD Instinct \x1b[31mMI999", "AMD GPU 1002:fff1", "AMD Yes"]
    assert "\x1b" not in node.run("list").stdout


def test_bad_pages_are_counted_past_the_first_read(node):
    node.start("mi300x-cpx")
    node.sim("set", "--gpu", "0", "retired_uncorrected_pages=400", "page_retirement_pending=1")
    metrics_when(node, retired_uncorrected_pages=400, page_retirement_pending=1)


def test_in_a_crowd_memory_that_nobody_is_known_to_hold_leads_to_its_process(node, machine):
    """Its turn would come after 500 rounds."""
    device = machine.add_card(0, "amdgpu", {"mem_info_vram_used": GIB})
    kfd = machine.root / "sys/class/kfd/kfd"
    fill(kfd / "topology/nodes/1", {"properties": "simd_count 8\nlocation_id 768", "gpu_id": 6000})
    fill(kfd / "proc/700", {f"vram_{node_id}": int(node_id == 0) for node_id in range(6001)})
    node.start(None, interval="1s")
    fill(kfd / "proc/700", {"vram_6000": GIB})
    fill(device, {"mem_info_vram_used": 2 * GIB})
    metrics_when(node, running_processes=1)


def test_sensors_that_come_after_their_card_are_found(node, machine):
    device = machine.add_card(0, "amdgpu")
    node.start(None)
    fill(device / "hwmon/hwmon42", {"name": "amdgpu", "temp1_input": 41000})
    metrics_when(node, temperature_celsius=41)


def test_a_filter_refuses_a_partition(node):
    node.config.write_text("devices: {exclude: [GPU-3a6ca63057f37c73-dpx1]}")
    assert "whole GPUs" in node.run("config", "check", status=2).stderr


def overdrive(node):
    """The first card's level, table and fan curve, as another tool would read them."""
    node.sim("clear")  # This writes the files anew.
    device = node.runtime / "sim/root/sys/bus/pci/devices" / node.gpus()[0]["pci_address"]
    names = ("power_dpm_force_performance_level", "pp_od_clk_voltage", "gpu_od/fan_ctrl/fan_curve")
    return "".join((device / name).read_text() for name in names if (device / name).exists())


def set_clocks(node, wanted, status=0):
    return node.json("set", "--gpu=0", f"--clocks={wanted}", status=status)["changes"][0]


@pytest.mark.parametrize("scenario", ["radeon", "mi300x-cpx"])
def test_clocks_that_are_the_default_already_are_left_alone(node, scenario):
    node.start_ready(scenario, interval="1h")
    before = overdrive(node)
    assert set_clocks(node, "default")["outcome"] == "unchanged"
    set_clocks(node, "600-900")
    assert [set_clocks(node, "default")["outcome"] for _ in range(2)] == ["done", "unchanged"]
    assert overdrive(node) == before


def test_default_clocks_keep_a_radeons_voltage_memory_clock_and_fan_curve(node):
    node.start_ready("radeon", interval="1h")
    node.sim(
        "set", "undervolt_millivolts=50", "fan_curve_ratio=0.7", "memory_clock_limit_hertz=1100MHz"
    )
    before = overdrive(node)
    assert all(text in before for text in ("auto\n", "-50mV", "60C 70%", "1: 1100MHz"))
    set_clocks(node, "600-900")
    assert "0: 600Mhz\n1: 900Mhz" in overdrive(node)
    assert set_clocks(node, "default")["outcome"] == "done"
    assert overdrive(node) == before


def test_default_clocks_keep_an_mi300s_limit_on_its_memory_clock(node):
    node.start_ready("mi300x-cpx", interval="1h")
    set_clocks(node, "600-900")
    node.sim("set", "--gpu=0", "memory_clock_limit_hertz=1100MHz")
    assert set_clocks(node, "default")["after"] == "300-2100MHz"
    assert overdrive(node) == (
        "manual\nOD_SCLK:\n0: 300Mhz\n1: 2100Mhz\nOD_MCLK:\n0: 97Mhz\n1: 1100MHz\n"
    )


def test_a_setting_that_the_driver_does_not_take_back_is_named(node):
    node.start_ready("radeon", interval="1h")
    node.sim("set", "undervolt_millivolts=50", "fan_curve_ratio=0.05")
    set_clocks(node, "600-900")
    change = set_clocks(node, "default", status=1)
    assert change["outcome"] == "failed"
    assert re.search(r'refused "0 60 5" in \S+/fan_curve', change["message"])
    assert "-50mV" in overdrive(node)


def test_a_forced_level_is_lifted_without_touching_the_table(node, machine):
    table = "OD_SCLK:\n0: 500Mhz\n1: 2400Mhz\nOD_VDDGFX_OFFSET:\n-50mV"
    files = {"pp_od_clk_voltage": table, "power_dpm_force_performance_level": "high"}
    device = machine.add_card(0, "amdgpu", files)
    node.start_ready(None)
    assert set_clocks(node, "default")["outcome"] == "done"
    assert [(device / name).read_text() for name in files] == [f"{table}\n", "auto\n"]


def test_sensors_that_are_all_unsupported_from_the_start_are_a_fault(node, machine):
    sensors = {"name": "amdgpu", "temp1_label": "edge", "temp1_input": -1, "freq1_input": -1}
    machine.add_card(0, "amdgpu", {f"hwmon/hwmon0/{k}": v for k, v in sensors.items()})
    machine.add_card(1, "amdgpu")  # Like a virtual function, it has none.
    node.start_ready(None)
    assert [node.codes(0), node.codes(1)] == [["sensors_failing"], []]
