"""What the driver reports reaches the JSON in the right place and the right unit."""

import os

import pytest
from harness import GIB, MIB, until, value_for

# Each differs from every other, so that two swapped calls cannot cancel out.
VALUES = {
    "utilization_ratio": 0.37,
    "memory_busy_ratio": 0.11,
    "encoder_utilization_ratio": 0.05,
    "decoder_utilization_ratio": 0.06,
    "memory_used_bytes": 1000 * MIB,
    "memory_reserved_bytes": 479 * MIB,
    "memory_total_bytes": 81559 * MIB,
    "temperature_celsius": 59,
    "memory_temperature_celsius": 55,
    "slowdown_temperature_celsius": 89,
    "shutdown_temperature_celsius": 92,
    "power_watts": 629.451,
    "power_limit_watts": 700,
    "core_clock_hertz": 1755e6,
    "memory_clock_hertz": 2600e6,
    "video_clock_hertz": 1545e6,
    "max_core_clock_hertz": 1980e6,
    "max_memory_clock_hertz": 2619e6,
    "performance_state": 2,
    "throttled_power_seconds": 12.5,
    "throttled_thermal_seconds": 0.25,
    "fan_speed_ratio": 0.44,
    "ecc_enabled": 1,
    "ecc_corrected_volatile_errors": 21,
    "ecc_corrected_aggregate_errors": 22,
    "ecc_uncorrected_volatile_errors": 23,
    "ecc_uncorrected_aggregate_errors": 24,
    "retired_corrected_pages": 25,
    "retired_uncorrected_pages": 26,
    "page_retirement_pending": 1,
    "remapped_corrected_rows": 27,
    "remapped_uncorrected_rows": 28,
    "row_remap_pending": 1,
    "row_remap_failed": 0,
    "pcie_generation": 4,
    "pcie_max_generation": 5,
    "pcie_lanes": 8,
    "pcie_max_lanes": 16,
    "pcie_replays": 9,
    "pcie_tx_bytes_per_second": 300 * MIB,
    "pcie_rx_bytes_per_second": 400 * MIB,
    "active_links": 12,
    "link_speed_bytes_per_second": 26_562_000_000,
    "link_tx_bytes_per_second": 5 * GIB,
    "link_rx_bytes_per_second": 6 * GIB,
    "link_crc_flit_errors": 31,
    "link_crc_data_errors": 32,
    "link_replay_errors": 33,
    "link_recovery_errors": 34,
    "link_ports": 14,
    "link_receive_errors": 41,
    "link_bad_packets": 42,
    "link_symbol_errors": 43,
    "link_integrity_errors": 44,
    "link_recoveries": 45,
    "link_failed_recoveries": 46,
    "link_bit_error_ratio": 3e-9,
    "fabric_state_code": 3,
    "fabric_error_code": 23,
    "fabric_health_code": 2,
    "fabric_health_mask": 409,
    "sram_threshold_exceeded": 1,
    "memory_unrepairable": 1,
    "channel_repair_pending": 1,
    "tpc_repair_pending": 0,
    "exhausted_remap_banks": 2,
    "inforom_corrupt": 1,
    "pcie_slot_generation": 6,
    "pcie_slot_lanes": 32,
    "sram_corrected_volatile_errors": 51,
    "sram_corrected_aggregate_errors": 52,
    "sram_uncorrected_volatile_errors": 53,
    "sram_uncorrected_aggregate_errors": 54,
    "dram_corrected_volatile_errors": 55,
    "dram_corrected_aggregate_errors": 56,
    "dram_uncorrected_volatile_errors": 57,
    "dram_uncorrected_aggregate_errors": 58,
    "engine_active_ratio": 0.91,
    "sm_active_ratio": 0.82,
    "sm_occupancy_ratio": 0.33,
    "tensor_active_ratio": 0.54,
    "dram_active_ratio": 0.45,
    "fp64_active_ratio": 0.01,
    "fp32_active_ratio": 0.02,
    "fp16_active_ratio": 0.03,
    "integer_active_ratio": 0.04,
    "partitioning_enabled": 0,
    "recovery_action_code": 0,
    "persistence_enabled": 1,
    "vgpu_licensed": 1,
    "bar1_used_bytes": 3 * MIB,
    "bar1_total_bytes": 32 * GIB,
    "display_active": 1,
    "jpeg_utilization_ratio": 0.07,
    "optical_flow_utilization_ratio": 0.08,
    "encoder_sessions": 61,
    "encoder_frames_per_second": 62,
    "encoder_latency_seconds": 0.096754,
    "temperature_margin_celsius": -3,
    "instant_power_watts": 588.39,
    "memory_power_watts": 85.83,
    "module_power_watts": 801.5,
    "instant_module_power_watts": 802.5,
    "throttled_sync_boost_seconds": 0.125,
    "throttled_software_thermal_seconds": 1.5,
    "throttled_hardware_thermal_seconds": 2.5,
    "throttled_power_brake_seconds": 3.5,
    "pending_ecc_enabled": 0,
    "pending_partitioning_enabled": 1,
    "sram_parity_volatile_errors": 13,
    "sram_secded_volatile_errors": 40,
    "sram_parity_aggregate_errors": 15,
    "sram_secded_aggregate_errors": 39,
    "sram_l2_errors": 71,
    "sram_sm_errors": 72,
    "sram_pcie_errors": 73,
    "sram_microcontroller_errors": 74,
    "sram_other_errors": 75,
    "unused_remap_banks": 2000,
    "high_remap_banks": 76,
    "partial_remap_banks": 77,
    "low_remap_banks": 78,
    "pcie_replay_rollovers": 79,
}


