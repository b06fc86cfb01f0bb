# Generated from libs/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runnerpools.terrapulse.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: terrapulse.dev
  scope: Namespaced
  names:
    kind: RunnerPool
    plural: runnerpools
    singular: runnerpool
    categories:
      - terrapulse
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - type: string
          name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - type: string
          name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - type: integer
          name: Idle
          jsonPath: .status.idle
        - type: integer
          name: Busy
          jsonPath: .status.busy
        - type: integer
          name: Starting
          jsonPath: .status.starting
        - type: integer
          name: Queued
          jsonPath: .status.queued
        - type: integer
          name: Max
          jsonPath: .spec.maxRunners
        - type: date
          name: Age
          jsonPath: .metadata.creationTimestamp
        - type: string
          name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: Keeps runners started in advance for a namespace's Stacks, and limits the number of runners.
          required:
            - spec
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
                minIdle:
                  type: integer
                  format: int64
                  minimum: 0
                  description: How many runners to keep connected and free. With 0, runners start only when needed.
                  default: 1
                maxRunners:
                  type: integer
                  format: int64
                  minimum: 1
                  maximum: 10000
                  description: The maximum number of runners, busy and free together.
                  default: 10
                idleTimeout:
                  default: 5m
                  description: How long a free runner may stay unused before it is stopped. The pool always keeps `minIdle` free runners.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                      message: must be between 1s and 500h
                maxRunsPerRunner:
                  type: integer
                  format: int64
                  minimum: 1
                  description: How many Runs one runner may serve. If this is above 1, runners are cleaned and reused, so the Stacks that use the pool must trust each other.
                  default: 1
                podTemplate:
                  description: A template that is merged into the default pod for each of the pool's runners. Kubernetes only.
                  type: object
                  properties:
                    metadata:
                      description: The pod's labels and annotations.
                      type: object
                      properties:
                        labels:
                          description: Labels to add to the pod.
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          description: Annotations to add to the pod.
                          type: object
                          additionalProperties:
                            type: string
                    spec:
                      description: A partial pod spec. The container that runs the engine is named `runner`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                providerCache:
                  description: Caches downloaded providers and engines for all the pool's runners. On the local platform, set it to `{}` to turn the cache on.
                  type: object
                  properties:
                    volume:
                      description: "The volume for the cache, written as in a pod spec but without `name`, such as `{persistentVolumeClaim: {claimName: x}}`. Kubernetes only."
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxSize:
                      description: "Above this size, the least recently used providers and engines are removed from the cache. Default: 3Gi for a cache in an `emptyDir`, and otherwise the chart's `providerCache.maxSize`, which is 10Gi."
                      type: string
                      maxLength: 16
                      pattern: ^[1-9][0-9]*(Mi|Gi|Ti)$
              x-kubernetes-validations:
                - rule: self.minIdle <= self.maxRunners
                  message: minIdle cannot be more than maxRunners
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                  description: The `metadata.generation` that this status is about.
                conditions:
                  description: One condition, `Ready`. It becomes True when the pool first has `minIdle` runners, and stays True while new runners can start.
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        description: Whether the condition is true.
                      reason:
                        type: string
                        description: The reason for the status, as one word that a program can match.
                      message:
                        type: string
                        description: The reason for the status, in sentences.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When `status` last changed.
                      observedGeneration:
                        type: integer
                        format: int64
                        description: The `metadata.generation` that the condition is about.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                idle:
                  type: integer
                  format: int64
                  description: How many runners are connected and free. This count and the other counts can be one second out of date.
                busy:
                  type: integer
                  format: int64
                  description: How many runners are in use by Runs.
                starting:
                  type: integer
                  format: int64
                  description: How many free runners have not yet connected to the control plane.
                queued:
                  type: integer
                  format: int64
                  description: How many Runs are waiting for one of the pool's runners.
                failure:
                  description: Why a runner cannot start.
                  type: object
                  properties:
                    reason:
                      type: string
                      description: One of the documented reasons, such as `PlanFailed`.
                    stage:
                      type: string
                      description: The stage in which the failure happened.
                    message:
                      type: string
                      description: What happened.
                    hint:
                      type: string
                      description: What to do about it.
                    evidence:
                      type: array
                      items:
                        type: string
                      description: What was observed, such as lines of output or Events.
                    terminal:
                      description: True if retrying cannot fix the failure.
                      type: boolean
                  required:
                    - reason
                    - stage
                    - message
                    - hint
                    - evidence
                retryAt:
                  description: After a failure, the earliest time at which another runner is started.
                  type: string
                  format: date-time
              default:
                observedGeneration: -1
