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

{{- /*
Renders watchNamespaces as a JSON list. Like other values that an older chart may lack, it is given a default here,
because `helm upgrade --reuse-values` omits any value that the installed chart did not have.
*/ -}}
{{- define "terrapulse.watchNamespaces" -}}
{{- $namespaces := dig "watchNamespaces" list .Values.AsMap | default list -}}
{{- if not (kindIs "slice" $namespaces) -}}
{{- fail "watchNamespaces must be a list, as in --set 'watchNamespaces={team-a,team-b}'" -}}
{{- end -}}
{{- /* `--set watchNamespaces={}` gives a list with one empty name, which `compact` removes. */ -}}
{{- $namespaces | toStrings | compact | toJson -}}
{{- end -}}

{{- /*
Renders an image reference. A numeric tag goes through toJson, because Helm reads 20250101 in a values file as a float
and would print 2.0250101e+07 (https://github.com/helm/helm/issues/6431).
*/ -}}
{{- define "terrapulse.image" -}}
{{- $tag := .image.tag | default .chart.AppVersion -}}
{{- .image.repository }}:{{ kindIs "string" $tag | ternary $tag (toJson $tag) -}}
{{- end -}}

{{- /* Renders the non-empty settings of storage.s3 as JSON. */ -}}
{{- define "terrapulse.s3" -}}
{{- $given := dict -}}
{{- range $name, $value := (.Values.storage | default dict).s3 -}}
{{- if or $value (kindIs "bool" $value) -}}
{{- $_ := set $given $name $value -}}
{{- end -}}
{{- end -}}
{{- if and $given (not $given.bucket) -}}
{{- fail "storage.s3.bucket must be set together with the other values of storage.s3" -}}
{{- end -}}
{{- toJson $given -}}
{{- end -}}

{{- /* Renders the CPU architecture of the images, or nothing if pods may run on any node. */ -}}
{{- define "terrapulse.architecture" -}}
{{- dig "architecture" "amd64" .Values.AsMap | default "" -}}
{{- end -}}

{{- /* Renders a map as JSON without its null values, at any depth, so that the control plane uses its defaults. */ -}}
{{- define "terrapulse.withoutNulls" -}}
{{- $kept := dict -}}
{{- range $name, $value := . -}}
{{- if kindIs "map" $value -}}
{{- $_ := set $kept $name (include "terrapulse.withoutNulls" $value | fromJson) -}}
{{- else if not (kindIs "invalid" $value) -}}
{{- $_ := set $kept $name $value -}}
{{- end -}}
{{- end -}}
{{- toJson $kept -}}
{{- end -}}

{{- /* Renders the port on which the control plane serves the S3 bucket's objects, or nothing without a bucket. */ -}}
{{- define "terrapulse.artifactsPort" -}}
{{- if include "terrapulse.s3" . | fromJson -}}
{{- .Values.ports.artifacts | default 8081 | int64 -}}
{{- end -}}
{{- end -}}

