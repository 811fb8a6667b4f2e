# Offers the GPUs through Dynamic Resource Allocation.
# A pod that stays over its share of memory is evicted. See docs/kubernetes-sharing.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components: [../../components/dra, ../../components/eviction]
images: [{name: localhost/gpuward, newName: localhost/gpuward}]
configMapGenerator:
  - {name: gpuward, namespace: gpuward, behavior: replace, files: [config.yaml]}
