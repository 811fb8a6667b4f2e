apiVersion: v1
kind: ServiceAccount
metadata: {name: gpuward, namespace: gpuward}
---
# This role lets gpuward write the node's labels, condition, cordon and taint. An admission
# policy narrows it to the pod's own node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuward}
rules:
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [patch]}
  # gpuward watches the node's cordon, and the labels by which the GPU Operator pauses the driver.
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  # gpuward fetches each pod that holds a GPU or is on a drained node, for its workload and phase.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpuward}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuward}
subjects: [{kind: ServiceAccount, name: gpuward, namespace: gpuward}]
---
# Kubernetes keeps a node's events in this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpuward, namespace: default}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpuward, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpuward}
subjects: [{kind: ServiceAccount, name: gpuward, namespace: gpuward}]
