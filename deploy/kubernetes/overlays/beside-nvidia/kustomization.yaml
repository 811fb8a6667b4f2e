# NVIDIA's plugin hands out its GPUs, and gpuward the rest. All of them are monitored.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
images: [{name: localhost/gpuward, newName: localhost/gpuward}]
configMapGenerator:
  - {name: gpuward, namespace: gpuward, behavior: replace, files: [config.yaml]}
