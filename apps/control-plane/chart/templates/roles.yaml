# ClusterRoles for users, to be bound in a namespace with a RoleBinding. None of these roles can read Secrets.
{{- $aggregate := dig "roles" "aggregate" false .Values.AsMap }}
{{- range $role, $builtIn := dict "viewer" "view" "editor" "edit" "approver" "admin" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "terrapulse.name" $ }}-{{ $role }}
  labels:
    {{- include "terrapulse.labels" $ | nindent 4 }}
    {{- if $aggregate }}
    rbac.authorization.k8s.io/aggregate-to-{{ $builtIn }}: "true"
    {{- end }}
rules:
  - {apiGroups: [terrapulse.dev], resources: [stacks, stacksets, runs, runnerpools, pullrequests, policies, notifiers], verbs: [get, list, watch]}
  # Terrapulse stores logs and the text of plans in ConfigMaps.
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [get, list, watch]}
  {{- if eq $role "editor" }}
  # No role here can write Policies, so that those whom a Policy binds cannot change it.
  - {apiGroups: [terrapulse.dev], resources: [stacks, stacksets, runs, runnerpools, notifiers], verbs: [create, update, patch, delete]}
  {{- else if eq $role "approver" }}
  - {apiGroups: [terrapulse.dev], resources: [runs], verbs: [update, patch, approve]}
  {{- end }}
{{- end }}
