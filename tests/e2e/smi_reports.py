"""Reads `nvidia-smi -q` and its XML, and makes the snapshot of a GPU that has a report's values."""

import re
from itertools import groupby

from harness import MIB, ROOT
from snapshots import KEYS, attributes, publish, readings

DETAILS = (ROOT / "src/model/nvidia_details.h").read_text()
PROPERTIES = re.findall(r'"(\w+)"', re.search(r"EnumNamesOf\(Property\).*?;", DETAILS, re.S)[0])

# gpuward's key, and how the value's path ends in the text, in the XML and in --query-gpu.
NAMES = """
name | Product Name | product_name |
brand | Product Brand | product_brand |
architecture_code | Product Architecture | product_architecture |
display_attached | Display Attached | display_attached display_mode |
display_active | Display Active | display_active |
persistence_enabled | Persistence Mode | persistence_mode |
addressing_mode_code | Addressing Mode | addressing_mode |
partitioning_enabled | MIG Mode/Current | current_mig |
pending_partitioning_enabled | MIG Mode/Pending | pending_mig |
accounting_enabled | Accounting Mode | accounting_mode |
accounting_buffer_size | Accounting Mode Buffer Size | accounting_mode_buffer_size |
serial | Serial Number | serial |
uuid | GPU UUID | uuid |
chip_id | GPU PDI | pdi |
minor | Minor Number | minor_number |
vbios_version | VBIOS Version | vbios_version |
on_multi_gpu_board | MultiGPU Board | multigpu_board |
board_id | Board ID | board_id |
board_part_number | Board Part Number | board_part_number |
slot_number | | | platform.slot_number
tray_index | | | platform.tray_index
host_id | | | platform.host_id
peer_type_code | | | platform.peer_type
fabric_guid | | | platform.gpu_fabric_guid
module_id | Module Id | module_id gpu_module_id |
inforom_firmware_version | Image Version | img_version |
inforom_oem_version | OEM Object | oem_object |
inforom_ecc_version | ECC Object | ecc_object |
inforom_corrupt | | | inforom.checksum_validation
c2c_enabled | GPU C2C Mode | c2c_mode |
virtualization_mode_code | Virtualization Mode | virtualization_mode |
recovery_action_code | GPU Recovery Action | gpu_recovery_action reset_required |
gsp_version | GSP Firmware Version | gsp_firmware_version |
gsp_enabled | | | gsp.mode.current
gsp_enabled_by_default | | | gsp.mode.default
pci_base_class | Base Classcode | pci_base_class |
pci_sub_class | Sub Classcode | pci_sub_class |
pci_id | Device Id | pci_device_id |
pci_address | Bus Id | pci_bus_id |
pci_subsystem_id | Sub System Id | pci_sub_system_id |
pcie_max_generation | PCIe Generation/Max | max_link_gen |
pcie_generation | PCIe Generation/Current | current_link_gen |
pcie_gpu_max_generation | Device Max | max_device_link_gen |
pcie_slot_generation | Host Max | max_host_link_gen |
pcie_max_lanes | Link Width/Max | max_link_width |
pcie_lanes | Link Width/Current | current_link_width |
pcie_replays | Replays Since Reset | replay_counter |
pcie_replay_rollovers | Replay Number Rollovers | replay_rollover_counter |
pcie_tx_bytes_per_second | Tx Throughput | tx_util |
pcie_rx_bytes_per_second | Rx Throughput | rx_util |
pcie_outbound_atomics_mask | Atomic Caps Outbound | atomic_caps_outbound |
fan_speed_ratio | Fan Speed | fan_speed |
performance_state | Performance State | performance_state |
supported_throttle_mask | | | clocks_event_reasons.supported
throttle_idle_active | Reasons/Idle | clocks_event_reason_gpu_idle |
throttle_clock_setting_active | Applications Clocks Setting | *_applications_clocks_setting |
throttle_power_cap_active | SW Power Cap | clocks_event_reason_sw_power_cap |
throttle_hardware_slowdown_active | HW Slowdown | *_hw_slowdown |
throttle_hardware_thermal_active | HW Slowdown/HW Thermal Slowdown | *_hw_thermal_slowdown |
throttle_power_brake_active | HW Power Brake Slowdown | *_hw_power_brake_slowdown |
throttle_sync_boost_active | Reasons/Sync Boost | clocks_event_reason_sync_boost |
throttle_thermal_active | Reasons/SW Thermal Slowdown | *_sw_thermal_slowdown |
throttle_display_clock_active | Display Clock Setting | *_display_clocks_setting |
throttled_power_seconds | SW Power Capping | *_counters_sw_power_cap |
throttled_sync_boost_seconds | Counters/Sync Boost | *_counters_sync_boost |
throttled_software_thermal_seconds | Counters/SW Thermal Slowdown | *_sw_therm_slowdown |
throttled_hardware_thermal_seconds | Counters/HW Thermal Slowdown | *_hw_therm_slowdown |
throttled_power_brake_seconds | HW Power Braking | *_hw_power_brake |
memory_total_bytes | FB Memory Usage/Total | fb_memory_usage/total |
memory_reserved_bytes | FB Memory Usage/Reserved | fb_memory_usage/reserved |
memory_used_bytes | FB Memory Usage/Used | fb_memory_usage/used |
memory_free_bytes | FB Memory Usage/Free | fb_memory_usage/free |
bar1_total_bytes | BAR1 Memory*/Total | bar1_memory_usage/total |
bar1_used_bytes | BAR1 Memory*/Used | bar1_memory_usage/used |
protected_memory_total_bytes | Protected Memory Usage/Total | cc_protected_memory_usage/total |
protected_memory_used_bytes | Protected Memory Usage/Used | cc_protected_memory_usage/used |
utilization_ratio | Utilization/GPU | gpu_util |
memory_busy_ratio | Utilization/Memory | memory_util |
encoder_utilization_ratio | Encoder | encoder_util |
decoder_utilization_ratio | Decoder | decoder_util |
jpeg_utilization_ratio | JPEG | jpeg_util |
optical_flow_utilization_ratio | OFA | ofa_util |
encoder_sessions | Encoder Stats/Active Sessions | encoder_stats/session_count | *.sessionCount
encoder_frames_per_second | Encoder Stats/Average FPS | encoder_stats/average_fps | *.averageFps
encoder_latency_seconds | Encoder Stats/*Latency | encoder_stats/*_latency | *.averageLatency
capture_sessions | FBC Stats/Active Sessions | fbc_stats/session_count |
capture_frames_per_second | FBC Stats/Average FPS | fbc_stats/average_fps |
capture_latency_seconds | FBC Stats/Average Latency | fbc_stats/average_latency |
ecc_enabled | ECC Mode/Current | current_ecc |
pending_ecc_enabled | ECC Mode/Pending | pending_ecc |
sram_corrected_volatile_errors | Volatile/SRAM Correctable | volatile/sram_correctable |
sram_corrected_aggregate_errors | Aggregate/SRAM Correctable | aggregate/sram_correctable |
sram_uncorrected_volatile_errors | | volatile/sram_uncorrectable |
sram_uncorrected_aggregate_errors | | aggregate/sram_uncorrectable |
dram_corrected_volatile_errors | Volatile/DRAM Correctable | volatile/dram_correctable |
dram_corrected_aggregate_errors | Aggregate/DRAM Correctable | aggregate/dram_correctable |
dram_uncorrected_volatile_errors | Volatile/DRAM Uncorrectable | volatile/dram_uncorrectable |
dram_uncorrected_aggregate_errors | Aggregate/DRAM Uncorrectable | aggregate/dram_uncorrectable |
sram_parity_volatile_errors | | | *.volatile.sram.parity
sram_parity_aggregate_errors | | | *.aggregate.sram.parity
sram_secded_volatile_errors | | | *.volatile.sram.secded
sram_secded_aggregate_errors | | | *.aggregate.sram.secded
sram_threshold_exceeded | | | *.sram.thresholdExceeded
sram_l2_errors | | | *.sram.l2
sram_sm_errors | | | *.sram.sm
sram_microcontroller_errors | | | *.sram.mcu
sram_pcie_errors | | | *.sram.pcie
sram_other_errors | | | *.sram.other
channel_repair_pending | Channel Repair Pending | channel_repair_pending |
tpc_repair_pending | TPC Repair Pending | tpc_repair_pending |
memory_unrepairable | Unrepairable Memory | unrepairable_memory |
remapped_corrected_rows | Correctable Error | remapped_row_corr |
remapped_uncorrected_rows | Uncorrectable Error | remapped_row_unc |
row_remap_pending | Remapped Rows/Pending | remapped_row_pending |
row_remap_failed | Remapping Failure Occurred | remapped_row_failure |
unused_remap_banks | | row_remapper_histogram_max | *.histogram.max
high_remap_banks | | row_remapper_histogram_high | *.histogram.high
partial_remap_banks | | row_remapper_histogram_partial | *.histogram.partial
low_remap_banks | | row_remapper_histogram_low | *.histogram.low
exhausted_remap_banks | | row_remapper_histogram_none | *.histogram.none
temperature_celsius | GPU Current Temp | gpu_temp |
temperature_margin_celsius | GPU T.Limit Temp | gpu_temp_tlimit | temperature.gpu.tlimit
shutdown_temperature_celsius | GPU Shutdown Temp | gpu_temp_max_threshold |
slowdown_temperature_celsius | GPU Slowdown Temp | gpu_temp_slow_threshold |
max_operating_temperature_celsius | GPU Max Operating Temp | gpu_temp_max_gpu_threshold |
shutdown_margin_celsius | GPU Shutdown T.Limit Temp | gpu_temp_max_tlimit_threshold |
slowdown_margin_celsius | GPU Slowdown T.Limit Temp | gpu_temp_slow_tlimit_threshold |
max_operating_margin_celsius | GPU Max Operating T.Limit Temp | *_max_gpu_tlimit_threshold |
target_temperature_celsius | GPU Target Temperature* | gpu_target_temperature |
memory_temperature_celsius | Memory Current Temp | memory_temp |
max_memory_temperature_celsius | Memory Max Operating Temp | gpu_temp_max_mem_threshold |
max_memory_margin_celsius | Memory Max Operating T.Limit Temp | *_max_mem_tlimit_threshold |
min_target_temperature_celsius | | gpu_target_temp_min |
max_target_temperature_celsius | | gpu_target_temp_max |
power_watts | GPU Power Readings/Average* | gpu_power_readings/average* gpu_power*/power_draw |
instant_power_watts | GPU Power Readings/Instantaneous* | gpu_power_readings/instant* |
power_limit_watts | Current Power Limit | current_power_limit |
configured_power_limit_watts | Requested Power Limit | requested_power_limit |
default_power_limit_watts | Default Power Limit | default_power_limit |
min_power_limit_watts | Min Power Limit | min_power_limit |
max_power_limit_watts | Max Power Limit | max_power_limit |
memory_power_watts | GPU Memory Power Readings/Average* | gpu_memory_power_readings/average* |
peak_power_multiplier_ratio | EDPp Multiplier | edpp_multiplier |
core_clock_hertz | /Clocks/SM | clocks/sm_clock |
memory_clock_hertz | /Clocks/Memory | clocks/mem_clock |
video_clock_hertz | /Clocks/Video | clocks/video_clock |
application_core_clock_hertz | | applications_clocks/graphics_clock |
application_memory_clock_hertz | | applications_clocks/mem_clock |
default_application_core_clock_hertz | | default_applications_clocks/graphics_clock |
default_application_memory_clock_hertz | | default_applications_clocks/mem_clock |
max_core_clock_hertz | Max Clocks/SM | max_clocks/sm_clock |
max_memory_clock_hertz | Max Clocks/Memory | max_clocks/mem_clock |
max_video_clock_hertz | Max Clocks/Video | max_clocks/video_clock |
max_boost_clock_hertz | Boost Clocks/Graphics | max_customer_boost_clocks/graphics_clock |
fabric_state_code | Fabric/State | fabric/state |
fabric_error_code | Fabric/Status | fabric/status |
fabric_clique_id | CliqueId | cliqueId |
fabric_cluster_uuid | ClusterUUID | clusterUuid |
capabilities_mask | EGM | egm |
gpu_instance | GPU ?nstance ID | gpu_instance_id |
compute_instance | Compute ?nstance ID | compute_instance_id |
multiprocessors | Multiprocessor count | multiprocessor_count |
copy_engines | Copy Engine count | copy_engine_count |
encoders | Encoder count | encoder_count |
decoders | Decoder count | decoder_count |
optical_flow_engines | OFA count | ofa_count |
jpeg_engines | JPG count | jpg_count |
pid | Process ID | pid |
contexts | Process ID/Type | type |
command | Process ID/Name | process_name |
process_memory_bytes | Used GPU Memory | used_memory |
"""
TEXT, XML, QUERY = 1, 2, 3


