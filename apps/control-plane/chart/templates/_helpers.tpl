{{- define "terrapulse.name" -}}
{{- .Release.Name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "terrapulse.selector" -}}
app.kubernetes.io/name: terrapulse
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end -}}

{{- define "terrapulse.labels" -}}
{{ include "terrapulse.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "terrapulse.metadata" -}}
name: {{ include "terrapulse.name" . }}
namespace: {{ .Release.Namespace }}
labels:
  {{- include "terrapulse.labels" . | nindent 2 }}
{{- end -}}

{{- define "terrapulse.config" -}}
{{- $image := printf "%s:%s" .Values.runner.image.repository (.Values.runner.image.tag | default .Chart.AppVersion | toString) -}}
{{- dict
  "logLevel" .Values.logLevel
  "service" (include "terrapulse.name" .)
  "serviceAccount" (include "terrapulse.name" .)
  "grpcPort" .Values.ports.grpc
  "httpPort" .Values.ports.http
  "maxRunners" .Values.maxRunners
  "limits" .Values.limits
  "runner" (dict "image" $image "podTemplate" .Values.runner.podTemplate)
  | toPrettyJson -}}
{{- end -}}

{{- define "terrapulse.monitoringMetadata" -}}
{{ include "terrapulse.metadata" . }}
{{- with .Values.monitoring.labels }}
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}
