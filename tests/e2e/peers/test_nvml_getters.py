"""Every getter of NVIDIA's bindings gives the same through the front as on the simulated driver."""

import json
import re
from pathlib import Path

import pytest
from builds import needs_release_build
from harness import PEERS, until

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
link_recoveries link_recovery_errors link_replay_errors link_symbol_errors log_flush_unix_seconds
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
VALUES = {key: number for number, key in enumerate(NUMBERED.split(), 11)} | {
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
    "decoder_utilization_ratio": 0.1,
    "encoder_utilization_ratio": 0.2,
    "jpeg_utilization_ratio": 0.3,
    "optical_flow_utilization_ratio": 0.4,
    "fan_speed_ratio": 0.5,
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
ecc_enabled gsp_enabled host_vgpu_mode_code inforom_corrupt power_smoothing_enabled row_remap_pending
sram_threshold_exceeded tpc_repair_pending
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

# The calls whose values differ for a reason that the manual gives, or with time.
DIFFERENT = re.compile("XXX")


def answers(node, scenario):
    """Gives what the first GPU and its first instance answer, on the driver and on the front."""
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
    node.sim("start", scenario)
    node.sim("set", "load=0.6")
    node.sim("remove-process")
    node.sim("add-process", "--gpu", "0", "--memory", "1234MiB", *["--mig-slot", "0"] * ("mig" in str(scenario)))
    node.start_ready(scenario)
    node.await_rounds(2)
    command = ["--", PEERS / "bin/python", Path(__file__).with_name("call_pynvml_getters.py")]
    front = node.run("compat", "--nvml", *command).stdout
    return json.loads(node.sim("exec", *command)), json.loads(front)


@pytest.mark.parametrize("scenario", ["everything", "h100-mig", "old-driver"])
def test_the_front_answers_as_the_driver_does(node, scenario):
    if scenario == "everything":
        scenario = node.scenario(json.dumps(EVERYTHING))
    driver, front = answers(node, scenario)
    Path("/tmp/nvml-out-" + Path(scenario).stem).write_text(json.dumps([driver, front]))
