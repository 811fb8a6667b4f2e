# Set this to where you have pushed the image that scripts/image or the Containerfile builds.
image:
  repository: localhost/gpuward
  tag: "" # An empty tag means the chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# This is gpuward's config file. The pods reload it, so a change does not restart them.
config:
  version: 1
  # Add amd for the names of AMD's exporter, with `amd_prefix: amd_` if yours have that prefix, and
  # xpum2 for those of XPU Manager 2.
  metrics: {dialects: [dcgm, xpum]}
  kube: {}

# To reuse a config file of NVIDIA's device plugin, pass --set-file nvidiaConfig=FILE.
nvidiaConfig: ""

# `volcano` offers shares of NVIDIA's GPUs to Volcano's scheduler. `dra` offers GPUs through Dynamic
# Resource Allocation. See docs/kubernetes-sharing.md.
volcano: false
dra: false

# Name a built-in scenario, such as mixed, to simulate GPUs in place of each node's real GPUs.
simulate: ""

# This lets gpuward get a pod by its name, to record which workload owns each pod that holds a GPU.
# `nodes drain --wait` and a reboot need it too, to tell when the node is empty.
readPods: true

# The chart lets gpuward evict pods, or post events on them, only if `config` turns on something that
# needs it. These grant the rights in any case. See docs/idle.md.
evictPods: false
podEvents: false

# The admission policies limit each gpuward pod to its own node, and limit monitoring resources to
# chosen namespaces. They need Kubernetes 1.30 or later.
admissionPolicies: true
# These namespaces may use monitoring resources. So may any namespace that has the label
# gpuward.io/monitoring=allowed.
monitoringNamespaces: []

serviceMonitor:
  enabled: false
  # kube-prometheus-stack selects only objects that are labelled with its release's name.
  release: kube-prometheus-stack
  interval: 15s
  prometheus: {serviceAccount: prometheus-k8s, namespace: monitoring}

# These help to push over OTLP, which `config.otlp` or the OTEL_* variables turn on. See docs/otlp.md.
otlpSecret: "" # The agent gets this Secret's keys as files in /etc/gpuward-otlp.
agentEnv: [] # These are further environment variables of the agent, written as in a pod.

# These install the alerts and the dashboard from monitoring/. See docs/alerts.md.
prometheusRule:
  enabled: false # The rule is also labelled with serviceMonitor.release.
  disabled: [] # List the names of the alerts to leave out.
grafanaDashboard:
  enabled: false
  namespace: "" # An empty value means the release's namespace.
  labels: {grafana_dashboard: "1"} # Grafana's sidecar looks for this label.
  annotations: {}

priorityClassName: system-node-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
affinity: {}
podAnnotations: {}
resources:
  # The agent has no memory limit, because `gpuward diag` takes hundreds of MiB for each GPU or MIG
  # instance, and a container that reaches its limit is killed as a whole.
  agent: {requests: {cpu: 20m, memory: 64Mi}}
  kube: {requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 96Mi}}

# Change these paths if kubelet or the container runtime does not use the default directories.
hostPaths:
  devicePlugins: /var/lib/kubelet/device-plugins
  podResources: /var/lib/kubelet/pod-resources
  pluginsRegistry: /var/lib/kubelet/plugins_registry
  cdi: /var/run/cdi
