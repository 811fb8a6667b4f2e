# Lets gpuward post events on pods, which is how the idle rules warn a pod's owner.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [rbac.yaml]