def only_gpu(node, scenario):
    (gpu,) = node.json("--simulate", node.scenario(scenario))["gpus"]
    return gpu


def test_every_value_arrives_in_its_base_unit(node):
    gpu = only_gpu(
        node,
        f"""gpus:
        - {{name: Card, uuid: GPU-abc, pci_address: "0001:1A:00.0", pci_id: "10de:20b2", minor: 5,
            numa_node: 1, fans: 3, values: {VALUES | {"throttle_mask": 0x44, "load": 0.5}}}}""",
    )
    metrics = gpu["metrics"]
    assert {key: metrics[key] for key in VALUES} == pytest.approx(VALUES, rel=1e-6)
    assert metrics["memory_free_bytes"] == (81559 - 479 - 1000) * MIB
    assert {key for key in metrics if key.startswith("throttle_") and metrics[key]} == {
        "throttle_power_cap_active",
        "throttle_hardware_thermal_active",
    }
    limits = [metrics[f"{key}_power_limit_watts"] for key in ("min", "default", "max")]
    assert 0 < limits[0] < limits[1] == limits[2] == metrics["power_limit_watts"]
    catalogue = node.json("explain")["metrics"]
    assert gpu["missing"].keys() == {m["key"] for m in catalogue if not m["sources"]["nvidia"]}
    identity = [gpu[key] for key in ("name", "uuid", "pci_address", "pci_id", "minor", "numa_node")]
    assert identity == ["Card", "GPU-abc", "0001:1a:00.0", "10de:20b2", 5, 1]


def test_a_value_that_cannot_be_read_is_absent_with_its_reason(node):
    gpu = only_gpu(
        node,
        """gpus:
        - values: {power_watts: error, temperature_celsius: not_permitted,
                   memory_temperature_celsius: 255, utilization_ratio: 50}""",
    )
    missing = gpu["missing"]
    assert missing["power_watts"] == missing["memory_temperature_celsius"] == "error"
    assert missing["utilization_ratio"] == "error"
    assert missing["temperature_celsius"] == "not_permitted"
    assert missing["fan_speed_ratio"] == "not_supported"
    assert not gpu["metrics"].keys() & missing.keys()
    assert gpu["health"] == "ok"


def test_an_old_driver_is_read_through_its_old_functions(node):
    first, second = node.json("--simulate", "old-driver")["gpus"]
    assert first["metrics"]["memory_used_bytes"] == 11 * GIB
    assert first["missing"]["memory_reserved_bytes"] == "not_supported"
    assert first["missing"]["sm_active_ratio"] == "not_supported"
    assert [p["memory_used_bytes"] for p in first["processes"]] == [11 * GIB]
    assert first["metrics"]["link_tx_bytes_per_second"] > 9 * GIB
    assert first["metrics"]["pcie_rx_bytes_per_second"] > GIB
    assert second["metrics"]["temperature_celsius"] == 33
    assert second["metrics"]["throttle_idle_active"] == 1
    assert not any(name.endswith(("MemoryInfo_v2", "Processes_v2")) for name in node.calls())


def test_unified_memory_has_no_figures_of_its_own_but_its_processes_do(node):
    (gpu,) = node.json("--simulate", "unified")["gpus"]
    assert gpu["missing"]["memory_used_bytes"] == "not_supported"
    assert gpu["missing"]["pcie_generation"] == "not_supported"
    assert [p["memory_used_bytes"] for p in gpu["processes"]] == [42 * GIB]
    assert "nvmlDeviceGetPcieThroughput" not in node.calls()


