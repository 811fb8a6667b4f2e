apiVersion: v1
kind: Namespace
metadata:
  name: gpuward
  labels: {pod-security.kubernetes.io/enforce: privileged}
