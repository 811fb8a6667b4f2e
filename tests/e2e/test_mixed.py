"""Nodes with several vendors' GPUs: numbering, filters, faults, and cards that come and go."""

import shutil

import pytest
from builds import under_tsan
from harness import children_of, until
from trees import fill

pytestmark = under_tsan

SIX_OK = ("ok",) * 6


def places(gpus):
    return [(gpu["index"], gpu["vendor"], gpu["pci_address"][5:7]) for gpu in gpus]


def test_nvidia_comes_first_then_amd_then_intel_each_in_pci_order(node):
    scenario = node.scenario("""
gpus:
  - {kernel_driver: xe, pci_address: "0000:30:00.0"}
  - {kernel_driver: amdgpu, pci_address: "0000:50:00.0"}
  - {kernel_driver: i915, pci_address: "0000:20:00.0", numa_node: 1}
  - {kernel_driver: amdgpu, pci_address: "0000:40:00.0"}
  - {pci_address: "0000:90:00.0"}
""")
    node.start(scenario)
    assert places(node.gpus()) == [
        (0, "nvidia", "90"),
        (1, "amd", "40"),
        (2, "amd", "50"),
        (3, "intel", "20"),
        (4, "intel", "30"),
    ]
    assert [gpu["index"] for gpu in node.json("list", "--gpu", "amd:1,intel:*")["gpus"]] == [
        2,
        3,
        4,
    ]
    distances = [peer["pcie"] for peer in node.api("/v1/topology")["gpus"][0]["peers"]]
    assert distances == ["numa_node", "numa_node", "across_numa_nodes", "numa_node"]


def test_all_vendors_report_under_the_same_keys(node):
    node.start("mixed")
    keys = [
        "utilization_ratio",
        "memory_used_bytes",
        "power_watts",
        "core_clock_hertz",
        "pcie_lanes",
    ]
    until(lambda: all(len(node.metrics().get(f"gpuward_{key}", [])) == 6 for key in keys))
    assert [(d["vendor"], d["state"]) for d in node.api()["drivers"]] == [
        ("nvidia", "ok"),
        ("amd", "ok"),
        ("intel", "ok"),
    ]


def test_a_vendor_that_has_no_card_has_no_probe_and_is_not_missed(node):
    agent = node.start("arc-xe")
    assert [driver["vendor"] for driver in node.api()["drivers"]] == ["intel"]
    until(lambda: len(children_of(agent.pid)) == 1)
    assert node.json("doctor")["ok"]


@pytest.mark.parametrize(
    ("gpus", "fault", "health"),
    [
        ("0-1", "hang", "unresponsive"),
        ("2-3", "hang", "unresponsive"),
        ("4-5", "hang", "unresponsive"),
        ("3", "crash", "failed"),
        ("3", "error", "failed"),
    ],
)
def test_a_fault_of_one_vendors_leaves_the_others_reporting(node, gpus, fault, health):
    node.start("mixed")
    node.sim("fault", fault, "--gpu", gpus)
    sick = range(int(gpus[0]), int(gpus[-1]) + 1)
    node.gpus_when_health_is(*(health if index in sick else "ok" for index in range(6)))
    for index in {0, 2, 5} - set(sick):
        node.await_rounds(3, index)
    node.sim("clear")
    node.gpus_when_health_is(*SIX_OK)


def test_an_nvml_that_never_opens_leaves_the_others_reporting(node):
    node.start(node.scenario("{driver: hang, gpus: [{}, {kernel_driver: xe}]}"))
    assert places(node.gpus()) == [(0, "intel", "13")]
    node.await_rounds(3)
    node.sim("driver", "ok")
    until(lambda: places(node.gpus()) == [(0, "nvidia", "10"), (1, "intel", "13")])


