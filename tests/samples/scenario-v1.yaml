version: 1
driver_version: 570.86.15
driver: ok
latency: {nvmlDeviceGetPcieThroughput: 1ms}
every_gpu:
  values: {memory_total_bytes: 80GiB, power_watts: 60..400, load: 50%}
gpus:
  - name: NVIDIA A100-SXM4-80GB
    uuid: GPU-first
    pci_address: "0000:1a:00.0"
    pci_id: 10de:20b2
    minor: 3
    numa_node: 1
    pcie_switch: 0
    compute_capability: "8.0"
    fans: 1
    link_peer: 1
    period: 30s
    values: {core_clock_hertz: 1410MHz, temperature_celsius: not_permitted}
    processes: [{name: train, pid: 4000001, memory: 40GiB, contexts: compute}]
  - mig: [{profile: 3g.40gb, slot: 2, gpu_instance: 5}]
    processes: [{name: evaluate, mig_slot: 2, period: 24h}]
    fault: error
    faulty_call: nvmlDeviceGetTotalEnergyConsumption
  - {kernel_driver: amdgpu, values: {partitions: 2}, processes: [{name: hip, partition: 1}]}
  - {kernel_driver: xe, count: 2, tiles: 2, uuid: none}
