# Apply it beside any of the others, where the Prometheus Operator's CRDs are installed.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service-monitor.yaml]
