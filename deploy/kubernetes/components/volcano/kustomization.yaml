apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [rbac.yaml, policy.yaml]
patches:
  - target: {kind: DaemonSet, name: gpuward}
    patch: |
      - {op: add, path: /spec/template/spec/containers/1/args/-, value: --volcano}
      # This is kube.volcano.hook_path. Other pods mount parts of this directory, so it has the same
      # path here as on the host.
      - {op: add, path: /spec/template/spec/containers/1/volumeMounts/-, value: {name: hook, mountPath: /usr/local/vgpu}}
      - {op: add, path: /spec/template/spec/volumes/-, value: {name: hook, hostPath: {path: /usr/local/vgpu, type: DirectoryOrCreate}}}
