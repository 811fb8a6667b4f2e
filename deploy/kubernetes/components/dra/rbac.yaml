apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuward-dra}
rules:
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpuward-dra}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuward-dra}
subjects: [{kind: ServiceAccount, name: gpuward, namespace: gpuward}]