def test_a_gb10_whose_driver_reports_the_hosts_memory_is_not_believed(node):
    gpu = only_gpu(node, "gpus: [{name: NVIDIA GB10, values: {pcie_lanes: 1}}]")
    assert gpu["missing"]["memory_total_bytes"] == gpu["missing"]["pcie_lanes"] == "not_supported"


def test_traffic_is_still_read_when_gpm_fails(node):
    gpu = only_gpu(
        node,
        """gpus:
        - {fault: error, faulty_call: nvmlGpmSampleGet,
           values: {sm_active_ratio: 0.5, pcie_tx_bytes_per_second: 2MiB}}""",
    )
    assert gpu["missing"]["sm_active_ratio"] == "error"
    assert gpu["metrics"]["pcie_tx_bytes_per_second"] == 2 * MIB


def test_driver_545_mistypes_the_memory_temperature(node):
    scenario = "driver_version: 545.23.08\ngpus: [{values: {memory_temperature_celsius: 48}}]"
    assert only_gpu(node, scenario)["metrics"]["memory_temperature_celsius"] == 48


def test_driver_535_54_writes_oversized_process_entries(node):
    scenario = (
        "driver_version: 535.54.03\ngpus: [{processes: [{pid: 7, name: a}, {pid: 8, name: b}]}]"
    )
    assert [p["pid"] for p in only_gpu(node, scenario)["processes"]] == [7, 8]


def test_the_three_process_lists_are_merged_by_pid(node):
    gpu = only_gpu(
        node,
        """gpus:
        - values: {load: 0.9}
          processes:
            - {name: both, memory: 2GiB, contexts: [compute, graphics]}
            - {name: client, memory: 1GiB, contexts: mps}
            - {name: opaque, memory: not_available, contexts: graphics}""",
    )
    assert [(p["name"], p["contexts"], p["memory_used_bytes"]) for p in gpu["processes"]] == [
        ("both", ["compute", "graphics"], 2 * GIB),
        ("client", ["mps"], GIB),
        ("opaque", ["graphics"], None),
    ]
    assert {p["utilization_ratio"] for p in gpu["processes"]} == {0.3}


def test_a_long_process_list_is_whole(node):
    processes = ", ".join(["{memory: 1MiB}"] * 200)
    assert len(only_gpu(node, f"gpus: [{{processes: [{processes}]}}]")["processes"]) == 200


def test_a_real_process_gets_its_name_and_one_out_of_sight_gets_none(node):
    sleeper = node.spawn(["sleep", "300"])
    node.start(node.scenario("gpus: [{}]"))
    node.sim("add-process", "--pid", str(sleeper.pid))
    node.sim("add-process", "--pid", "4999999")
    seen, unseen = node.gpu_when(0, lambda gpu: len(gpu["processes"]) == 2)["processes"]
    assert (seen["name"], seen["uid"]) == ("sleep", os.getuid())
    assert (unseen["name"], unseen["user"]) == (None, None)


def test_mig_instances_have_their_own_identity_memory_and_processes(node):
    gpu = node.json("--simulate", "a100-mig")["gpus"][0]
    big, _, after_hole = gpu["partitions"]
    assert (big["profile"], big["gpu_instance"], big["allocation"]) == ("3g.40gb", 2, "shared")
    assert big["metrics"]["memory_used_bytes"] == 31 * GIB
    assert big["missing"]["sm_active_ratio"] == "not_supported"
    assert (after_hole["gpu_instance"], after_hole["allocation"]) == (9, "unallocated")
    assert len({p["uuid"] for p in gpu["partitions"] if p["uuid"].startswith("MIG-")}) == 3
    assert gpu["processes"][0]["partition_uuid"] == big["uuid"]
    assert gpu["missing"]["utilization_ratio"] == "not_supported"
    assert gpu["metrics"]["remapped_corrected_rows"] == 0


def test_the_first_mig_drivers_profiles_are_worked_out(node):
    scenario = (
        "driver_version: 450.80.02\ngpus: [{mig: [{profile: 2g.10gb}, {profile: 1c.3g.20gb}]}]"
    )
    profiles = [p["profile"] for p in only_gpu(node, scenario)["partitions"]]
    assert profiles == ["2g.10gb", "1c.3g.20gb"]


