# One H100 in four MIG instances, with activity for each.
version: 1
driver_version: 590.48.01
every_gpu:
  name: NVIDIA H100 80GB HBM3
  pci_id: 10de:2330
  compute_capability: 9.0
  texts:
    inforom_oem_version: "2.1"
    inforom_ecc_version: "7.16"
    supported_clocks: "2619:1980-345/15 1593:1980-345/15"
  values:
    encoder_utilization_ratio: 0
    decoder_utilization_ratio: 0
    memory_total_bytes: 81559MiB
    memory_reserved_bytes: 479MiB
    temperature_celsius: 34..68
    memory_temperature_celsius: 40..72
    power_watts: 71..660
    power_limit_watts: 700
    energy_joules: 52000000
    core_clock_hertz: 345MHz..1980MHz
    max_core_clock_hertz: 1980MHz
    memory_clock_hertz: 2619MHz
    max_memory_clock_hertz: 2619MHz
    video_clock_hertz: 765MHz..1545MHz
    slowdown_temperature_celsius: 89
    shutdown_temperature_celsius: 92
    performance_state: 0
    persistence_enabled: 1
    display_active: 0
    bar1_used_bytes: 1MiB
    bar1_total_bytes: 128GiB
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
    link_speed_bytes_per_second: 26562000000
    link_tx_bytes_per_second: 0..160GiB
    link_rx_bytes_per_second: 0..150GiB
    link_crc_flit_errors: 0
    link_crc_data_errors: 0
    link_replay_errors: 0
    link_recovery_errors: 0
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
    fabric_health_mask: 0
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
    max_operating_temperature_celsius: 87
    max_memory_temperature_celsius: 95
    memory_power_watts: 30..110
    cores: 16896
    memory_bus_bits: 5120
    module_id: 1
    pci_subsystem_id: 381751518
    pcie_gpu_max_generation: 5
    pcie_outbound_atomics_mask: 63
    link_version_code: 6
    addressing_mode_code: 0
    gsp_enabled: 1
    c2c_enabled: 0
    max_video_clock_hertz: 1545MHz
    max_boost_clock_hertz: 1980MHz
    application_core_clock_hertz: 1980MHz
    application_memory_clock_hertz: 2619MHz
    default_application_core_clock_hertz: 1980MHz
    default_application_memory_clock_hertz: 2619MHz
    peak_power_multiplier_ratio: 1
gpus:
  - minor: 1
    values: {load: 0.4..0.9}
    mig:
      - {profile: 3g.40gb, gpu_instance: 2}
      - {profile: 2g.20gb, gpu_instance: 3}
      - {profile: 1g.10gb, gpu_instance: 9}
      - {profile: 1g.10gb, gpu_instance: 10}
    processes:
      - {name: python, memory: 11GiB, mig_slot: 0}
      - {name: evaluate, memory: 3GiB, mig_slot: 2, period: 30s}
