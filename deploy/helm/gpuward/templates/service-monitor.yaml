{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: "{{ .Release.Name }}"
  namespace: "{{ .Release.Namespace }}"
  labels: {release: {{ quote .Values.serviceMonitor.release }}}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gpuward, app.kubernetes.io/instance: "{{ .Release.Name }}"}
  endpoints:
    - port: metrics
      interval: {{ quote .Values.serviceMonitor.interval }}
      # The labels namespace, pod and container name a GPU's user, and a free GPU has none of them.
      honorLabels: true
      relabelings:
        - {action: labeldrop, regex: namespace|pod|container}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
---
# kube-prometheus may look for targets only in the namespaces that it is given.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "{{ .Release.Name }}-prometheus", namespace: "{{ .Release.Namespace }}"}
rules:
  - {apiGroups: [""], resources: [services, endpoints, pods], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "{{ .Release.Name }}-prometheus", namespace: "{{ .Release.Namespace }}"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ .Release.Name }}-prometheus"}
subjects:
  - kind: ServiceAccount
    name: {{ quote .Values.serviceMonitor.prometheus.serviceAccount }}
    namespace: {{ quote .Values.serviceMonitor.prometheus.namespace }}
{{- end }}
