# Offers shares of NVIDIA's unpartitioned GPUs to Volcano's scheduler without HAMi-core.
# A pod that stays over its share of memory is evicted. See docs/kubernetes-sharing.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components: [../../components/volcano, ../../components/eviction]
images: [{name: localhost/gpuward, newName: localhost/gpuward}]
configMapGenerator:
  - {name: gpuward, namespace: gpuward, behavior: replace, files: [config.yaml]}
