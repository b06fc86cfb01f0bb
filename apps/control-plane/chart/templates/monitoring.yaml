{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "terrapulse.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "terrapulse.selector" . | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "terrapulse.monitoringMetadata" . | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | replace "docs/failures.md" .Values.monitoring.failuresUrl | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "terrapulse.name" . }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "terrapulse.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  terrapulse.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
