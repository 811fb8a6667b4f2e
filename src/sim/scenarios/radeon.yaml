# An AMD Radeon RX 7800 XT, which falls asleep if its load is set to 0.
version: 1
gpus:
  - kernel_driver: amdgpu
    name: Navi 32 [Radeon RX 7800 XT]
    pci_id: 1002:747e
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
      - {name: Xorg, memory: 300MiB, contexts: graphics}
      - {name: blender, memory: 5GiB, contexts: graphics}
