# Two linked V100s on driver 450, whose library lacks every newer function.
version: 1
driver_version: 450.80.02
latency:
  nvmlDeviceGetPcieThroughput: 20ms
every_gpu:
  name: Tesla V100-SXM2-16GB
  pci_id: 10de:1db1
  compute_capability: 7.0
  texts:
    inforom_oem_version: "1.1"
    inforom_ecc_version: "5.0"
  values:
    encoder_utilization_ratio: 0
    decoder_utilization_ratio: 0
    memory_total_bytes: 16160MiB
    temperature_celsius: 33..71
    memory_temperature_celsius: 31..69
    power_watts: 40..285
    power_limit_watts: 300
    energy_joules: 3100000
    core_clock_hertz: 135MHz..1530MHz
    max_core_clock_hertz: 1530MHz
    memory_clock_hertz: 877MHz
    max_memory_clock_hertz: 877MHz
    video_clock_hertz: 555MHz..1372MHz
    slowdown_temperature_celsius: 89
    shutdown_temperature_celsius: 92
    performance_state: 0
    persistence_enabled: 1
    throttled_power_seconds: 0
    throttled_thermal_seconds: 0
    ecc_enabled: 1
    ecc_corrected_volatile_errors: 0
    ecc_corrected_aggregate_errors: 0
    ecc_uncorrected_volatile_errors: 0
    ecc_uncorrected_aggregate_errors: 0
    pcie_generation: 3
    pcie_max_generation: 3
    pcie_lanes: 16
    pcie_max_lanes: 16
    pcie_replays: 0
    pcie_tx_bytes_per_second: 300KiB..900MiB
    pcie_rx_bytes_per_second: 300KiB..4GiB
    active_links: 2
    link_speed_bytes_per_second: 25781000000
    link_tx_bytes_per_second: 0..20GiB
    link_rx_bytes_per_second: 0..18GiB
    link_crc_flit_errors: 0
    link_crc_data_errors: 0
    link_replay_errors: 0
    link_recovery_errors: 0
    retired_corrected_pages: 2
    retired_uncorrected_pages: 0
    page_retirement_pending: 0
    dram_corrected_volatile_errors: 0
    dram_corrected_aggregate_errors: 0
    dram_uncorrected_volatile_errors: 0
    dram_uncorrected_aggregate_errors: 0
    inforom_corrupt: 0
    encoder_sessions: 0
    pcie_replay_rollovers: 0
    display_attached: 0
    max_operating_temperature_celsius: 83
    link_version_code: 2
    application_core_clock_hertz: 1312MHz
    application_memory_clock_hertz: 877MHz
    default_application_core_clock_hertz: 1312MHz
    default_application_memory_clock_hertz: 877MHz
gpus:
  - pci_address: 0001:3d:00.0
    link_peer: 1
    values: {load: 0.5..0.95}
    processes: [{name: python, memory: 11GiB}]
  - pci_address: 0001:3e:00.0
    link_peer: 0
