apiVersion: v1
kind: Service
metadata:
  name: gpuward
  namespace: gpuward
  labels: {app.kubernetes.io/name: gpuward, app.kubernetes.io/instance: gpuward}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: gpuward, app.kubernetes.io/instance: gpuward}
  ports: [{name: metrics, port: 9490, targetPort: metrics}]