{{- /*
Renders the control plane's config.json. Numeric values are converted to integers, because --set-string gives them as
strings.
*/ -}}
{{- define "terrapulse.config" -}}
{{- $image := include "terrapulse.image" (dict "image" .Values.runner.image "chart" .Chart) -}}
{{- $limits := dict -}}
{{- range $name, $limit := .Values.limits -}}
{{- $unit := regexFind "[KMG]i$" (toString $limit) -}}
{{- $count := ternary $limit (trimSuffix $unit (toString $limit)) (empty $unit) -}}
{{- $_ := set $limits $name (mul $count (get (dict "" 1 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824) $unit)) -}}
{{- end -}}
{{- $mirror := .Values.mirror | default dict -}}
{{- range $host, $_ := $mirror.origins -}}
{{- if and (kindIs "slice" $mirror.hosts) (not (has $host $mirror.hosts)) -}}
{{- fail (printf "%s is in mirror.origins, so it must also be listed in mirror.hosts" $host) -}}
{{- end -}}
{{- end -}}
{{- $config := dict
  "logLevel" .Values.logLevel
  "service" (include "terrapulse.name" .)
  "serviceAccount" (include "terrapulse.name" .)
  "watchNamespaces" (include "terrapulse.watchNamespaces" . | fromJsonArray)
  "grpcPort" (int64 .Values.ports.grpc)
  "httpPort" (int64 .Values.ports.http)
  "maxRunners" (int64 .Values.maxRunners)
  "caSecret" .Values.ca.secretName
  "webhookSecret" (dig "webhook" "secretName" "" .Values.AsMap)
  "eventsAddress" (dig "flux" "eventsAddress" "" .Values.AsMap)
  "dashboardUrl" (ternary (dig "dashboard" "url" "" .Values.AsMap) "" (dig "dashboard" "enabled" false .Values.AsMap))
  "tofuController" (dig "tofuController" "enabled" false .Values.AsMap)
  "network" (dict
    "httpProxy" (dig "network" "httpProxy" "" .Values.AsMap)
    "httpsProxy" (dig "network" "httpsProxy" "" .Values.AsMap)
    "noProxy" (dig "network" "noProxy" "localhost,127.0.0.1,.svc,.cluster.local" .Values.AsMap)
    "caBundle" (dig "network" "caBundle" "" .Values.AsMap))
  "limits" $limits
  "runner" (dict "image" $image "podTemplate" .Values.runner.podTemplate "shieldApplies" .Values.runner.shieldApplies
    "architecture" (include "terrapulse.architecture" .)) -}}
{{- $downloads := pick .Values.AsMap "engines" "cliConfig" "providerCache" -}}
{{- $_ := set $downloads "mirror" (omit (.Values.mirror | default dict) "volume" "resources") -}}
{{- $config = merge $config (include "terrapulse.withoutNulls" $downloads | fromJson) -}}
{{- with include "terrapulse.artifactsPort" . -}}
{{- $s3 := omit (include "terrapulse.s3" $ | fromJson) "secretName" -}}
{{- $_ := set $config "storage" (dict "s3" $s3 "port" (int64 .)) -}}
{{- end -}}
{{- toPrettyJson $config -}}
{{- end -}}

{{- /* Records the watched namespaces, which `terrapulse doctor` and `terrapulse uninstall` read. */ -}}
{{- define "terrapulse.scopeAnnotation" -}}
terrapulse.dev/watch-namespaces: {{ include "terrapulse.watchNamespaces" . | fromJsonArray | join "," | quote }}
{{- end -}}

{{- define "terrapulse.monitoringMetadata" -}}
{{ include "terrapulse.metadata" . }}
{{- with .Values.monitoring.labels }}
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- /* The settings that decide where the chart's pods run, and how they pull their image. */ -}}
{{- define "terrapulse.placement" -}}
enableServiceLinks: false
{{- $selector := deepCopy (.Values.nodeSelector | default dict) }}
{{- with include "terrapulse.architecture" . }}
{{- $selector = merge $selector (dict "kubernetes.io/arch" .) }}
{{- end }}
nodeSelector: {{ toJson $selector }}
{{- range $field := list "imagePullSecrets" "tolerations" "affinity" "priorityClassName" }}
{{- with index $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end -}}

{{- /*
A label and annotations that keep a service mesh's proxy away from a pod's inbound traffic. Under strict mTLS, the proxy
would refuse runners, which bypass the mesh, and also the API server and a standby replica. The label tells Istio's
other proxies to connect without mTLS.
*/ -}}
{{- define "terrapulse.meshLabels" -}}
{{- merge (deepCopy (.Values.podLabels | default dict)) (dict "security.istio.io/tlsMode" "disabled") | toYaml -}}
{{- end -}}

{{- define "terrapulse.meshAnnotations" -}}
traffic.sidecar.istio.io/includeInboundPorts: ""
config.linkerd.io/skip-inbound-ports: {{ .Values.ports.grpc | int64 | quote }}
{{- end -}}

{{- /* The pod settings that the control plane and the uninstall hook share. */ -}}
{{- define "terrapulse.pod" -}}
serviceAccountName: {{ include "terrapulse.name" . }}
{{ include "terrapulse.placement" . }}
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
volumes:
  - name: config
    secret:
      secretName: {{ include "terrapulse.name" . }}-config
  - name: tmp
    emptyDir: {}
{{- end -}}

{{- define "terrapulse.container" -}}
image: {{ include "terrapulse.image" (dict "image" .Values.image "chart" .Chart) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
env:
  - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
  - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
  - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
  {{- with .Values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
volumeMounts:
  - {name: config, mountPath: /etc/terrapulse, readOnly: true}
  - {name: tmp, mountPath: /tmp}
{{- end -}}
