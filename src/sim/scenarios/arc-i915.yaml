# An Intel Arc A770 on i915.
version: 1
gpus:
  - kernel_driver: i915
    name: DG2 [Arc A770]
    pci_id: 8086:56a0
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
      - {name: llama-server, memory: 9GiB}
