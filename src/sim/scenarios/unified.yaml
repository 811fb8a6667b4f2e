# A GB10, which shares the host's memory and so reports none of its own.
version: 1
driver_version: 580.95.05
gpus:
  - name: NVIDIA GB10
    pci_address: 000f:01:00.0
    pci_id: 10de:2e12
    compute_capability: 12.1
    values:
      load: 0.2..0.95
      memory_total_bytes: not_supported
      memory_busy_ratio: 0
      encoder_utilization_ratio: 0
      decoder_utilization_ratio: 0
      temperature_celsius: 38..74
      power_watts: 5..85
      core_clock_hertz: 208MHz..2400MHz
      max_core_clock_hertz: 3003MHz
      performance_state: 0
      pcie_generation: 1
      pcie_max_generation: 1
      pcie_lanes: 1
      pcie_max_lanes: 16
      persistence_enabled: 1
    processes: [{name: llama-server, memory: 42GiB}]
