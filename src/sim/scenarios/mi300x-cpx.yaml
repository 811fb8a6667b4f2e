# Eight AMD MI300Xs in CPX mode: 64 partitions, joined by XGMI.
version: 1
every_gpu:
  kernel_driver: amdgpu
  name: Aqua Vanjaram [Instinct MI300X]
  pci_id: 1002:74a1
  values:
    load: 0.5..1
    partitions: 8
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
    active_links: 7
    link_tx_bytes_per_second: 0..30GiB
    link_rx_bytes_per_second: 0..30GiB
gpus:
  - count: 4
    processes:
      - {name: vllm, memory: 21GiB, partition: 0}
      - {name: vllm, memory: 21GiB, partition: 1}
      - {name: python, memory: 6GiB, partition: 5}
  - {count: 3, numa_node: 1, processes: [{name: python, memory: 14GiB, partition: 2}]}
  - {numa_node: 1, values: {load: 0}}
