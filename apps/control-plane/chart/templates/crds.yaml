{{- /* Templates, and not the crds/ folder, because Helm never upgrades what is in that. */ -}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "generated/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
