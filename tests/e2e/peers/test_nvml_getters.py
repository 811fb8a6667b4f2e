"""Every getter of NVIDIA's bindings gives the same through the front as on the simulated driver."""

import json
import re
from pathlib import Path

from builds import needs_release_build
from harness import PEERS

pytestmark = needs_release_build

# Each of these values gets a number of its own, so that no two can be confused.
NUMBERED = """
accounting_buffer_size board_id capabilities_mask capture_frames_per_second capture_sessions cores
dram_corrected_aggregate_errors dram_corrected_volatile_errors dram_uncorrected_aggregate_errors
dram_uncorrected_volatile_errors ecc_corrected_aggregate_errors ecc_corrected_volatile_errors
ecc_uncorrected_aggregate_errors ecc_uncorrected_volatile_errors encoder_frames_per_second
encoder_sessions exhausted_remap_banks fabric_clique_id fabric_health_mask high_remap_banks host_id
instant_module_power_watts instant_power_watts link_bad_packets link_crc_data_errors
link_crc_flit_errors link_failed_recoveries link_integrity_errors link_receive_errors
link_recoveries link_recovery_errors link_replay_errors link_symbol_errors
low_remap_banks max_memory_margin_celsius max_memory_temperature_celsius
max_operating_margin_celsius max_operating_temperature_celsius max_target_temperature_celsius
memory_bus_bits memory_power_watts memory_temperature_celsius min_target_temperature_celsius
module_configured_power_limit_watts module_default_power_limit_watts module_id
module_max_power_limit_watts module_min_power_limit_watts module_power_limit_watts
module_power_watts partial_remap_banks pci_base_class pci_sub_class pci_subsystem_id
pcie_inbound_atomics_mask pcie_outbound_atomics_mask pcie_replay_rollovers pcie_replays
peer_type_code remapped_corrected_rows remapped_uncorrected_rows shutdown_temperature_celsius
slot_number slowdown_margin_celsius slowdown_temperature_celsius sram_corrected_aggregate_errors
sram_corrected_volatile_errors sram_l2_errors sram_microcontroller_errors sram_other_errors
sram_pcie_errors sram_sm_errors sram_uncorrected_aggregate_errors sram_uncorrected_volatile_errors
target_temperature_celsius temperature_margin_celsius throttled_hardware_thermal_seconds
throttled_power_brake_seconds throttled_power_seconds throttled_software_thermal_seconds
throttled_sync_boost_seconds throttled_thermal_seconds tray_index unused_remap_banks
"""
RATIOS = """
decoder_utilization dram_active encoder_utilization engine_active fan_speed fp16_active fp32_active
fp64_active integer_active jpeg_utilization optical_flow_utilization sm_active sm_occupancy
tensor_active
"""
VALUES = {key: number for number, key in enumerate(NUMBERED.split(), 11)}
VALUES |= {f"{key}_ratio": number / 100 for number, key in enumerate(RATIOS.split(), 11)}
VALUES |= {
    "active_links": 7,
    "link_ports": 12,
    "link_bit_error_ratio": 3e-9,
    "link_speed_bytes_per_second": 26562000000,
    "link_version_code": 6,
    "application_core_clock_hertz": "1001MHz",
    "application_memory_clock_hertz": "1002MHz",
    "default_application_core_clock_hertz": "1003MHz",
    "default_application_memory_clock_hertz": "1004MHz",
    "core_clock_hertz": "1005MHz",
    "memory_clock_hertz": "1006MHz",
    "video_clock_hertz": "1007MHz",
    "max_core_clock_hertz": "1008MHz",
    "max_memory_clock_hertz": "1009MHz",
    "max_video_clock_hertz": "1010MHz",
    "max_boost_clock_hertz": "1011MHz",
    "capture_latency_seconds": 0.001,
    "encoder_latency_seconds": 0.002,
    "log_flush_duration_seconds": 0.003,
    "log_flush_unix_seconds": 1720600224.927,
    "link_rx_bytes_per_second": "10MiB",
    "link_tx_bytes_per_second": "20MiB",
    "pcie_rx_bytes_per_second": "30MiB",
    "pcie_tx_bytes_per_second": "40MiB",
    "peak_power_multiplier_ratio": 0.6,
    "protected_memory_total_bytes": "3GiB",
    "protected_memory_used_bytes": "1GiB",
    "shutdown_margin_celsius": -8,
    "pcie_generation": 3,
    "pcie_max_generation": 4,
    "pcie_gpu_max_generation": 5,
    "pcie_lanes": 8,
    "pcie_max_lanes": 16,
    "power_limit_watts": 700,
    "performance_state": 2,
    "throttle_mask": 0x24,
    "fabric_state_code": 3,
    "fabric_error_code": 0,
    "fabric_health_code": 1,
    "addressing_mode_code": 2,
    "operation_mode_code": 1,
    "pending_operation_mode_code": 2,
    "virtualization_mode_code": 3,
    "recovery_action_code": 0,
}
# Of two flags that one call returns, one is on and the other is off.
ON = """
accounting_enabled auto_boost_enabled c2c_enabled display_attached dram_encryption_enabled
ecc_enabled gsp_enabled host_vgpu_mode_code inforom_corrupt power_smoothing_enabled
row_remap_pending sram_threshold_exceeded tpc_repair_pending
"""
OFF = """
auto_boost_enabled_by_default channel_repair_pending display_active gsp_enabled_by_default
memory_unrepairable pending_dram_encryption_enabled pending_ecc_enabled row_remap_failed
"""
EVERYTHING = {
    "driver_version": "610.57.04",
    "every_gpu": {
        "compute_capability": "9.0",
        "fans": 1,
        "values": VALUES | dict.fromkeys(ON.split(), 1) | dict.fromkeys(OFF.split(), 0),
        "texts": {
            "board_part_number": "692-2G520",
            "chassis_serial": "1234567890123",
            "chip_id": "0xf123456789abcdef",
            "fabric_cluster_uuid": "00112233-4455-6677-8899-aabbccddeeff",
            "fabric_guid": "0xfedcba9876543211",
            "inforom_ecc_version": "7.16",
            "inforom_oem_version": "2.1",
            "inforom_power_version": "1.3",
            "supported_clocks": "2619:1980-345/15 1593:1500-300/30",
        },
    },
    "gpus": [{"pcie_switch": 0}, {"pcie_switch": 0}, {"pcie_switch": 1}, {"numa_node": 1}],
}

