{{- /* Templates, and not the crds/ folder, because Helm never upgrades what is in that. */ -}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "generated/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
{{- if and .Values.crds.install (dig "tofuController" "enabled" false .Values.AsMap) (dig "tofuController" "installCrd" true .Values.AsMap) }}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "terraforms.infra.contrib.fluxcd.io" }}
{{- $owner := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found }}
{{- $description := dig "schema" "openAPIV3Schema" "description" "" (dig "spec" "versions" (list dict) $found | last) }}
{{- /* tofu-controller's own is left alone, even where it was applied over ours. */}}
{{- if or (not $found) (and (eq $owner .Release.Name) (contains "Terrapulse" $description)) }}
---
{{ .Files.Get "generated/tofu-controller/terraforms.yaml" }}
{{- end }}
{{- end }}
