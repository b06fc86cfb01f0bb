{{- /*
Renders the dashboard's config.json. It is separate from the control plane's, which may hold runners' passwords. A value
that is absent, as after `helm upgrade --reuse-values`, is left out, and the dashboard then uses its default.
*/ -}}
{{- define "terrapulse.dashboardConfig" -}}
{{- $dashboard := include "terrapulse.withoutNulls" .Values.dashboard | fromJson -}}
{{- $missing := list -}}
{{- range $name, $value := dict
  "dashboard.url" $dashboard.url
  "dashboard.oidc.issuer" (dig "oidc" "issuer" "" $dashboard)
  "dashboard.oidc.clientId" (dig "oidc" "clientId" "" $dashboard)
  "dashboard.oidc.secretRef.name" (dig "oidc" "secretRef" "name" "" $dashboard) -}}
{{- if not $value -}}
{{- $missing = append $missing $name -}}
{{- end -}}
{{- end -}}
{{- if $missing -}}
{{- fail (printf "dashboard.enabled needs these values too: %s. See docs/shared-dashboard.md." (join ", " $missing)) -}}
{{- end -}}
{{- $login := pick $dashboard "url" "impersonate" "sessionDuration" -}}
{{- $_ := set $login "oidc" (omit ($dashboard.oidc | default dict) "secretRef") -}}
{{- $config := pick (include "terrapulse.config" . | fromJson) "logLevel" "service" "watchNamespaces" "network" -}}
{{- $_ := set $config "dashboard" $login -}}
{{- toPrettyJson $config -}}
{{- end -}}
