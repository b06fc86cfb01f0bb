# Generated from libs/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.terrapulse.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: terrapulse.dev
  scope: Namespaced
  names:
    kind: Policy
    plural: policies
    singular: policy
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
          name: Stacks
          jsonPath: .status.stacks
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
          description: Rules that Stacks' plans must pass, and the times at which they may be applied.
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
                namespaceSelector:
                  description: "Only for a Policy in the control plane's namespace: the namespaces that it holds for. Default: all of them."
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all be present, with these values.
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      description: Tests that must all pass.
                      maxItems: 20
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 317
                            description: The label's key.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label is tested.
                          values:
                            description: The values for `In` and `NotIn`.
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              maxLength: 63
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: (has(self.values) && size(self.values) > 0) == (self.operator in ['In', 'NotIn'])
                            message: In and NotIn need values, and Exists and DoesNotExist take none
                stackSelector:
                  description: "The Stacks that the Policy holds for. Default: all of them. A Stack that has matched once stays covered if its labels change, until this selector changes."
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all be present, with these values.
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      description: Tests that must all pass.
                      maxItems: 20
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 317
                            description: The label's key.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label is tested.
                          values:
                            description: The values for `In` and `NotIn`.
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              maxLength: 63
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: (has(self.values) && size(self.values) > 0) == (self.operator in ['In', 'NotIn'])
                            message: In and NotIn need values, and Exists and DoesNotExist take none
                exclude:
                  description: Stacks that the Policy does not hold for, as `NAMESPACE/NAME`, or as `NAME` in the Policy's namespace.
                  maxItems: 1000
                  type: array
                  items:
                    type: string
                    maxLength: 317
                    pattern: ^([a-z0-9-]+\/)?[a-z0-9.-]+$
                rego:
                  description: Rules that judge each plan. They follow conftest's `deny`, `violation` and `warn`, and add `hold`.
                  type: object
                  properties:
                    inline:
                      description: The files, by name. Rules go in `.rego` files, and data in `.json` or `.yaml` files.
                      type: object
                      additionalProperties:
                        type: string
                    configMapRef:
                      description: A ConfigMap whose keys are the files.
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The ConfigMap's name, in the Policy's namespace.
                      required:
                        - name
                    packages:
                      description: "The packages whose rules count, like conftest's `--namespace`. Default: every package."
                      minItems: 1
                      maxItems: 50
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                  x-kubernetes-validations:
                    - rule: "(has(self.inline) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) == 1"
                      message: set exactly one of inline and configMapRef
                protect:
                  description: Patterns of resource addresses, in which `*` matches any text. A plan that deletes, replaces or forgets a match waits for a person's approval.
                  minItems: 1
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 1024
                windows:
                  description: The times at which an apply may start.
                  minItems: 1
                  maxItems: 20
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        enum:
                          - Allow
                          - Deny
                        description: If a Policy has `Allow` windows, one of them must be open. No `Deny` window may be open.
                      schedule:
                        type: string
                        maxLength: 128
                        pattern: ^\s*(\S+\s+){4}\S+\s*$
                        description: When the window opens, as a cron schedule of five fields.
                      duration:
                        type: string
                        maxLength: 32
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        x-kubernetes-validations:
                          - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                            message: must be between 1s and 500h
                        description: How long the window stays open.
                      timeZone:
                        default: UTC
                        description: The schedule's time zone, such as `Europe/Berlin`.
                        type: string
                        maxLength: 64
                    required:
                      - kind
                      - schedule
                      - duration
              x-kubernetes-validations:
                - rule: has(self.rego) || has(self.protect) || has(self.windows)
                  message: set at least one of rego, protect and windows
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                  description: The `metadata.generation` that this status is about.
                conditions:
                  description: One condition, `Ready`. While it is False, no plan of a Stack that the Policy covers is applied.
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
                failure:
                  description: What is wrong with the Policy.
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
                stacks:
                  type: integer
                  format: int64
                  description: How many Stacks the Policy covers.
                rules:
                  description: The first 100 Rego rules that judge plans, such as `main.deny`.
                  type: array
                  items:
                    type: string
                window:
                  description: Set if the Policy has `windows`.
                  type: object
                  properties:
                    open:
                      type: boolean
                      description: Whether the Policy's windows let an apply start now.
                    until:
                      description: When that next changes.
                      type: string
                      format: date-time
                  required:
                    - open
              default:
                observedGeneration: -1
