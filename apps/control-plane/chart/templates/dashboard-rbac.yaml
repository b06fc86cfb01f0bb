{{- $dashboard := .Values.dashboard | default dict }}
{{- if $dashboard.enabled }}
{{- $name := printf "%s-dashboard" (include "terrapulse.name" .) }}
{{- $labels := dict "app.kubernetes.io/name" "terrapulse-dashboard" "app.kubernetes.io/instance" .Release.Name }}
{{- $given := include "terrapulse.withoutNulls" $dashboard | fromJson }}
{{- $users := dig "impersonate" "users" list $given }}
{{- $groups := dig "impersonate" "groups" list $given }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $labels }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
rules:
  # To fill the one cache from which everybody's lists are served. All other reads, and all writes, are made as the
  # person who is signed in.
  - apiGroups: [terrapulse.dev]
    resources: [stacks, stacksets, runs, runnerpools, pullrequests, policies, notifiers]
    verbs: [list, watch]
  # To know in which namespaces a person has a role, so that the others need no access review.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [list, watch]}
  # To act as the person. Without resourceNames, this is as powerful as a cluster administrator.
  - apiGroups: [""]
    resources: [users]
    verbs: [impersonate]
    {{- with $users }}
    resourceNames: {{ toJson . }}
    {{- end }}
  {{- /* A list of users would restrict nothing if any group, such as system:masters, could be added to them. */}}
  {{- if and (dig "oidc" "groupsClaim" "groups" $given) (or $groups (not $users)) }}
  - apiGroups: [""]
    resources: [groups]
    verbs: [impersonate]
    {{- with $groups }}
    resourceNames: {{ toJson . }}
    {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $labels }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-sessions], verbs: [get, update]}
  # To find the control plane's leader, and read the runners' heartbeats from it.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [terrapulse-leader], verbs: [get]}
  - {apiGroups: [""], resources: [pods, pods/proxy], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
{{- end }}
