# Offers every GPU to pods, and serves the GPUs' metrics. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [base]
# Set this to where you have pushed the image that scripts/image or the Containerfile builds.
images: [{name: localhost/gpuward, newName: localhost/gpuward}]