def patterns_of(column):
    for row in NAMES.strip().splitlines():
        cells = [cell.strip() for cell in row.split("|")]
        for name in cells[column].split() if column == XML else filter(None, [cells[column]]):
            pattern = re.escape(name).replace(r"\*", "[^/]*").replace(r"\?", ".")
            yield re.compile(rf"{'' if name[0] == '/' else '(^|[/ ])'}{pattern}$"), cells[0]


PATTERNS = {column: list(patterns_of(column)) for column in (TEXT, XML, QUERY)}
CODES = {
    **dict.fromkeys(["Disabled", "disabled", "Not Active", "No", "None", "Success", "valid"], 0),
    **dict.fromkeys(["Enabled", "Active", "Yes", "HMM", "Pass-Through"], 1),
    **{"Direct Connected": 0, "Completed": 3},
    **{"Turing": 6, "Ampere": 7, "Ada Lovelace": 8, "Hopper": 9},
    "FETCHADD_32 FETCHADD_64 SWAP_32 SWAP_64 CAS_32 CAS_64": 0x3F,
}
UNITS = {"%": 0.01, "MiB": MIB, "KB/s": 1024, "MHz": 1e6, "us": 1e-6}


def number(key, text):
    if text in CODES:
        return CODES[text]
    if text.startswith("0x") or key.startswith("pci_"):
        return int(text, 16)
    digits, unit = re.fullmatch(r"P?(-?[\d.]+) ?(.*)", text).groups()
    return float(digits) * (1e-6 if "latency" in key else UNITS.get(unit, 1))


