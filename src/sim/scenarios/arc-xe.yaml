# An Intel Arc B580 on xe, which falls asleep if its load is set to 0.
version: 1
gpus:
  - kernel_driver: xe
    name: Battlemage G21 [Arc B580]
    pci_id: 8086:e20b
    values:
      load: 0.1..0.9
      render_utilization_ratio: 0..0.3
      copy_utilization_ratio: 0..0.1
      media_utilization_ratio: 0..0.4
      memory_total_bytes: 12216MiB
      temperature_celsius: 40..70
      memory_temperature_celsius: 42..72
      power_watts: 12..178
      power_limit_watts: 190
      core_clock_hertz: 400MHz..2850MHz
      max_core_clock_hertz: 2850MHz
      video_clock_hertz: 400MHz..1500MHz
      fan_speed_rpm: 400..1700
      autosuspend_seconds: 1
      pcie_generation: 4
      pcie_max_generation: 4
      pcie_lanes: 8
      pcie_max_lanes: 8
    processes:
      - {name: blender, memory: 3GiB}
      - {name: ffmpeg, memory: 400MiB}
