{{- /* The files are not templates, so their own double braces reach Prometheus and Grafana. */}}
{{- if .Values.prometheusRule.enabled }}
{{- $spec := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- $group := first $spec.groups }}
{{- $kept := list }}
{{- $unknown := $.Values.prometheusRule.disabled }}
{{- range $group.rules }}
{{- if not (has .alert $.Values.prometheusRule.disabled) }}
{{- $kept = append $kept . }}
{{- end }}
{{- $unknown = without $unknown .alert }}
{{- end }}
{{- if $unknown }}
{{- fail (printf "prometheusRule.disabled: there is no alert %s; see docs/alerts.md" (first $unknown)) }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: "{{ .Release.Name }}"
  namespace: "{{ .Release.Namespace }}"
  labels: {release: {{ quote .Values.serviceMonitor.release }}}
spec: {{ toYaml $spec | nindent 2 }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: "{{ .Release.Name }}-dashboard"
  namespace: {{ .Values.grafanaDashboard.namespace | default .Release.Namespace | quote }}
  labels: {{ toJson .Values.grafanaDashboard.labels }}
  annotations: {{ toJson .Values.grafanaDashboard.annotations }}
data:
  gpuward.json: | {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
