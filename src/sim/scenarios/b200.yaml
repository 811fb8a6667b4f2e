# Eight B200s on NVSwitch with NVLink 5: six in a training job, and two idle whose links sleep.
version: 1
driver_version: 590.48.01
every_gpu:
  name: NVIDIA B200
  pci_id: 10de:2901
  compute_capability: 10.0
  texts:
    inforom_oem_version: "2.1"
    inforom_ecc_version: "7.16"
  values:
    encoder_utilization_ratio: 0
    decoder_utilization_ratio: 0
    memory_total_bytes: 183359MiB
    memory_reserved_bytes: 728MiB
    temperature_celsius: 34..68
    memory_temperature_celsius: 40..72
    power_watts: 140..950
    power_limit_watts: 1000
    energy_joules: 52000000
    core_clock_hertz: 120MHz..1965MHz
    max_core_clock_hertz: 1965MHz
    memory_clock_hertz: 3996MHz
    max_memory_clock_hertz: 3996MHz
    video_clock_hertz: 765MHz..1545MHz
    slowdown_temperature_celsius: 89
    shutdown_temperature_celsius: 92
    performance_state: 0
    persistence_enabled: 1
    display_active: 0
    bar1_used_bytes: 1MiB
    bar1_total_bytes: 256GiB
    throttled_power_seconds: 0
    throttled_thermal_seconds: 0
    ecc_enabled: 1
    ecc_corrected_volatile_errors: 0
    ecc_corrected_aggregate_errors: 0
    ecc_uncorrected_volatile_errors: 0
    ecc_uncorrected_aggregate_errors: 0
    pcie_generation: 5
    pcie_max_generation: 5
    pcie_lanes: 16
    pcie_max_lanes: 16
    pcie_replays: 0
    pcie_tx_bytes_per_second: 300KiB..900MiB
    pcie_rx_bytes_per_second: 300KiB..4GiB
    active_links: 18
    link_speed_bytes_per_second: 53125000000
    link_tx_bytes_per_second: 0..320GiB
    link_rx_bytes_per_second: 0..300GiB
    link_receive_errors: 0
    link_bad_packets: 0
    link_symbol_errors: 0
    link_integrity_errors: 0
    link_recoveries: 0
    link_failed_recoveries: 0
    link_bit_error_ratio: 0
    remapped_corrected_rows: 0
    remapped_uncorrected_rows: 0
    row_remap_pending: 0
    row_remap_failed: 0
    sram_corrected_volatile_errors: 0
    sram_corrected_aggregate_errors: 0
    sram_uncorrected_volatile_errors: 0
    sram_uncorrected_aggregate_errors: 0
    dram_corrected_volatile_errors: 0
    dram_corrected_aggregate_errors: 0
    dram_uncorrected_volatile_errors: 0
    dram_uncorrected_aggregate_errors: 0
    sram_threshold_exceeded: 0
    exhausted_remap_banks: 0
    inforom_corrupt: 0
    memory_unrepairable: 0
    channel_repair_pending: 0
    tpc_repair_pending: 0
    fabric_state_code: 3
    fabric_error_code: 0
    fabric_health_code: 1
    fabric_health_mask: 0x1aa
    recovery_action_code: 0
    partitioning_enabled: 0
    engine_active_ratio: 0..0.99
    sm_active_ratio: 0..0.86
    sm_occupancy_ratio: 0..0.31
    tensor_active_ratio: 0..0.58
    dram_active_ratio: 0..0.44
    fp64_active_ratio: 0
    fp32_active_ratio: 0..0.09
    fp16_active_ratio: 0..0.04
    integer_active_ratio: 0..0.07
    encoder_sessions: 0
    pcie_replay_rollovers: 0
    display_attached: 0
    throttled_software_thermal_seconds: 0
    throttled_hardware_thermal_seconds: 0
    throttled_power_brake_seconds: 0
    jpeg_utilization_ratio: 0
    optical_flow_utilization_ratio: 0
    shutdown_margin_celsius: -8
    slowdown_margin_celsius: -2
    max_operating_margin_celsius: 0
    max_memory_margin_celsius: 0
    temperature_margin_celsius: 53..19
    memory_power_watts: 40..180
    pcie_gpu_max_generation: 5
    link_version_code: 7
    gsp_enabled: 1
    module_id: 1
gpus:
  - count: 4
    values: {load: 0.8..1}
    processes: [{name: python, memory: 150GiB}]
  - count: 2
    numa_node: 1
    values: {load: 0.8..1}
    processes: [{name: python, memory: 150GiB}]
  - count: 2
    numa_node: 1
    values: {sleeping_links: 18}
