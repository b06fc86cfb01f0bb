# Only the control plane has permissions. Runners have none.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "terrapulse.metadata" . | nindent 2 }}
  {{- with (.Values.serviceAccount | default dict).annotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "terrapulse.name" . }}
  labels:
    {{- include "terrapulse.labels" . | nindent 4 }}
rules:
  # The control plane adds and removes Stacks' finalizers, and writes the Stacks of StackSets. Of those, it deletes only
  # the ones that list Terragrunt units or exist for a pull request.
  - {apiGroups: [terrapulse.dev], resources: [stacks], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [terrapulse.dev], resources: [runs], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [terrapulse.dev], resources: [runnerpools, stacksets, policies, notifiers], verbs: [list, watch]}
  - {apiGroups: [terrapulse.dev], resources: [pullrequests], verbs: [get, list, watch, create, delete]}
  - apiGroups: [terrapulse.dev]
    resources: [stacks/status, runs/status, runnerpools/status, pullrequests/status, stacksets/status, policies/status, notifiers/status]
    verbs: [update]
  # Runner pods. The control plane cannot exec into a pod, read its logs or modify it.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  # Terrapulse stores these in Secrets: state, each Stack's record of its applies, each Run's inputs, saved plans and
  # outputs. The watch receives only the metadata of other Secrets.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
  # Terrapulse stores logs and the text of plans in ConfigMaps. It also reads the ConfigMaps that Stacks refer to.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}
  # State locks, and the leader's Lease.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  # To keep a node drain from evicting a runner during an apply.
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, delete]}
  # To check whether a Stack is being deleted along with its namespace or its CRD, in which case the Stack's resources
  # are not destroyed. Also to check whether a namespace requires its plans to be approved.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [stacks.terrapulse.dev, runs.terrapulse.dev]
    verbs: [get]
  # To read the Flux source that a Stack names in spec.source.flux.
  - {apiGroups: [source.toolkit.fluxcd.io], resources: [gitrepositories, ocirepositories, buckets], verbs: [get, list, watch]}
  {{- if (.Values.providerCache | default dict).enabled }}
  # To give each namespace a volume for its provider cache.
  - {apiGroups: [""], resources: [persistentvolumeclaims], resourceNames: [terrapulse-provider-cache], verbs: [get]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create]}
  {{- end }}
  # To explain why a runner is stuck.
  - {apiGroups: [""], resources: [events], verbs: [list, create]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
  # To learn which pod a runner's token belongs to.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  {{- if dig "tofuController" "enabled" false .Values.AsMap }}
  # Terrapulse creates a Stack for each of tofu-controller's Terraform objects. It updates a Terraform object only to
  # add or remove its own finalizer.
  - {apiGroups: [infra.contrib.fluxcd.io], resources: [terraforms], verbs: [get, list, watch, update]}
  - {apiGroups: [infra.contrib.fluxcd.io], resources: [terraforms/status], verbs: [update]}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [terraforms.infra.contrib.fluxcd.io]
    verbs: [get]
  # To check whether tofu-controller is running, and whether its runners' ServiceAccount still exists.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [1953de50.contrib.fluxcd.io], verbs: [list]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [tf-runner], verbs: [get]}
  {{- else if .Capabilities.APIVersions.Has "infra.contrib.fluxcd.io/v1alpha2" }}
  # To remove the control plane's finalizer from Terraform objects after tofuController.enabled has been turned off.
  - {apiGroups: [infra.contrib.fluxcd.io], resources: [terraforms], verbs: [get, list, update]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "terrapulse.name" . }}
  labels:
    {{- include "terrapulse.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "terrapulse.name" . }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "terrapulse.name" . }}, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "terrapulse.metadata" . | nindent 2 }}
rules:
  # To read the Service's IP address. Runners are given that address, so that they need no DNS.
  - {apiGroups: [""], resources: [services], resourceNames: [{{ include "terrapulse.name" . }}], verbs: [get]}
  # For the uninstall hook. The hook uses this Lease to stop the control plane from starting more applies, and then
  # scales the control plane's Deployment down.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [terrapulse-uninstall], verbs: [delete]}
  - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [{{ include "terrapulse.name" . }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "terrapulse.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "terrapulse.name" . }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "terrapulse.name" . }}, namespace: {{ .Release.Namespace }}}
