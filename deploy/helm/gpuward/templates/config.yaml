{{- $config := deepCopy .Values.config }}
{{- $kube := $config.kube | default dict }}
{{- if .Values.simulate }}
{{- $_ := set $kube "dev_root" "/run/gpuward/sim/nodes" }}
{{- end }}
{{- if .Values.nvidiaConfig }}
{{- $_ := set $kube "nvidia_config" "nvidia.yaml" }}
{{- end }}
{{- $config = ternary (omit $config "kube") (set (deepCopy $config) "kube" $kube) (empty $kube) }}
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}
data:
  # The config is written as JSON, because Helm's YAML folds a long value over several lines, and
  # gpuward refuses that.
  config.yaml: {{ toPrettyJson $config | quote }}
  {{- with .Values.nvidiaConfig }}
  nvidia.yaml: {{ quote . }}
  {{- end }}
