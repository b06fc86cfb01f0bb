# Generated from libs/tofu-controller by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: terraforms.infra.contrib.fluxcd.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: infra.contrib.fluxcd.io
  scope: Namespaced
  names:
    kind: Terraform
    plural: terraforms
    singular: terraform
    shortNames:
      - tf
  versions:
    - name: v1alpha1
      storage: false
      deprecated: true
      served: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A root module in tofu-controller's form, which Terrapulse runs as a Stack of the same name.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                sourceRef:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                      enum:
                        - GitRepository
                        - Bucket
                        - OCIRepository
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                    - kind
                    - name
                path:
                  type: string
                interval:
                  type: string
                suspend:
                  type: boolean
                retryInterval:
                  type: string
                retryStrategy:
                  type: string
                  enum:
                    - StaticInterval
                    - ExponentialBackoff
                maxRetryInterval:
                  type: string
                remediation:
                  type: object
                  properties:
                    retries:
                      type: integer
                      format: int64
                dependsOn:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      namespace:
                        type: string
                    required:
                      - name
                approvePlan:
                  type: string
                force:
                  type: boolean
                planOnly:
                  type: boolean
                destroy:
                  type: boolean
                destroyResourcesOnDeletion:
                  type: boolean
                disableDriftDetection:
                  type: boolean
                refreshBeforeApply:
                  type: boolean
                targets:
                  type: array
                  items:
                    type: string
                parallelism:
                  type: integer
                  format: int64
                plan:
                  type: object
                  properties:
                    lock:
                      type: boolean
                upgradeOnInit:
                  type: boolean
                workspace:
                  type: string
                storeReadablePlan:
                  type: string
                  enum:
                    - none
                    - json
                    - human
                enableInventory:
                  type: boolean
                breakTheGlass:
                  type: boolean
                enterprise:
                  x-kubernetes-preserve-unknown-fields: true
                branchPlanner:
                  type: object
                  properties:
                    enablePathScope:
                      type: boolean
                values:
                  x-kubernetes-preserve-unknown-fields: true
                readInputsFromSecrets:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      as:
                        type: string
                    required:
                      - name
                      - as
                vars:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      value:
                        x-kubernetes-preserve-unknown-fields: true
                      valueFrom:
                        type: object
                        properties:
                          secretKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                              key:
                                type: string
                              optional:
                                type: boolean
                            required:
                              - name
                              - key
                          configMapKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                              key:
                                type: string
                              optional:
                                type: boolean
                            required:
                              - name
                              - key
                          fieldRef:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          resourceFieldRef:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          fileKeyRef:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                    required:
                      - name
                varsFrom:
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        enum:
                          - Secret
                          - ConfigMap
                      name:
                        type: string
                      optional:
                        type: boolean
                      varsKeys:
                        type: array
                        items:
                          type: string
                    required:
                      - kind
                      - name
                tfVarsFiles:
                  type: array
                  items:
                    type: string
                fileMappings:
                  type: array
                  items:
                    type: object
                    properties:
                      secretRef:
                        type: object
                        properties:
                          name:
                            type: string
                          key:
                            type: string
                        required:
                          - name
                      location:
                        type: string
                        enum:
                          - home
                          - workspace
                      path:
                        type: string
                    required:
                      - secretRef
                      - location
                      - path
                cliConfigSecretRef:
                  type: object
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                    - name
                writeOutputsToSecret:
                  type: object
                  properties:
                    name:
                      type: string
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                    outputs:
                      type: array
                      items:
                        type: string
                  required:
                    - name
                cloud:
                  type: object
                  properties:
                    organization:
                      type: string
                    workspaces:
                      type: object
                      properties:
                        name:
                          type: string
                        tags:
                          type: array
                          items:
                            type: string
                    hostname:
                      type: string
                    token:
                      type: string
                  required:
                    - organization
                    - workspaces
                backendConfig:
                  type: object
                  properties:
                    disable:
                      type: boolean
                    customConfiguration:
                      type: string
                    secretSuffix:
                      type: string
                    inClusterConfig:
                      type: boolean
                    configPath:
                      type: string
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                backendConfigsFrom:
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        enum:
                          - Secret
                          - ConfigMap
                      name:
                        type: string
                      optional:
                        type: boolean
                      keys:
                        type: array
                        items:
                          type: string
                    required:
                      - kind
                      - name
                tfstate:
                  type: object
                  properties:
                    forceUnlock:
                      type: string
                      enum:
                        - "no"
                        - "yes"
                        - auto
                    lockIdentifier:
                      type: string
                    lockTimeout:
                      type: string
                healthChecks:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      type:
                        type: string
                        enum:
                          - tcp
                          - http
                      address:
                        type: string
                      url:
                        type: string
                      timeout:
                        type: string
                    required:
                      - name
                      - type
                webhooks:
                  type: array
                  items:
                    type: object
                    properties:
                      stage:
                        type: string
                        enum:
                          - post-planning
                      enabled:
                        type: boolean
                      url:
                        type: string
                      payloadType:
                        type: string
                      testExpression:
                        type: string
                      errorMessageTemplate:
                        type: string
                    required:
                      - url
                      - testExpression
                serviceAccountName:
                  type: string
                alwaysCleanupRunnerPod:
                  type: boolean
                runnerTerminationGracePeriodSeconds:
                  type: integer
                  format: int64
                runnerPodTemplate:
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                    spec:
                      type: object
                      properties:
                        image:
                          type: string
                        env:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              value:
                                type: string
                              valueFrom:
                                type: object
                                properties:
                                  secretKeyRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                      key:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                      - name
                                      - key
                                  configMapKeyRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                      key:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                      - name
                                      - key
                                  fieldRef:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  resourceFieldRef:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  fileKeyRef:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                            required:
                              - name
                        envFrom:
                          type: array
                          items:
                            type: object
                            properties:
                              prefix:
                                type: string
                              secretRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                  - name
                              configMapRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                  - name
                        volumes:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        volumeMounts:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        securityContext:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        resources:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        initContainers:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        nodeSelector:
                          type: object
                          additionalProperties:
                            type: string
                        affinity:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        tolerations:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        hostAliases:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        priorityClassName:
                          type: string
              required:
                - sourceRef
                - interval
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                      observedGeneration:
                        type: integer
                        format: int64
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                lastHandledReconcileAt:
                  type: string
                lastAttemptedRevision:
                  type: string
                lastPlannedRevision:
                  type: string
                lastAppliedRevision:
                  type: string
                lastPlannedGeneration:
                  type: integer
                  format: int64
                lastPlanAt:
                  type: string
                lastSuccessfulReconcileAt:
                  type: string
                lastDriftDetectedAt:
                  type: string
                lastAppliedByDriftDetectionAt:
                  type: string
                availableOutputs:
                  type: array
                  items:
                    type: string
                plan:
                  type: object
                  properties:
                    pending:
                      type: string
                    lastApplied:
                      type: string
                    isDestroyPlan:
                      type: boolean
                    isDriftDetectionPlan:
                      type: boolean
                lock:
                  type: object
                  properties:
                    pending:
                      type: string
                    lastApplied:
                      type: string
                inventory:
                  type: object
                  properties:
                    entries:
                      type: array
                      items:
                        type: object
                        properties:
                          "n":
                            type: string
                          t:
                            type: string
                          id:
                            type: string
                        required:
                          - "n"
                          - t
                          - id
                  required:
                    - entries
                reconciliationFailures:
                  type: integer
                  format: int64
              default:
                observedGeneration: -1
    - name: v1alpha2
      storage: true
      served: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A root module in tofu-controller's form, which Terrapulse runs as a Stack of the same name.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                sourceRef:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                      enum:
                        - GitRepository
                        - Bucket
                        - OCIRepository
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                    - kind
                    - name
                path:
                  type: string
                interval:
                  type: string
                suspend:
                  type: boolean
                retryInterval:
                  type: string
                retryStrategy:
                  type: string
                  enum:
                    - StaticInterval
                    - ExponentialBackoff
                maxRetryInterval:
                  type: string
                remediation:
                  type: object
                  properties:
                    retries:
                      type: integer
                      format: int64
                dependsOn:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      namespace:
                        type: string
                    required:
                      - name
                approvePlan:
                  type: string
                force:
                  type: boolean
                planOnly:
                  type: boolean
                destroy:
                  type: boolean
                destroyResourcesOnDeletion:
                  type: boolean
                disableDriftDetection:
                  type: boolean
                refreshBeforeApply:
                  type: boolean
                targets:
                  type: array
                  items:
                    type: string
                parallelism:
                  type: integer
                  format: int64
                plan:
                  type: object
                  properties:
                    lock:
                      type: boolean
                upgradeOnInit:
                  type: boolean
                workspace:
                  type: string
                storeReadablePlan:
                  type: string
                  enum:
                    - none
                    - json
                    - human
                enableInventory:
                  type: boolean
                breakTheGlass:
                  type: boolean
                enterprise:
                  x-kubernetes-preserve-unknown-fields: true
                branchPlanner:
                  type: object
                  properties:
                    enablePathScope:
                      type: boolean
                values:
                  x-kubernetes-preserve-unknown-fields: true
                readInputsFromSecrets:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      as:
                        type: string
                    required:
                      - name
                      - as
                vars:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      value:
                        x-kubernetes-preserve-unknown-fields: true
                      valueFrom:
                        type: object
                        properties:
                          secretKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                              key:
                                type: string
                              optional:
                                type: boolean
                            required:
                              - name
                              - key
                          configMapKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                              key:
                                type: string
                              optional:
                                type: boolean
                            required:
                              - name
                              - key
                          fieldRef:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          resourceFieldRef:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          fileKeyRef:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                    required:
                      - name
                varsFrom:
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        enum:
                          - Secret
                          - ConfigMap
                      name:
                        type: string
                      optional:
                        type: boolean
                      varsKeys:
                        type: array
                        items:
                          type: string
                    required:
                      - kind
                      - name
                tfVarsFiles:
                  type: array
                  items:
                    type: string
                fileMappings:
                  type: array
                  items:
                    type: object
                    properties:
                      secretRef:
                        type: object
                        properties:
                          name:
                            type: string
                          key:
                            type: string
                        required:
                          - name
                      location:
                        type: string
                        enum:
                          - home
                          - workspace
                      path:
                        type: string
                    required:
                      - secretRef
                      - location
                      - path
                cliConfigSecretRef:
                  type: object
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                    - name
                writeOutputsToSecret:
                  type: object
                  properties:
                    name:
                      type: string
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                    outputs:
                      type: array
                      items:
                        type: string
                  required:
                    - name
                cloud:
                  type: object
                  properties:
                    organization:
                      type: string
                    workspaces:
                      type: object
                      properties:
                        name:
                          type: string
                        tags:
                          type: array
                          items:
                            type: string
                    hostname:
                      type: string
                    token:
                      type: string
                  required:
                    - organization
                    - workspaces
                backendConfig:
                  type: object
                  properties:
                    disable:
                      type: boolean
                    customConfiguration:
                      type: string
                    secretSuffix:
                      type: string
                    inClusterConfig:
                      type: boolean
                    configPath:
                      type: string
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                backendConfigsFrom:
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        enum:
                          - Secret
                          - ConfigMap
                      name:
                        type: string
                      optional:
                        type: boolean
                      keys:
                        type: array
                        items:
                          type: string
                    required:
                      - kind
                      - name
                tfstate:
                  type: object
                  properties:
                    forceUnlock:
                      type: string
                      enum:
                        - "no"
                        - "yes"
                        - auto
                    lockIdentifier:
                      type: string
                    lockTimeout:
                      type: string
                healthChecks:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      type:
                        type: string
                        enum:
                          - tcp
                          - http
                      address:
                        type: string
                      url:
                        type: string
                      timeout:
                        type: string
                    required:
                      - name
                      - type
                webhooks:
                  type: array
                  items:
                    type: object
                    properties:
                      stage:
                        type: string
                        enum:
                          - post-planning
                      enabled:
                        type: boolean
                      url:
                        type: string
                      payloadType:
                        type: string
                      testExpression:
                        type: string
                      errorMessageTemplate:
                        type: string
                    required:
                      - url
                      - testExpression
                serviceAccountName:
                  type: string
                alwaysCleanupRunnerPod:
                  type: boolean
                runnerTerminationGracePeriodSeconds:
                  type: integer
                  format: int64
                runnerPodTemplate:
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                    spec:
                      type: object
                      properties:
                        image:
                          type: string
                        env:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              value:
                                type: string
                              valueFrom:
                                type: object
                                properties:
                                  secretKeyRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                      key:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                      - name
                                      - key
                                  configMapKeyRef:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                      key:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                      - name
                                      - key
                                  fieldRef:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  resourceFieldRef:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  fileKeyRef:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                            required:
                              - name
                        envFrom:
                          type: array
                          items:
                            type: object
                            properties:
                              prefix:
                                type: string
                              secretRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                  - name
                              configMapRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                  - name
                        volumes:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        volumeMounts:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        securityContext:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        resources:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        initContainers:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        nodeSelector:
                          type: object
                          additionalProperties:
                            type: string
                        affinity:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        tolerations:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        hostAliases:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        priorityClassName:
                          type: string
              required:
                - sourceRef
                - interval
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                      observedGeneration:
                        type: integer
                        format: int64
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                lastHandledReconcileAt:
                  type: string
                lastAttemptedRevision:
                  type: string
                lastPlannedRevision:
                  type: string
                lastAppliedRevision:
                  type: string
                lastPlannedGeneration:
                  type: integer
                  format: int64
                lastPlanAt:
                  type: string
                lastSuccessfulReconcileAt:
                  type: string
                lastDriftDetectedAt:
                  type: string
                lastAppliedByDriftDetectionAt:
                  type: string
                availableOutputs:
                  type: array
                  items:
                    type: string
                plan:
                  type: object
                  properties:
                    pending:
                      type: string
                    lastApplied:
                      type: string
                    isDestroyPlan:
                      type: boolean
                    isDriftDetectionPlan:
                      type: boolean
                lock:
                  type: object
                  properties:
                    pending:
                      type: string
                    lastApplied:
                      type: string
                inventory:
                  type: object
                  properties:
                    entries:
                      type: array
                      items:
                        type: object
                        properties:
                          "n":
                            type: string
                          t:
                            type: string
                          id:
                            type: string
                        required:
                          - "n"
                          - t
                          - id
                  required:
                    - entries
                reconciliationFailures:
                  type: integer
                  format: int64
              default:
                observedGeneration: -1
