{{- $dashboard := .Values.dashboard | default dict }}
{{- if $dashboard.enabled }}
{{- $name := printf "%s-dashboard" (include "terrapulse.name" .) }}
{{- $selector := dict "app.kubernetes.io/name" "terrapulse-dashboard" "app.kubernetes.io/instance" .Release.Name }}
{{- $config := include "terrapulse.dashboardConfig" . }}
{{- $secretRef := ($dashboard.oidc | default dict).secretRef | default dict }}
# The configuration is a Secret, because a proxy URL may contain a password.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-config
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $selector }}
data:
  config.json: {{ b64enc $config }}
---
# The dashboard keeps its sessions here. The chart creates the Secret, so that the dashboard needs access to no other.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-sessions
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $selector }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $selector }}
spec:
  replicas: {{ dig "replicas" 1 $dashboard }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge (deepCopy $selector) (.Values.podLabels | default dict) | toJson }}
      annotations:
        checksum/config: {{ sha256sum $config }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "terrapulse.placement" . | nindent 6 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ toJson $selector }}
      volumes:
        - {name: config, secret: {secretName: {{ $name }}-config}}
        - name: oidc
          secret:
            secretName: {{ quote $secretRef.name }}
            items: [{key: {{ $secretRef.key | default "clientSecret" | quote }}, path: client-secret}]
      containers:
        - name: dashboard
          image: {{ include "terrapulse.image" (dict "image" .Values.image "chart" .Chart) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [dashboard]
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          resources: {{ toJson $dashboard.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: http, containerPort: 8080}
          # An Ingress controller still sends requests for a moment after a pod is deleted.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          # No probe depends on the OIDC provider or the API server. If either is down, the pod must stay up to say so.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: config, mountPath: /etc/terrapulse, readOnly: true}
            - {name: oidc, mountPath: /etc/terrapulse-oidc, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $selector }}
spec:
  selector: {{ toJson $selector }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- $ingress := $dashboard.ingress | default dict }}
{{- if $ingress.enabled }}
{{- $host := (urlParse ($dashboard.url | default "")).hostname }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $selector }}
  {{- with $ingress.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with $ingress.tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ $name }}, port: {name: http}}}}
{{- end }}
{{- end }}
