apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: gpuward
  namespace: gpuward
  # kube-prometheus-stack selects only objects that are labelled with its release's name.
  labels: {release: kube-prometheus-stack}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gpuward, app.kubernetes.io/instance: gpuward}
  endpoints:
    - port: metrics
      interval: 15s
      # The labels namespace, pod and container name a GPU's user, and a free GPU has none of them.
      honorLabels: true
      relabelings:
        - {action: labeldrop, regex: namespace|pod|container}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
---
# kube-prometheus may look for targets only in the namespaces that it is given.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpuward-prometheus, namespace: gpuward}
rules:
  - {apiGroups: [""], resources: [services, endpoints, pods], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpuward-prometheus, namespace: gpuward}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpuward-prometheus}
subjects:
  - kind: ServiceAccount
    name: prometheus-k8s
    namespace: monitoring