# The calls for which the agent has no data, or that the simulated driver accepts too readily.
UNSUPPORTED = re.compile(
    r"InforomConfigurationChecksum|GridLicensable|ConfComputeState|GpuInstanceProfile|Capacity"
    r"|ApplicationsClock 3|PcieThroughput [23]|NvLinkRemote\w+ 7|CRC_DATA_ERROR_COUNT_L"
    r"|GpuInstanceById"
)
COUNTERS = re.compile("TotalEnergyConsumption|NVLINK_THROUGHPUT_DATA")
ABSENT = ("!FunctionNotFound", "!InvalidArgument")


def answers(node, scenario, *process_flags):
    """Gives what the first GPU and its first instance answer, on the driver and on the front."""
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
    node.sim("start", scenario)
    node.sim("set", "load=0.6")
    node.sim("remove-process")
    node.sim("add-process", "--gpu", "0", "--memory", "1234MiB", *process_flags)
    node.start_ready(scenario)
    node.await_rounds(2)
    command = ["--", PEERS / "bin/python", Path(__file__).with_name("call_pynvml_getters.py")]
    front = json.loads(node.run("compat", "--nvml", *command).stdout)
    assert "!FunctionNotFound" not in front["gpu"].values()
    return json.loads(node.sim("exec", *command)), front


def differences(driver, front):
    """Gives the front's answer to each call that the driver has, if the driver's is another."""

    def agree(call, theirs, ours):
        if theirs == ours or theirs in ABSENT:
            return True
        if COUNTERS.search(call):
            return ours <= theirs  # The front was asked first.
        if call.startswith("nvmlDeviceGetSamples"):
            return ours == [theirs[0], theirs[1][-1:]]
        if re.search("(coder|Jpg|Ofa)Utilization", call):
            return ours == [theirs[0], 0]
        return ours == "!NotSupported" and UNSUPPORTED.search(call)

    assert sum(not str(answer).startswith("!") for answer in driver.values()) > 10
    return {
        re.sub("^nvml(DeviceGet)?|^NVML_FI_DEV_", "", call): front[call]
        for call, theirs in driver.items()
        if not agree(call, theirs, front[call])
    }


def test_a_gpu_that_has_every_value_answers_as_on_the_driver(node):
    driver, front = (each["gpu"] for each in answers(node, node.scenario(json.dumps(EVERYTHING))))
    found = differences(driver, front)
    switches = {found.pop(f"NvLinkRemotePciInfo {link}")["busId"] for link in (0, 1)}
    assert switches == {"FFFFFFFF:FF:FF.0"}
    # Hopper's own totals are always 0, and the front has the sums of the ports.
    assert found == {"GpmMigSampleGet": "!InvalidArgument"} | {
        f"NVLINK_{kind.upper()}_ERROR_COUNT_TOTAL {scope}": VALUES[f"link_{kind}_errors"]
        for kind in ("crc_flit", "replay", "recovery")
        for scope in range(3)
    }
    check_functions_that_the_driver_lacks(front, [gpu["uuid"] for gpu in node.gpus()])
    check_fields_that_the_driver_lacks(front)


