# Two A100s: one in MIG instances, with a hole among them, and one whole. No GPM.
version: 1
driver_version: 570.86.15
latency:
  nvmlDeviceGetPcieThroughput: 20ms
every_gpu:
  name: NVIDIA A100-SXM4-80GB
  pci_id: 10de:20b2
  compute_capability: 8.0
  texts:
    inforom_oem_version: "2.0"
    inforom_ecc_version: "6.16"
    supported_clocks: "1593:1410-210/15"
  values:
    decoder_utilization_ratio: 0
    memory_total_bytes: 81920MiB
    memory_reserved_bytes: 768MiB
    temperature_celsius: 31..64
    memory_temperature_celsius: 38..70
    power_watts: 62..380
    power_limit_watts: 400
    energy_joules: 9400000
    core_clock_hertz: 210MHz..1410MHz
    max_core_clock_hertz: 1410MHz
    memory_clock_hertz: 1593MHz
    max_memory_clock_hertz: 1593MHz
    video_clock_hertz: 795MHz..1275MHz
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
    pcie_generation: 4
    pcie_max_generation: 4
    pcie_lanes: 16
    pcie_max_lanes: 16
    pcie_replays: 0
    pcie_tx_bytes_per_second: 300KiB..900MiB
    pcie_rx_bytes_per_second: 300KiB..4GiB
    active_links: 12
    link_speed_bytes_per_second: 25000000000
    link_tx_bytes_per_second: 0..80GiB
    link_rx_bytes_per_second: 0..70GiB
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
    recovery_action_code: 0
    partitioning_enabled: 0
    encoder_sessions: 0
    pcie_replay_rollovers: 0
    display_attached: 0
    jpeg_utilization_ratio: 0
    optical_flow_utilization_ratio: 0
    max_operating_temperature_celsius: 85
    max_memory_temperature_celsius: 95
    pcie_gpu_max_generation: 4
    link_version_code: 4
    gsp_enabled: 1
    module_id: 1
    max_video_clock_hertz: 1290MHz
    max_boost_clock_hertz: 1410MHz
    application_core_clock_hertz: 1275MHz
    application_memory_clock_hertz: 1593MHz
    default_application_core_clock_hertz: 1275MHz
    default_application_memory_clock_hertz: 1593MHz
gpus:
  - pci_address: 0000:07:00.0
    values: {load: 0.3..0.7}
    mig:
      - {profile: 3g.40gb, slot: 0, gpu_instance: 2}
      - {profile: 2g.20gb, slot: 1, gpu_instance: 3}
      - {profile: 1g.10gb, slot: 3, gpu_instance: 9}
    processes:
      - {name: python, memory: 31GiB, mig_slot: 0}
      - {name: tritonserver, memory: 12GiB, mig_slot: 1}
      - {name: evaluate, memory: 3GiB, mig_slot: 1, period: 30s}
  - pci_address: 0000:0f:00.0
    values: {load: 0.6..1}
    processes: [{name: python, memory: 54GiB}]
