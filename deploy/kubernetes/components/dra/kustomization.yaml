apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [classes.yaml, rbac.yaml, policy.yaml]
patches:
  - target: {kind: DaemonSet, name: gpuward}
    patch: |
      - {op: add, path: /spec/template/spec/containers/1/args/-, value: --dra}
      - {op: add, path: /spec/template/spec/containers/1/volumeMounts/-, value: {name: registry, mountPath: /var/lib/kubelet/plugins_registry}}
      - {op: add, path: /spec/template/spec/volumes/-, value: {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}}}