def check_functions_that_the_driver_lacks(front, uuids):
    (sample,) = front["nvmlDeviceGetProcessUtilization 0"]
    expected = {
        "BusType": 2,
        "Clock 2 0": 1006,
        "Clock 2 1": 1002,
        "Clock 2 2": 1004,
        "Clock 0 3": 1011,
        "CpuAffinityWithinScope 4 0": front["nvmlDeviceGetCpuAffinity 4"],
        "HandleBy": [uuids[-1]] * 3,
        "NvLinkErrorCounter 0 0": VALUES["link_replay_errors"],
        "NvLinkErrorCounter 0 1": VALUES["link_recovery_errors"],
        "NvLinkErrorCounter 0 2": VALUES["link_crc_flit_errors"],
        "NvLinkErrorCounter 1 0": 0,
        "NvLinkErrorCounter 17 0": "!NotSupported",
        "PcieLinkMaxSpeed": 4,
        "PcieSpeed": 8000,
        "PowerManagementMode": 1,
        "PowerState": 2,
        "ProcessesUtilizationInfo 0": [sample | {"jpgUtil": 0, "ofaUtil": 0}],
        "TopologyNearestGpus 10": uuids[1:2],
        "TopologyNearestGpus 40": uuids[1:3],
        "TopologyNearestGpus 50": uuids[1:],
    }
    assert {call: front["nvmlDeviceGet" + call] for call in expected} == expected
    assert front["nvmlDeviceOnSameBoard"] is False
    assert front["nvmlSystemGetTopologyGpuSet 0"] == uuids[:3]
    errors = front["nvmlDeviceGetDetailedEccErrors 1 0"]
    assert errors["deviceMemory"] == VALUES["dram_uncorrected_volatile_errors"]


def check_fields_that_the_driver_lacks(front):
    expected = {
        "ECC_CURRENT": 1,
        "ECC_PENDING": 0,
        "NVLINK_GET_VERSION": 6,
        "NVLINK_LINK_COUNT": 12,
        "NVLINK_SPEED_MBPS_L6": 26562,
        "NVLINK_SPEED_MBPS_L7": "!NotSupported",
        "NVSWITCH_CONNECTED_LINK_COUNT": 7,
        "PCIE_REPLAY_COUNTER": VALUES["pcie_replays"],
        "POWER_AVERAGE": front["nvmlDeviceGetPowerUsage"],
        "POWER_CURRENT_LIMIT": 700_000,
        "POWER_MIN_LIMIT": front["nvmlDeviceGetPowerManagementLimitConstraints"][0],
    }
    for policy in ("power", "thermal", "sync_boost"):
        expected[f"PERF_POLICY_{policy.upper()}"] = VALUES[f"throttled_{policy}_seconds"] * 10**9
    for bits, kind in (("SBE", "corrected"), ("DBE", "uncorrected")):
        for period in ("volatile", "aggregate"):
            for place, memory in (("TOTAL", "ecc"), ("DEV", "dram")):
                name = f"ECC_{bits}_{period[:3].upper()}_{place}"
                expected[name] = VALUES[f"{memory}_{kind}_{period}_errors"]
    assert {name: front[f"NVML_FI_DEV_{name} 0"] for name in expected} == expected


def test_an_old_gpu_with_a_direct_link_answers_as_on_the_driver(node):
    driver, front = (each["gpu"] for each in answers(node, "old-driver"))
    assert differences(driver, front) == {}
    pages = [page["address"] for page in driver["nvmlDeviceGetRetiredPages_v2 0"]]
    assert front["nvmlDeviceGetRetiredPages 0"] == pages != []
    (process,) = front["nvmlDeviceGetComputeRunningProcesses"]
    details = next(value for call, value in front.items() if "RunningProcessDetailList" in call)
    assert details == [process | {"usedGpuCcProtectedMemory": 0}]


def test_a_gpu_with_mig_and_its_instance_answer_as_on_the_driver(node):
    driver, front = answers(node, "h100-mig", "--mig-slot", "0")
    # The agent reads no traffic of instances or of hidden links, which is GPM's metrics from 20 on.
    for call in ("nvmlGpmSampleGet", "nvmlGpmMigSampleGet"):
        for each in (driver, front):
            each["gpu"][call] = {n: v for n, v in each["gpu"][call].items() if int(n) < 20}
    assert differences(driver["gpu"], front["gpu"]) == {
        "MaxMigDeviceCount": 4,
        "RemappedRows": [0, 0, 0, 0],  # The driver has them only as fields.
        "TopologyCommonAncestor": 0,  # The only GPU is compared with itself.
    }
    # An instance also answers what the driver leaves to its GPU.
    own = {call: answer for call, answer in driver["instance"].items() if answer != "!NotSupported"}
    assert differences(own, front["instance"]) == {}