def keyed(pairs, column):
    """From (path, text) to {gpuward's key: a number or a text}, without the missing values."""
    values = {}
    for path, text in pairs:
        key = next((key for pattern, key in PATTERNS[column] if pattern.search(path)), None)
        if key and text and not re.search("N/A|deprecated", text):
            values[key] = number(key, text) if key in KEYS + PROPERTIES else text
    return values


def lines_of(report):
    """Gives the path and the value of each line. A heading's value is empty."""
    above = []
    for line in report.splitlines():
        indent, label, text = re.fullmatch(r"( *)(.*?)(?: +: (.*?))? *", line).groups()
        above[len(indent) // 4 :] = [label]
        yield "/".join(above), text or ""


def elements_of(element, path=""):
    for child in element:
        yield f"{path}/{child.tag}", (child.text or "").strip()
        yield from elements_of(child, f"{path}/{child.tag}")


def items_of(pairs, column, inside, first):
    """Splits the pairs of a list into its items, each of which begins with the path `first`."""
    items = []
    for path, text in pairs:
        if inside in path:
            items += [[]] if path.endswith(first) else []
            if items:
                items[-1].append((path, text))
    return [keyed(item, column) for item in items]


def instance_uuid(item):
    return f"MIG-{item['gpu_instance']}-{item['compute_instance']}"


def partition_of(item):
    engines = {key: value for key, value in item.items() if isinstance(value, str)}
    return {
        "uuid": instance_uuid(item),
        "gpu_instance": int(engines.pop("gpu_instance")),
        "compute_instance": int(engines.pop("compute_instance")),
        "readings": readings({key: item[key] for key in item.keys() & set(KEYS)}),
        "attributes": attributes(**engines),
    }


def process_of(item):
    return {
        "pid": int(item["pid"]),
        "contexts": ("C" in item["contexts"]) + 2 * ("G" in item["contexts"]),
        "partition_uuid": instance_uuid(item) if "gpu_instance" in item else "",
        "name": item["command"],
        "memory_used_bytes": int(item["process_memory_bytes"].split()[0]) * MIB,
    }


def clock_runs(pairs):
    """Gives one run for each stretch of evenly spaced clocks."""
    clocks = []
    for path, text in pairs:
        if path.endswith("supported_mem_clock/value"):
            memory = int(text.split()[0])
        elif path.endswith("supported_graphics_clock"):
            clocks.append((memory, int(text.split()[0])))
    stretches = groupby(enumerate(clocks), lambda each: (each[1][0], each[1][1] + 15 * each[0]))
    for _, members in stretches:
        run = [clock for _, clock in members]
        yield {"memory": run[0][0], "highest": run[0][1], "step": 15, "count": len(run)}


def publish_report(node, pairs, column, driver, **more):
    """`more` has values that the report does not show, or that replace the report's."""
    lists = re.compile("MIG Device|Processes|mig_devices|processes")
    values = keyed([pair for pair in pairs if not lists.search(pair[0])], column) | more
    texts = {key: value for key, value in values.items() if isinstance(value, str)}
    instances, processes = {
        TEXT: (("MIG Device", "/Index"), ("Processes", "/GPU instance ID")),
        XML: (("mig_devices", "/index"), ("processes", "/gpu_instance_id")),
    }[column]
    ids = texts.pop("pci_id").lower()[-8:]
    identity = {
        "uuid": texts.pop("uuid"),
        "name": texts.pop("name"),
        "minor_number": int(texts.pop("minor")),
        "pci_address": texts.pop("pci_address")[4:].lower(),
        "pci_id": f"{ids[4:]}:{ids[:4]}",
    }
    listed = [process_of(item) for item in items_of(pairs, column, *processes)]
    values["running_processes"] = len(listed)
    sample = {
        "compute_mode": 0,
        "readings": readings({key: values.get(key) for key in KEYS}),
        "partitions": [partition_of(item) for item in items_of(pairs, column, *instances)],
        "processes": listed,
        "attributes": attributes(**texts),
        "nvidia": {
            "properties": readings({key: values.get(key) for key in PROPERTIES}, PROPERTIES),
            "supported_clocks": list(clock_runs(pairs)),
        },
    }
    gpu = {"index": 0, "ordinal": 0, "identity": identity, "sample": sample}
    publish(node, [gpu], drivers=[{"version": driver}])
