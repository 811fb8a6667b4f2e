apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuward-pod-events}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpuward-pod-events}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuward-pod-events}
subjects: [{kind: ServiceAccount, name: gpuward, namespace: gpuward}]
