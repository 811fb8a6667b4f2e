# A desktop with a GeForce RTX 4080 SUPER: fans and graphics, but no ECC, NVLink or GPM.
version: 1
driver_version: 595.71.05
latency:
  nvmlDeviceGetPcieThroughput: 20ms
  nvmlDeviceGetGraphicsRunningProcesses: 4.5ms
  nvmlDeviceGetFanSpeed: 137us
gpus:
  - name: NVIDIA GeForce RTX 4080 SUPER
    pci_address: 0000:01:00.0
    pci_id: 10de:2702
    compute_capability: 8.9
    fans: 2
    period: 20s
    texts:
      inforom_oem_version: "2.0"
    values:
      load: 0.1..0.8
      encoder_utilization_ratio: 0..0.2
      decoder_utilization_ratio: 0
      memory_total_bytes: 16376MiB
      memory_reserved_bytes: 434MiB
      temperature_celsius: 40..72
      slowdown_temperature_celsius: 96
      shutdown_temperature_celsius: 101
      power_watts: 14..310
      power_limit_watts: 320
      core_clock_hertz: 210MHz..2805MHz
      max_core_clock_hertz: 3165MHz
      memory_clock_hertz: 11251MHz
      max_memory_clock_hertz: 11501MHz
      video_clock_hertz: 1185MHz..2145MHz
      performance_state: 2
      fan_speed_ratio: 0.3..0.7
      throttled_power_seconds: 0
      throttled_thermal_seconds: 0
      pcie_generation: 4
      pcie_max_generation: 4
      pcie_lanes: 16
      pcie_max_lanes: 16
      pcie_replays: 0
      pcie_tx_bytes_per_second: 1MiB..200MiB
      pcie_rx_bytes_per_second: 1MiB..900MiB
      persistence_enabled: 0
      display_active: 1
      recovery_action_code: 0
      encoder_sessions: 0
      pcie_replay_rollovers: 0
      display_attached: 1
      throttled_software_thermal_seconds: 0
      throttled_hardware_thermal_seconds: 0
      throttled_power_brake_seconds: 0
      jpeg_utilization_ratio: 0
      optical_flow_utilization_ratio: 0
      temperature_margin_celsius: 50..15
      shutdown_margin_celsius: -7
      slowdown_margin_celsius: -2
      max_operating_margin_celsius: 0
      target_temperature_celsius: 84
      min_target_temperature_celsius: 65
      max_target_temperature_celsius: 88
      pcie_gpu_max_generation: 4
      addressing_mode_code: 1
      gsp_enabled: 1
      module_id: 1
    processes:
      - {name: Xorg, memory: 360MiB, contexts: graphics}
      - {name: blender, memory: 4GiB, contexts: [compute, graphics]}
      - {name: ffmpeg, memory: 500MiB, period: 30s}
