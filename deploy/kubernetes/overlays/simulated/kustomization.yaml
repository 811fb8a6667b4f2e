# Every node gets six simulated GPUs of three vendors.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
images: [{name: localhost/gpuward, newName: localhost/gpuward}]
configMapGenerator:
  - {name: gpuward, namespace: gpuward, behavior: replace, files: [config.yaml]}
patches:
  - target: {kind: DaemonSet}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: GPUWARD_SIMULATE, value: mixed}}
      # This setting makes injected faults outlast a restart of the agent.
      - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: GPUWARD_SIM_DIR, value: /run/gpuward/sim}}
