apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, rbac.yaml, policies.yaml, daemonset.yaml, service.yaml]
configMapGenerator:
  - name: gpuward
    namespace: gpuward
    files: [config.yaml]
    # The pods reload the file, so a change need not restart them.
    options: {disableNameSuffixHash: true}