def test_cards_appear_and_vanish_while_the_agent_runs(node, machine):
    node.start(None)
    assert node.gpus() == []
    machine.add_card(1, "amdgpu", {"gpu_busy_percent": 11})
    until(lambda: places(node.gpus()) == [(0, "amd", "04")])
    machine.add_card(0, "amdgpu", {"gpu_busy_percent": 22})
    until(lambda: [g["metrics"].get("utilization_ratio") for g in node.gpus()] == [0.22, 0.11])

    machine.remove_card(0)
    until(lambda: places(node.gpus()) == [(0, "amd", "04"), (None, "amd", "03")])
    _, gone = node.gpus_when_health_is("ok", "lost")
    assert (gone["metrics"], gone["compute_mode"]) == ({}, None)
    # It comes back under another card number.
    machine.add_card(5, "amdgpu", {"gpu_busy_percent": 33}, "0000:03:00.0")
    back, _ = node.gpus_when_health_is("ok", "ok")
    assert (back["uuid"], back["minor"]) == (gone["uuid"], 5)


def test_an_excluded_card_is_not_read_and_the_others_keep_their_indices(node):
    node.config.write_text("devices: {exclude: [3, 'intel:0']}")
    node.start("mixed", "--level-zero-library=off")
    assert [gpu["index"] for gpu in node.gpus()] == [0, 1, 2, 5]
    before = [node.simulated(position)["calls"] for position in (3, 4)]
    node.await_rounds(5, 2)
    assert [node.simulated(position)["calls"] for position in (3, 4)] == before
    assert max(before) <= 1


LATE = """
driver: not-loaded
gpus: [{}, {kernel_driver: amdgpu, count: 2}, {kernel_driver: xe}]
"""


def test_an_index_withholds_what_it_may_mean_until_a_late_driver_has_counted(node):
    node.config.write_text("devices: {exclude: [1]}")
    node.start(node.scenario(LATE))
    assert places(node.gpus()) == [(2, "intel", "19")]
    assert "index 1 is not known until the nvidia driver" in node.run("list").stderr
    node.sim("driver", "ok")
    until(
        lambda: places(node.gpus()) == [(0, "nvidia", "10"), (2, "amd", "16"), (3, "intel", "19")]
    )

    # Now that it is pinned, the driver's absence moves it nowhere.
    node.stop()
    node.start(node.scenario(LATE))
    assert places(node.gpus()) == [(1, "amd", "16"), (2, "intel", "19"), (None, "nvidia", "10")]


def test_other_cards_are_passed_over_and_doctor_says_why(node, machine):
    machine.add_card(0, "ast", pci_id="1A03:2000")
    machine.add_card(1, "xe")
    machine.add_card(2, "vfio-pci", pci_id="8086:56C0")
    (machine.classes / "card1-DP-1").mkdir()
    assert places(node.json("list")["gpus"]) == [(0, "intel", "04")]
    checks = {check["code"]: check["message"] for check in node.json("doctor")["checks"]}
    assert "0000:03:00.0 (ast)" in checks["display_only"]
    assert "0000:05:00.0" in checks["passed_through"]


def test_a_simulations_tree_is_labelled_however_it_is_read(node):
    node.sim("start", "radeon")
    listed = node.json("list", "--sysroot", node.runtime / "sim/root")
    assert (listed["simulated"], listed["gpus"][0]["metrics"]["power_limit_watts"]) == (True, 236)


def test_an_index_is_not_pinned_while_an_earlier_vendors_card_awaits_its_driver(node, machine):
    node.config.write_text("devices: {exclude: [0]}")
    machine.add_card(0, "i915")
    unbound = machine.root / "sys/bus/pci/devices/0000:04:00.0"
    fill(unbound, {"vendor": "0x1002", "class": "0x030000"})
    node.start(None)
    assert "until the amd driver has counted" in node.run("list").stderr
    shutil.rmtree(unbound)
    machine.add_card(1, "amdgpu")
    until(lambda: places(node.gpus()) == [(1, "intel", "03")])


def test_a_card_that_comes_as_an_excluded_one_goes_is_noticed(node, machine):
    node.config.write_text("devices: {exclude: ['0000:03:00.0']}")
    machine.add_card(0, "amdgpu")
    node.start(None)
    machine.remove_card(0)
    machine.add_card(1, "amdgpu")
    until(lambda: places(node.gpus()) == [(0, "amd", "04")])
