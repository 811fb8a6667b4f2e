apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuward-volcano}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [volcano-vgpu-device-config, volcano-vgpu-node-config]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpuward-volcano}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuward-volcano}
subjects: [{kind: ServiceAccount, name: gpuward, namespace: gpuward}]
