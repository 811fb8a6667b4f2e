# Lets gpuward evict the pods of its own node. It is needed for `enforcement: evict`,
# `idle.end_after` and `repair.deadline`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [rbac.yaml, policy.yaml]
