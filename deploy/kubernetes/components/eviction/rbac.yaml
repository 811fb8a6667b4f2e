apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuward-eviction}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpuward-eviction}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuward-eviction}
subjects: [{kind: ServiceAccount, name: gpuward, namespace: gpuward}]
