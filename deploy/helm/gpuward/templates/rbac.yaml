apiVersion: v1
kind: ServiceAccount
metadata: {name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}
---
# This role lets gpuward write the node's labels, condition, cordon and taint. An admission
# policy narrows it to the pod's own node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "{{ .Release.Name }}"}
rules:
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [patch]}
  # gpuward watches the node's cordon, and the labels by which the GPU Operator pauses the driver.
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  {{- if .Values.readPods }}
  # gpuward fetches each pod that holds a GPU or is on a drained node, for its workload and phase.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "{{ .Release.Name }}"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ .Release.Name }}"}
subjects: [{kind: ServiceAccount, name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}]
---
# Kubernetes keeps a node's events in this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "{{ .Release.Name }}", namespace: default}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "{{ .Release.Name }}", namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ .Release.Name }}"}
subjects: [{kind: ServiceAccount, name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}]
