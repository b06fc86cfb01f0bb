# Generated from libs/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stacks.terrapulse.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: terrapulse.dev
  scope: Namespaced
  names:
    kind: Stack
    plural: stacks
    singular: stack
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
          name: Run
          jsonPath: .status.lastRun.name
        - type: string
          name: Revision
          jsonPath: .status.lastAppliedRevision
          priority: 1
        - type: date
          name: Age
          jsonPath: .metadata.creationTimestamp
        - type: string
          name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
      schema:
        openAPIV3Schema:
          type: object
          description: A root module with its inputs and its state, which Terrapulse keeps applied.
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
                source:
                  type: object
                  properties:
                    git:
                      description: A git repository.
                      type: object
                      properties:
                        url:
                          type: string
                          maxLength: 2048
                          pattern: ^[^-\s][^\n]*$
                          description: An http, https, ssh or git URL, or user@host:path. On the local platform, also a path or a file URL.
                        branch:
                          description: "The branch to follow. With no branch, tag or commit: the repository's default."
                          type: string
                          maxLength: 255
                          pattern: ^[^-\s~^:?*[\\][^\s~^:?*[\\]*$
                        tag:
                          description: The tag to follow.
                          type: string
                          maxLength: 255
                          pattern: ^[^-\s~^:?*[\\][^\s~^:?*[\\]*$
                        commit:
                          description: The full id of one commit.
                          type: string
                          pattern: ^[0-9a-f]{40}$
                        interval:
                          default: 1m
                          description: How often to look for a new commit.
                          type: string
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          x-kubernetes-validations:
                            - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                              message: must be between 1s and 500h
                      required:
                        - url
                      x-kubernetes-validations:
                        - rule: "(has(self.branch) ? 1 : 0) + (has(self.tag) ? 1 : 0) + (has(self.commit) ? 1 : 0) <= 1"
                          message: set at most one of branch, tag and commit
                    inline:
                      description: The files themselves, by path.
                      type: object
                      additionalProperties:
                        type: string
                    directory:
                      description: A folder, relative to the manifest, which is watched for changes. Local platform only.
                      type: string
                      minLength: 1
                  x-kubernetes-validations:
                    - rule: "(has(self.git) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.directory) ? 1 : 0) == 1"
                      message: set exactly one of git, inline and directory
                  description: Where the module comes from. Exactly one kind.
                path:
                  description: "The root module's folder within the source. Default: the source's root."
                  type: string
                  maxLength: 1024
                  x-kubernetes-validations:
                    - rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')"
                      message: must be relative to the source's root, without '..'
                engine:
                  type: object
                  properties:
                    name:
                      description: "Unset: tofu if the runner has it, otherwise terraform, and the same from then on."
                      type: string
                      enum:
                        - tofu
                        - terraform
                workspace:
                  default: default
                  description: The engine's workspace. It is created if it does not exist.
                  type: string
                  maxLength: 63
                  pattern: ^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$
                vars:
                  description: Input variables, of any type. They win over the module's own .tfvars files.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                approval:
                  default: {}
                  type: object
                  properties:
                    mode:
                      default: Manual
                      description: Whether a plan with changes waits for `terrapulse approve`.
                      type: string
                      enum:
                        - Manual
                        - Auto
                backend:
                  description: Where the state is kept.
                  default: {}
                  type: object
                  properties:
                    mode:
                      default: Auto
                      description: "`Auto`: the module's remote backend or `cloud` block if it has one, otherwise Managed state. `Managed` overrides the module's. `Module` requires it."
                      type: string
                      enum:
                        - Auto
                        - Managed
                        - Module
                    type:
                      description: A backend such as `s3`, which wholly replaces the module's own block.
                      type: string
                      maxLength: 32
                      pattern: ^[a-z][a-z0-9_]*$
                      x-kubernetes-validations:
                        - rule: self != 'local'
                          message: cannot be local; use mode Managed
                    configFiles:
                      description: Files for `-backend-config`, relative to the source's root.
                      maxItems: 32
                      type: array
                      items:
                        type: string
                        maxLength: 1024
                        x-kubernetes-validations:
                          - rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')"
                            message: must be relative to the source's root, without '..'
                    configFrom:
                      description: Each key is a setting of the backend. Wins over `configFiles`.
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        properties:
                          secretRef:
                            description: Its values are masked in logs and status.
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: In the Stack's namespace.
                            required:
                              - name
                          configMapRef:
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: In the Stack's namespace.
                            required:
                              - name
                          keys:
                            description: "Default: every key."
                            type: array
                            items:
                              type: string
                          optional:
                            description: Carry on if the object, or one of `keys`, is missing.
                            type: boolean
                        x-kubernetes-validations:
                          - rule: has(self.secretRef) != has(self.configMapRef)
                            message: set exactly one of secretRef and configMapRef
                    config:
                      description: Settings of the backend. Wins over `configFrom`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    stateName:
                      description: "Managed state's `secret_suffix`. Default: the Stack's name."
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$
                    requireExistingState:
                      description: Stop with `StateMissing` rather than start from nothing.
                      type: boolean
                    lockTimeout:
                      default: 10m
                      description: How long an apply waits for someone else's lock.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                  x-kubernetes-validations:
                    - rule: (self.?mode.orValue('') != 'Managed' && !has(self.stateName)) || (self.?mode.orValue('') != 'Module' && !has(self.type) && !has(self.config) && !has(self.configFiles) && !has(self.configFrom))
                      message: mode Managed and stateName cannot be combined with mode Module, type, config, configFiles, configFrom
                outputs:
                  type: object
                  properties:
                    secret:
                      description: "Writes each output as a key: a string as it is, anything else as JSON with its type in `<key>__type`."
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: A Secret in the Stack's namespace, which the Stack creates.
                      required:
                        - name
                deletionPolicy:
                  default: Orphan
                  description: Whether deleting the Stack leaves its resources, or destroys them without a further approval.
                  type: string
                  enum:
                    - Orphan
                    - Destroy
                timeouts:
                  description: The deadline of each stage.
                  default: {}
                  type: object
                  properties:
                    schedule:
                      default: 10m
                      description: For the runner pod to be accepted and given a node.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    start:
                      default: 5m
                      description: For the runner to start, once it has a node.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    handshake:
                      default: 15s
                      description: For the agent to connect and be welcomed.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    heartbeat:
                      default: 15s
                      description: How long either side may be silent.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    plan:
                      default: 1h
                      description: For init and plan together.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    apply:
                      default: 4h
                      description: For the apply. After it the engine is interrupted and saves its state.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                runner:
                  description: The runner pod. Kubernetes only.
                  type: object
                  properties:
                    serviceAccountName:
                      description: The runner pod's identity. It needs no permissions.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    podTemplate:
                      description: Laid over the default runner pod.
                      type: object
                      properties:
                        metadata:
                          type: object
                          properties:
                            labels:
                              description: Added to the pod.
                              type: object
                              additionalProperties:
                                type: string
                            annotations:
                              description: Added to the pod.
                              type: object
                              additionalProperties:
                                type: string
                        spec:
                          description: A partial pod spec. The container that runs the engine is named `runner`.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
              required:
                - source
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                conditions:
                  description: "`Ready`, `Reconciling` and `Stalled`, as kstatus reads them."
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                        format: date-time
                      observedGeneration:
                        type: integer
                        format: int64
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
                  description: What is wrong now.
                  type: object
                  properties:
                    reason:
                      type: string
                      description: A name from the reason catalogue.
                    stage:
                      type: string
                      description: Where it happened.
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
                      description: What was seen.
                    terminal:
                      description: Retrying cannot mend it.
                      type: boolean
                  required:
                    - reason
                    - stage
                    - message
                    - hint
                    - evidence
                lastRun:
                  description: The newest Run. No Run executes unless it is named here.
                  type: object
                  properties:
                    name:
                      type: string
                    phase:
                      description: Unset until the Run exists.
                      type: string
                    trigger:
                      type: string
                    revision:
                      type: string
                    fingerprint:
                      type: string
                      description: A hash of the source's content and the inputs.
                    generation:
                      type: integer
                      format: int64
                      description: The Stack's newest generation that was seen to have these inputs while the Run was active.
                    target:
                      type: object
                      properties:
                        workspace:
                          type: string
                        name:
                          type: string
                          description: Managed state's `secret_suffix`.
                      required:
                        - workspace
                        - name
                      description: The state that it works on.
                    destroy:
                      description: The Stack is being deleted, and this Run destroys its resources.
                      type: boolean
                  required:
                    - name
                    - trigger
                    - revision
                    - fingerprint
                    - generation
                    - target
                lastAppliedRevision:
                  type: string
                lastHandledRequest:
                  description: The last value of the `terrapulse.dev/requested-at` annotation.
                  type: string
                pendingPlan:
                  description: The plan that is waiting for approval.
                  type: object
                  properties:
                    id:
                      type: string
                      description: Names one saved plan, which is applied at most once.
                    changes:
                      type: object
                      properties:
                        create:
                          type: integer
                          format: int64
                        update:
                          type: integer
                          format: int64
                        replace:
                          type: integer
                          format: int64
                        delete:
                          type: integer
                          format: int64
                        import:
                          type: integer
                          format: int64
                        move:
                          type: integer
                          format: int64
                        forget:
                          type: integer
                          format: int64
                        outputs:
                          type: integer
                          format: int64
                      required:
                        - create
                        - update
                        - replace
                        - delete
                        - import
                        - move
                        - forget
                        - outputs
                    hold:
                      description: Why only a person may approve it, whatever the approval mode.
                      type: string
                  required:
                    - id
                    - changes
                engine:
                  description: The engine that last ran, which is used until spec.engine says otherwise.
                  type: object
                  properties:
                    name:
                      type: string
                    version:
                      type: string
                  required:
                    - name
                    - version
                state:
                  description: Its Managed state, as the ledger has it. This stops the Stack if both are deleted together.
                  type: object
                  properties:
                    workspace:
                      type: string
                    name:
                      type: string
                      description: Managed state's `secret_suffix`.
                    lineage:
                      type: string
                  required:
                    - workspace
                    - name
                    - lineage
                retry:
                  type: object
                  properties:
                    failures:
                      type: integer
                      format: int64
                      description: Runs that have failed in a row with these inputs.
                    nextAt:
                      type: string
                      format: date-time
                    first:
                      type: object
                      properties:
                        reason:
                          type: string
                          description: A name from the reason catalogue.
                        stage:
                          type: string
                          description: Where it happened.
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
                          description: What was seen.
                        terminal:
                          description: Retrying cannot mend it.
                          type: boolean
                      required:
                        - reason
                        - stage
                        - message
                        - hint
                        - evidence
                      description: The first failure, which later ones may only follow from.
                    last:
                      type: object
                      properties:
                        reason:
                          type: string
                          description: A name from the reason catalogue.
                        stage:
                          type: string
                          description: Where it happened.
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
                          description: What was seen.
                        terminal:
                          description: Retrying cannot mend it.
                          type: boolean
                      required:
                        - reason
                        - stage
                        - message
                        - hint
                        - evidence
                  required:
                    - failures
                    - first
                    - last
                outputsSecret:
                  description: The Secret that the outputs were last written to.
                  type: string
              default:
                observedGeneration: -1
