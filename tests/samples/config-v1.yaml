version: 1
listen: "off"
interval: 2s
node_name: gpu01
runtime_dir: run
state_dir: state
nvml_library: libnvidia-ml.so.1
level_zero_library: "off"
proc_root: /proc
sysroot: root
server: a.example.org,b.example.org:9492
token_file: token
ca_file: ca.pem
simulate: scenario-v1.yaml
devices: {include: [all], exclude: ["intel:*"]}
collect: {disable: [fans]}
metrics: {dialects: [dcgm, xpum]}
privacy: own
history: {max_size: 64MiB}
health:
  thresholds:
    - {metric: temperature_celsius, above: 85, for: 1m, action: call facilities}
    - {metric: pcie_max_lanes, below: 16, severity: critical, gpus: ["name:*A100*"]}
  clear_after: 5m
  harmless_xids: [63]
  on_change: [/bin/true, --channel, gpus]
control:
  group: root
  settings:
    - {gpus: 0, compute_mode: exclusive_process, power_limit: 300W, clocks: 900-1410MHz}
    - {gpus: "nvidia:*", ecc: on, persistence: on, mig: off}
kube:
  offer: true
  exclude: [1]
  resources:
    - {gpus: 0, name: nvidia.com/gpu.shared, replicas: 4, one_per_container: true}
    - {gpus: all, profile: "3g.*", name: example.com/half-gpu}
  mig_strategy: single
  amd_naming: mixed
  placement: pack
  monitoring: [gpuward.io/monitoring]
  telemetry: false
  labels: false
  agent_grace: 1m
  device_list: [envvar, cdi-cri]
  driver_root: /opt/nvidia
  dev_root: /
  kubelet_dir: /var/lib/kubelet
  cdi_dir: /var/run/cdi
  volcano: {enforcement: none, hook_path: /opt/vgpu, handshake: false}
nodes:
  - {name: "gpu0*", collect: {disable: [links]}}
  - {name: other, privacy: all}
