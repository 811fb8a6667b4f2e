# NVIDIA's whole GPUs go to Volcano's scheduler in shares. The manual is docs/kubernetes-sharing.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components: [../../components/volcano]
images: [{name: localhost/gpuward, newName: localhost/gpuward}]
configMapGenerator:
  - {name: gpuward, namespace: gpuward, behavior: replace, files: [config.yaml]}
