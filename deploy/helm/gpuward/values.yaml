# Where you have put the image that scripts/image or the Containerfile builds.
image:
  repository: localhost/gpuward
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# gpuward's config file. A change replaces no pod.
config:
  version: 1
  metrics: {dialects: [dcgm, xpum]}
  kube: {}

# The text of a config file of NVIDIA's device plugin: --set-file nvidiaConfig=FILE
nvidiaConfig: ""

# Shares of NVIDIA's GPUs for Volcano's scheduler, and GPUs for claims: docs/kubernetes-sharing.md
volcano: false
dra: false

# A built-in scenario, such as mixed, in place of each node's real GPUs.
simulate: ""

# They keep gpuward to its own node, and monitoring resources to chosen namespaces. They need
# Kubernetes 1.30.
admissionPolicies: true
# Those may use monitoring resources, as may any with the label gpuward.io/monitoring=allowed.
monitoringNamespaces: []

serviceMonitor:
  enabled: false
  release: kube-prometheus-stack # That chart takes only those with its release's name.
  interval: 15s
  prometheus: {serviceAccount: prometheus-k8s, namespace: monitoring}

# The files in monitoring/: docs/alerts.md
prometheusRule:
  enabled: false # It is labelled with serviceMonitor.release too.
  disabled: [] # Names of alerts to leave out.
grafanaDashboard:
  enabled: false
  namespace: "" # The release's.
  labels: {grafana_dashboard: "1"} # What Grafana's sidecar looks for.
  annotations: {}

priorityClassName: system-node-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
affinity: {}
podAnnotations: {}
resources:
  agent: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 512Mi}}
  kube: {requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 96Mi}}

# Where kubelet and the container runtime have them, if not in the usual places.
hostPaths:
  devicePlugins: /var/lib/kubelet/device-plugins
  podResources: /var/lib/kubelet/pod-resources
  pluginsRegistry: /var/lib/kubelet/plugins_registry
  cdi: /var/run/cdi
