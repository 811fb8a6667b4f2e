# Two Intel Max 1550s of two tiles each, with Xe Link and Level Zero.
version: 1
every_gpu:
  kernel_driver: xe
  name: Ponte Vecchio XT (2 Tile) [Data Center GPU Max 1550]
  pci_id: 8086:0bd5
  tiles: 2
  values:
    load: 0.6..1
    level_zero: 1.5
    copy_utilization_ratio: 0..0.2
    dram_active_ratio: 0..0.6
    memory_total_bytes: 128GiB
    memory_health_code: 0
    temperature_celsius: 36..72
    memory_temperature_celsius: 34..62
    power_watts: 130..580
    power_limit_watts: 600
    core_clock_hertz: 1600MHz
    max_core_clock_hertz: 1600MHz
    ecc_enabled: 1
    resets: 0
    virtual_functions: 0
    pcie_replays: 0
    pcie_tx_bytes_per_second: 1MiB..2GiB
    pcie_rx_bytes_per_second: 1MiB..6GiB
    pcie_generation: 5
    pcie_max_generation: 5
    pcie_lanes: 16
    pcie_max_lanes: 16
    active_links: 6
    link_tx_bytes_per_second: 0..40GiB
    link_rx_bytes_per_second: 0..40GiB
gpus:
  - {link_peer: 1, processes: [{name: python, memory: 96GiB}]}
  - {link_peer: 0, numa_node: 1, processes: [{name: python, memory: 96GiB}]}