def test_mig_instances_have_their_own_activity_and_may_come_and_go(node):
    node.start("h100-mig")
    node.sim("set", "sm_active_ratio=0.5")
    gpu = node.gpu_when(0, lambda g: g["partitions"][0]["metrics"].get("sm_active_ratio") == 0.5)
    assert gpu["partitions"][1]["metrics"]["sm_active_ratio"] == 0
    name, uuid = "gpuward_partition_sm_active_ratio", gpu["partitions"][0]["uuid"]
    assert value_for(node.metrics(), name, partition_uuid=uuid) == 0.5

    node.sim("remove-mig", "0")
    made = node.sim("add-mig", "2g.20gb", "--gpu-instance", "2")
    gpu = node.gpu_when(0, lambda g: g["partitions"][0]["uuid"] == made)
    assert gpu["partitions"][0]["profile"] == "2g.20gb"
    assert uuid not in {p["partition_uuid"] for p in gpu["processes"]}


def test_allocation_follows_the_compute_mode_and_the_use(node):
    gpus = node.json(
        "--simulate",
        node.scenario("""gpus:
        - {}
        - {processes: [{}]}
        - {processes: [{}], values: {compute_mode: exclusive_process}}
        - {values: {compute_mode: prohibited}}
        - {values: {compute_mode: 9}}
        - {values: {compute_mode: error}}
        - {values: {compute_mode: not_supported}}"""),
    )["gpus"]
    assert [(gpu["compute_mode"], gpu["allocation"]) for gpu in gpus] == [
        ("default", "unallocated"),
        ("default", "shared"),
        ("exclusive_process", "exclusive"),
        ("prohibited", "unavailable"),
        ("unknown", "unavailable"),
        ("unknown", "unavailable"),
        (None, "unallocated"),
    ]


def test_slow_calls_get_a_slow_pace(node):
    node.start("geforce", interval="100ms")
    node.await_rounds(30)
    calls = node.calls()
    rounds = calls["nvmlDeviceGetPowerUsage"]
    assert calls["nvmlDeviceGetGraphicsRunningProcesses_v2"] * 3 < rounds
    assert calls["nvmlDeviceGetPcieThroughput"] * 3 < rounds * 2
    assert calls["nvmlDeviceGetVbiosVersion"] * 10 < rounds


def test_the_last_xid_outlasts_the_probe_that_saw_it(node):
    node.start(node.scenario("gpus: [{count: 2}]"))
    node.sim("xid", "31", "--gpu", "1")
    node.gpu_when(1, lambda gpu: gpu["metrics"]["last_xid_code"] == 31)
    node.reload("")
    until(lambda: node.calls().get("nvmlShutdown"))
    node.await_rounds(2)
    assert [gpu["metrics"]["last_xid_code"] for gpu in node.gpus()] == [0, 31]


def test_what_the_driver_says_of_a_gpu_changes_its_health(node):
    node.start(node.scenario("gpus: [{count: 2}, {values: {row_remap_failed: 1}}]"))
    node.sim("fault", "needs-reset", "--gpu", "1")
    gpus = node.gpus_when_health_is("ok", "failed", "failed")
    assert [gpu["reasons"][0]["code"] for gpu in gpus[1:]] == ["reset_required", "row_remap_failed"]
    node.sim("clear")
    node.gpus_when_health_is("ok", "ok", "failed")


def test_topology_has_pcie_paths_links_and_numa(node):
    node.start("h100")
    first = until(
        lambda: (g := node.api("/v1/topology")["gpus"][0])["peers"][0]["pcie"] != "unknown" and g
    )
    assert (first["numa_node"], first["cpus"]) == (0, "0-47")
    assert [peer["pcie"] for peer in first["peers"][:4]] == [
        "one_switch",
        "numa_node",
        "numa_node",
        "across_numa_nodes",
    ]
    assert {(peer["links"], peer["through_switch"]) for peer in first["peers"]} == {(18, True)}
    node.sim("set", "active_links=17", "--gpu", "1")
    until(lambda: node.api("/v1/topology")["gpus"][0]["peers"][0]["links"] == 17)


def test_a_gpu_that_shows_no_nvlink_has_no_link_traffic_though_gpm_says_zero(node):
    values = "sm_active_ratio: 0.5, link_tx_bytes_per_second: 0, link_rx_bytes_per_second: 0"
    gpu = only_gpu(node, f"gpus: [{{values: {{{values}}}}}]")
    assert gpu["metrics"]["sm_active_ratio"] == 0.5
    assert gpu["missing"]["link_tx_bytes_per_second"] == "not_supported"
