# gpuward only reports metrics with their pods, events and the node's condition. The vendors'
# plugins hand out the GPUs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
images: [{name: localhost/gpuward, newName: localhost/gpuward}]
configMapGenerator:
  - {name: gpuward, namespace: gpuward, behavior: replace, files: [config.yaml]}
patches:
  # Intel's own plugin keeps offering Intel's monitoring resources.
  - target: {kind: ValidatingAdmissionPolicy, name: gpuward-monitoring}
    patch: |
      - {op: replace, path: /spec/variables/0/expression, value: "['gpuward.io/monitoring']"}
