# All three vendors: two H100s, an MI300X in two partitions, a Radeon, an Arc and a two-tile Max.
version: 1
gpus:
  - count: 2
    name: NVIDIA H100 PCIe
    pci_id: 10de:2331
    values:
      load: 0.6..1
      sm_active_ratio: 0..0.8
      memory_total_bytes: 81559MiB
      memory_reserved_bytes: 480MiB
      power_watts: 48..340
      power_limit_watts: 350
      core_clock_hertz: 345MHz..1755MHz
      ecc_enabled: 1
      persistence_enabled: 1
      pcie_generation: 5
      pcie_max_generation: 5
      pcie_lanes: 16
      pcie_max_lanes: 16
    processes: [{name: python, memory: 62GiB}]
  - kernel_driver: amdgpu
    name: Aqua Vanjaram [Instinct MI300X]
    pci_id: 1002:74a1
    values:
      load: 0.5..1
      partitions: 2
      memory_total_bytes: 196592MiB
      memory_used_bytes: 284MiB
      host_memory_used_bytes: 20MiB
      temperature_celsius: not_supported
      hotspot_temperature_celsius: 38..78
      memory_temperature_celsius: 32..60
      power_watts: 130..730
      power_limit_watts: 750
      core_clock_hertz: 132MHz..2100MHz
      max_core_clock_hertz: 2100MHz
      memory_clock_hertz: 900MHz..1300MHz
      max_memory_clock_hertz: 1300MHz
      ecc_enabled: 1
      pcie_replays: 0
      pcie_replay_rollovers: 0
      pcie_generation: 5
      pcie_max_generation: 5
      pcie_lanes: 16
      pcie_max_lanes: 16
    processes:
      - {name: vllm, memory: 88GiB, partition: 0}
  - kernel_driver: amdgpu
    name: Navi 32 [Radeon RX 7800 XT]
    pci_id: 1002:747e
    numa_node: 1
    values:
      load: 0.1..0.8
      media_utilization_ratio: 0..0.2
      memory_total_bytes: 16368MiB
      host_memory_used_bytes: 60MiB
      temperature_celsius: 34..62
      hotspot_temperature_celsius: 40..84
      memory_temperature_celsius: 48..76
      slowdown_temperature_celsius: 100
      shutdown_temperature_celsius: 105
      power_watts: 14..230
      power_limit_watts: 236
      core_clock_hertz: 100MHz..2250MHz
      max_core_clock_hertz: 2254MHz
      memory_clock_hertz: 456MHz..1218MHz
      max_memory_clock_hertz: 1218MHz
      fan_speed_ratio: 0.2..0.6
      fan_speed_rpm: 700..1900
      autosuspend_seconds: 5
      pcie_generation: 4
      pcie_max_generation: 4
      pcie_lanes: 16
      pcie_max_lanes: 16
    processes:
      - {name: blender, memory: 5GiB, contexts: graphics}
  - kernel_driver: i915
    name: DG2 [Arc A770]
    pci_id: 8086:56a0
    numa_node: 1
    values:
      load: 0.1..0.9
      render_utilization_ratio: 0..0.3
      copy_utilization_ratio: 0..0.1
      media_utilization_ratio: 0..0.4
      memory_total_bytes: 16288MiB
      temperature_celsius: 42..74
      power_watts: 36..186
      power_limit_watts: 190
      core_clock_hertz: 600MHz..2400MHz
      max_core_clock_hertz: 2400MHz
      fan_speed_rpm: 600..1900
      pcie_generation: 4
      pcie_max_generation: 4
      pcie_lanes: 16
      pcie_max_lanes: 16
    processes:
      - {name: ffmpeg, memory: 600MiB}
  - kernel_driver: xe
    name: Ponte Vecchio XT (2 Tile) [Data Center GPU Max 1550]
    pci_id: 8086:0bd5
    numa_node: 1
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
    processes:
      - {name: python, memory: 96GiB}
