# Generated from libs/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notifiers.terrapulse.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: terrapulse.dev
  scope: Namespaced
  names:
    kind: Notifier
    plural: notifiers
    singular: notifier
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
        - type: string
          name: Format
          jsonPath: .spec.format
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
          description: Sends messages about a namespace's Stacks to Slack, Teams or a webhook.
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
                format:
                  type: string
                  enum:
                    - Slack
                    - Teams
                    - JSON
                  description: The format of the messages.
                secretRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The name of the object, in the Stack's namespace.
                  required:
                    - name
                  description: A Secret with the key `address`, and for `JSON` a signing `token`.
                stackSelector:
                  description: "The namespace's Stacks to report on. Default: all of them."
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
                "on":
                  description: "The events to report. Default: all of them."
                  minItems: 1
                  maxItems: 5
                  type: array
                  items:
                    type: string
                    enum:
                      - Failed
                      - AwaitingApproval
                      - Drifted
                      - Applied
                      - Recovered
                "true":
                  description: The same as `on`. kubectl and Helm follow YAML 1.1, and send an unquoted `on` under this name.
                  minItems: 1
                  maxItems: 5
                  type: array
                  items:
                    type: string
                    enum:
                      - Failed
                      - AwaitingApproval
                      - Drifted
                      - Applied
                      - Recovered
              required:
                - format
                - secretRef
              x-kubernetes-validations:
                - rule: "!(has(self.on) && has(self.__true__))"
                  message: set only one of on and true, which is how kubectl and Helm read an unquoted on
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                  description: The `metadata.generation` that this status is about.
                conditions:
                  description: One condition, `Ready`. It is False while messages cannot be delivered.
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
                  description: Why messages cannot be delivered.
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
                lastDeliveredAt:
                  description: When a message was last delivered.
                  type: string
                  format: date-time
                droppedEvents:
                  type: integer
                  format: int64
                  description: How many events the Notifier has given up on since it was created.
              default:
                observedGeneration: -1
