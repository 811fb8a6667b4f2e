# Offers every GPU to pods, and serves their metrics. The manual is docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [base]
# Where you have put the image that scripts/image or the Containerfile builds.
images: [{name: localhost/gpuward, newName: localhost/gpuward}]
