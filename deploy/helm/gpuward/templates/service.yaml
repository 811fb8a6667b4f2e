apiVersion: v1
kind: Service
metadata:
  name: "{{ .Release.Name }}"
  namespace: "{{ .Release.Namespace }}"
  labels: {app.kubernetes.io/name: gpuward, app.kubernetes.io/instance: "{{ .Release.Name }}"}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: gpuward, app.kubernetes.io/instance: "{{ .Release.Name }}"}
  ports: [{name: metrics, port: 9490, targetPort: metrics}]
