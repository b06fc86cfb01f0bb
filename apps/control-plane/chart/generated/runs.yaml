# Generated from libs/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runs.terrapulse.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: terrapulse.dev
  scope: Namespaced
  names:
    kind: Run
    plural: runs
    singular: run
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
          name: Stack
          jsonPath: .spec.stack
          priority: 1
        - type: string
          name: Phase
          jsonPath: .status.phase
        - type: string
          name: Reason
          jsonPath: .status.failure.reason
        - type: string
          name: Trigger
          jsonPath: .status.trigger
        - type: string
          name: Approver
          jsonPath: .status.approver
        - type: string
          name: Plan
          jsonPath: .status.plan.id
          priority: 1
        - type: date
          name: Age
          jsonPath: .metadata.creationTimestamp
        - type: string
          name: Message
          jsonPath: .status.message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: One plan of a Stack, and the apply of that plan.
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
                stack:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be changed
                  description: The Stack, in the same namespace, that this Run plans and applies.
                planOnly:
                  description: If true, the Run makes a plan for review only. The plan is never applied.
                  type: boolean
                refreshOnly:
                  description: If true, the Run updates the state to match the real resources, and changes no resource.
                  type: boolean
                destroy:
                  description: If true, the Run destroys the Stack's resources. After this Run, the Stack's next plan needs a person's approval.
                  type: boolean
                replace:
                  description: The addresses of resources to replace, as with `-replace`.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 1024
                targets:
                  description: Limits the plan to these resources and modules, as `-target` does. After this Run, the Stack's next plan needs a person's approval.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 1024
                stateCommand:
                  description: Makes the Run read or edit the state, instead of planning. It changes no resource. After an edit, the Stack's next plan needs a person's approval. `terrapulse state list`, `show`, `mv`, `rm` and `import` set this field.
                  type: object
                  properties:
                    name:
                      type: string
                      enum:
                        - list
                        - show
                        - mv
                        - rm
                        - import
                      description: "`list` and `show` read the state. `mv`, `rm` and `import` edit it, once a person has approved."
                    addresses:
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: ^[^-]
                      description: "The addresses, in the order of the engine's command. For `mv`: the old address, then the new one."
                    id:
                      description: "For `import`: the id to import by. Anyone who can read the Run can read it, so never give a secret."
                      type: string
                      minLength: 1
                      maxLength: 2048
                  required:
                    - name
                    - addresses
                  x-kubernetes-validations:
                    - rule: ((self.name == 'list' && size(self.addresses) >= 0 && size(self.addresses) <= 100) || (self.name == 'show' && size(self.addresses) >= 1 && size(self.addresses) <= 1) || (self.name == 'mv' && size(self.addresses) >= 2 && size(self.addresses) <= 2) || (self.name == 'rm' && size(self.addresses) >= 1 && size(self.addresses) <= 100) || (self.name == 'import' && size(self.addresses) >= 1 && size(self.addresses) <= 1)) && (self.name == 'import') == has(self.id)
                      message: show takes one address, mv two, rm at least one, and import one address and an id; no other command takes an id
                recover:
                  description: Makes this Run a recovery, which plans the import of resources that a killed apply left out of the state. Entries that earlier recoveries gave in `ids` and `create` still apply. `terrapulse recover` sets this field.
                  type: object
                  properties:
                    ids:
                      description: A map from a resource's address to the id to import it by. Anyone who can read the Run can read these ids, so never give a secret value.
                      type: object
                      additionalProperties:
                        type: string
                        minLength: 1
                        maxLength: 2048
                    create:
                      description: The addresses of resources that the plan should create instead of importing. List a resource here if it does not exist, or if you have deleted it.
                      maxItems: 1000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                preview:
                  description: Marks the Run as a preview for this PullRequest. Only the control plane sets this field, and a Run that the PullRequest does not name is cancelled.
                  type: object
                  properties:
                    namespace:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                      description: The PullRequest's namespace.
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The PullRequest's name.
                  required:
                    - namespace
                    - name
                approval:
                  description: Approves the waiting plan. `terrapulse approve` sets it.
                  type: object
                  properties:
                    planId:
                      type: string
                      minLength: 1
                      maxLength: 64
                      description: The id of the plan to approve. It must equal `status.plan.id`.
                    approver:
                      type: string
                      minLength: 1
                      maxLength: 256
                      description: Who approves. On Kubernetes this must be the user name of whoever sets the field.
                    wave:
                      description: Makes the plan wait for other plans. `terrapulse approve --group ID` sets it.
                      type: object
                      properties:
                        rollout:
                          type: string
                          minLength: 1
                          maxLength: 64
                          description: An id that is shared by the approvals that were given together, and is never used again.
                        number:
                          type: integer
                          format: int64
                          minimum: 1
                          description: The number of this plan's wave, from 1.
                        after:
                          maxItems: 100
                          type: array
                          items:
                            type: object
                            properties:
                              namespace:
                                type: string
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                                description: The Run's namespace.
                              stack:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The Run's Stack.
                              run:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The Run that made the plan.
                              planId:
                                type: string
                                minLength: 1
                                maxLength: 64
                                description: The plan's id.
                              required:
                                description: True if a dependency between the two Stacks requires this plan to be applied first. Any other plan is passed over if it is superseded.
                                type: boolean
                            required:
                              - namespace
                              - stack
                              - run
                              - planId
                          description: "The plans to apply first: those of the previous wave, and those of the dependencies."
                      required:
                        - rollout
                        - number
                        - after
                  required:
                    - planId
                    - approver
                cancel:
                  description: Stops the Run. If it is applying, the engine gets one interrupt signal, so that it saves its state before it stops. `terrapulse cancel` sets this field.
                  type: boolean
              required:
                - stack
              x-kubernetes-validations:
                - rule: "(self.?refreshOnly.orValue(false) ? 1 : 0) + (self.?destroy.orValue(false) ? 1 : 0) + (size(self.?replace.orValue([])) > 0 ? 1 : 0) <= 1"
                  message: set at most one of refreshOnly, destroy and replace
                - rule: "!has(self.recover) || !(self.?refreshOnly.orValue(false) || self.?destroy.orValue(false) || size(self.?replace.orValue([])) > 0 || size(self.?targets.orValue([])) > 0)"
                  message: recover cannot be combined with refreshOnly, destroy, replace or targets
                - rule: "!has(self.stateCommand) || !(has(self.recover) || self.?refreshOnly.orValue(false) || self.?destroy.orValue(false) || size(self.?replace.orValue([])) > 0 || size(self.?targets.orValue([])) > 0)"
                  message: stateCommand cannot be combined with refreshOnly, destroy, replace, targets or recover
                - rule: "has(self.planOnly) ? has(oldSelf.planOnly) && self.planOnly == oldSelf.planOnly : !has(oldSelf.planOnly)"
                  message: planOnly cannot be changed
                - rule: "has(self.refreshOnly) ? has(oldSelf.refreshOnly) && self.refreshOnly == oldSelf.refreshOnly : !has(oldSelf.refreshOnly)"
                  message: refreshOnly cannot be changed
                - rule: "has(self.destroy) ? has(oldSelf.destroy) && self.destroy == oldSelf.destroy : !has(oldSelf.destroy)"
                  message: destroy cannot be changed
                - rule: "has(self.replace) ? has(oldSelf.replace) && self.replace == oldSelf.replace : !has(oldSelf.replace)"
                  message: replace cannot be changed
                - rule: "has(self.targets) ? has(oldSelf.targets) && self.targets == oldSelf.targets : !has(oldSelf.targets)"
                  message: targets cannot be changed
                - rule: "has(self.stateCommand) ? has(oldSelf.stateCommand) && self.stateCommand == oldSelf.stateCommand : !has(oldSelf.stateCommand)"
                  message: stateCommand cannot be changed
                - rule: "has(self.recover) ? has(oldSelf.recover) && self.recover == oldSelf.recover : !has(oldSelf.recover)"
                  message: recover cannot be changed
                - rule: "has(self.preview) ? has(oldSelf.preview) && self.preview == oldSelf.preview : !has(oldSelf.preview)"
                  message: preview cannot be changed
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: How far the Run has got. `Succeeded`, `Failed`, `Cancelled` and `Superseded` are final.
                stage:
                  type: string
                  description: The stage that the Run is in, or ended in.
                message:
                  type: string
                  description: What the Run is doing, or how it ended.
                conditions:
                  description: One condition, `Succeeded`, which is Unknown until the Run has ended.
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
                trigger:
                  description: Why the Run was made.
                  type: string
                revision:
                  description: The version of the source.
                  type: string
                destroy:
                  description: True if the Run destroys the resources of a Stack that is being deleted.
                  type: boolean
                options:
                  description: The Run's options, as they were when its Stack allowed it to start. Unset for an ordinary plan and apply.
                  type: object
                  properties:
                    planOnly:
                      description: If true, the Run makes a plan for review only. The plan is never applied.
                      type: boolean
                    refreshOnly:
                      description: If true, the Run updates the state to match the real resources, and changes no resource.
                      type: boolean
                    destroy:
                      description: If true, the Run destroys the Stack's resources. After this Run, the Stack's next plan needs a person's approval.
                      type: boolean
                    replace:
                      description: The addresses of resources to replace, as with `-replace`.
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                    targets:
                      description: Limits the plan to these resources and modules, as `-target` does. After this Run, the Stack's next plan needs a person's approval.
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 1024
                    stateCommand:
                      description: Makes the Run read or edit the state, instead of planning. It changes no resource. After an edit, the Stack's next plan needs a person's approval. `terrapulse state list`, `show`, `mv`, `rm` and `import` set this field.
                      type: object
                      properties:
                        name:
                          type: string
                          description: "`list` and `show` read the state. `mv`, `rm` and `import` edit it, once a person has approved."
                        addresses:
                          maxItems: 100
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            pattern: ^[^-]
                          description: "The addresses, in the order of the engine's command. For `mv`: the old address, then the new one."
                        id:
                          description: "For `import`: the id to import by. Anyone who can read the Run can read it, so never give a secret."
                          type: string
                          minLength: 1
                          maxLength: 2048
                      required:
                        - name
                        - addresses
                      x-kubernetes-validations:
                        - rule: ((self.name == 'list' && size(self.addresses) >= 0 && size(self.addresses) <= 100) || (self.name == 'show' && size(self.addresses) >= 1 && size(self.addresses) <= 1) || (self.name == 'mv' && size(self.addresses) >= 2 && size(self.addresses) <= 2) || (self.name == 'rm' && size(self.addresses) >= 1 && size(self.addresses) <= 100) || (self.name == 'import' && size(self.addresses) >= 1 && size(self.addresses) <= 1)) && (self.name == 'import') == has(self.id)
                          message: show takes one address, mv two, rm at least one, and import one address and an id; no other command takes an id
                planAs:
                  description: "Set if the Stack has `spec.planAs`. `Reader`: the plan runs under that identity. `RepairOnly`: the Run makes no plan, and only unlocks or restores the state, under the apply's identity."
                  type: string
                moduleVersion:
                  description: The version of the registry module that the Run plans and applies.
                  type: string
                downloads:
                  description: The time spent downloading engines and providers. A plan or an apply is listed only if its downloads took 2 s or more.
                  type: array
                  items:
                    type: object
                    properties:
                      job:
                        type: string
                        description: Whether the plan or the apply made these downloads.
                      durationMs:
                        type: integer
                        format: int64
                        description: How long the downloads took, in milliseconds.
                      items:
                        type: array
                        items:
                          type: string
                        description: The engines and providers that were downloaded, up to ten.
                      cached:
                        type: boolean
                        description: True if all the downloads were kept in a cache for later Runs.
                      mirrored:
                        type: boolean
                        description: True if the runner was set to download through Terrapulse's caching mirror.
                    required:
                      - job
                      - durationMs
                      - items
                      - cached
                      - mirrored
                target:
                  description: The state that the Run works on. Set once the Stack has allowed the Run to start.
                  type: object
                  properties:
                    workspace:
                      type: string
                      description: The engine's workspace.
                    name:
                      type: string
                      description: The name of the state. If Terrapulse stores the state, it is in the Secret `tfstate-<workspace>-<name>`.
                  required:
                    - workspace
                    - name
                basis:
                  description: The Stack, module and variable sources that the plan was made from. If they differ from those of the last apply, the plan may need a person's approval.
                  type: object
                  properties:
                    stackUid:
                      type: string
                      description: The Stack's uid, which distinguishes it from an earlier Stack with the same name.
                    module:
                      type: string
                      description: Identifies the root module by its source and path, without a branch, tag or version.
                    variables:
                      type: array
                      items:
                        type: object
                        properties:
                          origin:
                            type: string
                            description: Where the variables come from, such as `Stack infra/network`, `spec.vars` or a file in the source.
                          external:
                            description: True if the origin is another Stack, a Secret or a ConfigMap. Such an origin can change without an edit to this Stack or its source.
                            type: boolean
                          names:
                            type: array
                            items:
                              type: string
                            description: The names of the variables that the origin sets.
                        required:
                          - origin
                          - names
                      description: Where the variables come from. If several entries set a variable, the last entry wins.
                    unset:
                      description: The variables that the module declares, but that no entry of `variables` sets. Omitted if the control plane cannot read the module's files, for example because the runner downloads them.
                      type: array
                      items:
                        type: string
                    inPlan:
                      description: Which variables were set, according to the engine's plan. This also covers variables that the control plane cannot see, such as a Terragrunt unit's inputs.
                      type: object
                      properties:
                        set:
                          type: array
                          items:
                            type: string
                          description: The variables with a value other than their default.
                        defaulted:
                          type: array
                          items:
                            type: string
                          description: The variables that have their default value.
                      required:
                        - set
                        - defaulted
                    targets:
                      description: The Stack's `spec.targets`, if it has any.
                      type: array
                      items:
                        type: string
                  required:
                    - stackUid
                    - module
                    - variables
                epoch:
                  type: integer
                  format: int64
                  description: Terrapulse keeps a counter, the epoch, that rises with each apply and each edit of the state. This field is the counter's value when planning began. If the counter has risen since then, the plan is stale and cannot be applied.
                startedAt:
                  type: string
                  format: date-time
                  description: When the control plane first saw the Run.
                finishedAt:
                  description: When the Run ended.
                  type: string
                  format: date-time
                timeline:
                  type: array
                  items:
                    type: object
                    properties:
                      stage:
                        type: string
                        description: The stage.
                      startedAt:
                        type: string
                        format: date-time
                        description: When the stage began.
                      finishedAt:
                        description: When the stage ended.
                        type: string
                        format: date-time
                    required:
                      - stage
                      - startedAt
                  description: The stages that the Run has entered so far, with their times.
                runner:
                  description: The current runner, or the last one.
                  type: object
                  properties:
                    name:
                      type: string
                      description: The name of the pod, or of the local process.
                    uid:
                      description: The uid of the runner, once it exists. Only the runner with this uid is given the plan or apply to run.
                      type: string
                    pool:
                      description: The RunnerPool whose `maxRunners` this runner counts against.
                      type: string
                    shared:
                      description: True if the runner belongs to the pool, rather than being created for this Run.
                      type: boolean
                    templateHash:
                      type: string
                      description: A hash of the `spec.runner` and the pool settings that the runner was created from.
                    requestedAt:
                      type: string
                      format: date-time
                      description: When the Run requested the runner.
                    connectedAt:
                      description: When the Run first saw that the runner was connected to the control plane.
                      type: string
                      format: date-time
                  required:
                    - name
                    - templateHash
                    - requestedAt
                job:
                  description: The plan or apply that was given to the runner. It is recorded here before it is sent to the runner.
                  type: object
                  properties:
                    kind:
                      type: string
                      description: Whether the job is the Run's plan or its apply.
                    assignedAt:
                      type: string
                      format: date-time
                      description: When the job was given to the runner.
                    timeout:
                      description: The apply's time limit, copied from the Stack's `spec.timeouts.apply`.
                      type: string
                    interruptedAt:
                      description: When the apply was told to stop, because it timed out or was cancelled.
                      type: string
                      format: date-time
                    keepsLock:
                      description: True if the runner vanished and may still be applying. The state then stays locked until a person releases the lock.
                      type: boolean
                    unreported:
                      description: True if the runner ended without a final report, so it may have begun changes that are not recorded.
                      type: boolean
                    lockNotReleased:
                      description: True if the engine could not release its lock on the state in the module's own backend. The next plan releases the lock.
                      type: boolean
                    lockClaim:
                      description: The host and time at which this apply locked the state in the module's own backend. If the apply leaves its lock behind, Terrapulse uses these to recognise the lock and release it.
                      type: object
                      properties:
                        host:
                          type: string
                          description: The runner's host name.
                        notBefore:
                          type: string
                          format: date-time
                          description: When the engine started, by the runner's clock.
                        notAfter:
                          type: string
                          format: date-time
                          description: A time at which the engine was known to hold the lock. The lock was taken between `notBefore` and this time.
                      required:
                        - host
                        - notBefore
                        - notAfter
                  required:
                    - kind
                    - assignedAt
                engine:
                  description: The engine that the Run uses.
                  type: object
                  properties:
                    name:
                      type: string
                      description: "`tofu` or `terraform`."
                    version:
                      type: string
                      description: The version that the engine reports.
                  required:
                    - name
                    - version
                backend:
                  description: "`managed` if Terrapulse stores the state. Otherwise the type of the module's own backend, such as `s3`."
                  type: string
                state:
                  description: Facts about the state, as of the last time that the runner read or wrote it.
                  type: object
                  properties:
                    location:
                      description: A hash of the backend settings that say where the state is stored.
                      type: string
                    server:
                      description: A hash of the settings that affect where the state is stored but are not covered by `location`, such as an endpoint or an environment variable.
                      type: string
                    lineage:
                      description: The id that the engine gave the state. Unset if there is no state.
                      type: string
                    serial:
                      type: integer
                      format: int64
                      description: The counter that the engine raises when it changes the state.
                    empty:
                      description: True if the state has no resources and no outputs.
                      type: boolean
                    engineName:
                      description: The engine that wrote the state. Set only if the state's providers or encryption reveal which engine it was.
                      type: string
                    engineVersion:
                      description: The version of the engine that wrote the state. Set only if Terrapulse stores the state (Managed state).
                      type: string
                    remaining:
                      description: Up to 20 of the resources in the state. Set only while a deleted Stack is being destroyed, and only if the state is not encrypted.
                      type: array
                      items:
                        type: string
                    digest:
                      description: The SHA-256 of the state that the plan was made from. Set only if Terrapulse stores the state (Managed state).
                      type: string
                plan:
                  description: The saved plan. Set only if the plan has changes.
                  type: object
                  properties:
                    id:
                      type: string
                      description: Identifies one saved plan, which is applied at most once.
                    changes:
                      type: object
                      properties:
                        create:
                          type: integer
                          format: int64
                          description: Resources to create.
                        update:
                          type: integer
                          format: int64
                          description: Resources to change in place.
                        replace:
                          type: integer
                          format: int64
                          description: Resources to delete and create again.
                        delete:
                          type: integer
                          format: int64
                          description: Resources to delete.
                        import:
                          type: integer
                          format: int64
                          description: Existing resources to bring into the state.
                        move:
                          type: integer
                          format: int64
                          description: Resources that move to another address.
                        forget:
                          type: integer
                          format: int64
                          description: Resources to take out of the state, without deleting them.
                        outputs:
                          type: integer
                          format: int64
                          description: Outputs that change.
                      required:
                        - create
                        - update
                        - replace
                        - delete
                        - import
                        - move
                        - forget
                        - outputs
                      description: How many changes the plan makes, by action.
                    hold:
                      description: Why the plan needs a person's approval, whatever the approval mode.
                      type: string
                    policyHold:
                      description: The end of `hold` that comes from Policies. If it is set, only the Run's `spec.approval` can approve.
                      type: string
                    window:
                      description: Set while the plan is approved, and waits for a Policy's window to open.
                      type: object
                      properties:
                        message:
                          type: string
                          description: Which Policies keep the apply from starting, and until when.
                        opensAt:
                          description: When their windows open. Unset if no opening is in sight.
                          type: string
                          format: date-time
                      required:
                        - message
                    needsApprover:
                      description: True if the namespace has the label `terrapulse.dev/require-approval`. Only the Run's `spec.approval` can then approve the plan.
                      type: boolean
                    fingerprint:
                      description: A keyed hash of the plan's actions and values, and of the module and providers that it came from. Set only for a preview, and in the approval mode `Reviewed`.
                      type: string
                    review:
                      description: "In the approval mode `Reviewed`: whether a pull request's review covers the plan."
                      type: object
                      properties:
                        pullRequest:
                          description: The URL of the merged pull request that the plan was compared with.
                          type: string
                        approver:
                          description: The reviewers and the pull request. Set only if the plan equals the preview that they approved.
                          type: string
                        refusal:
                          description: Why no review approves the plan.
                          type: string
                        differences:
                          description: How the plan differs from the preview, in up to 20 lines.
                          type: array
                          items:
                            type: string
                    wave:
                      description: Set if `spec.approval.wave` makes the plan wait for other plans.
                      type: object
                      properties:
                        rollout:
                          type: string
                          description: The `spec.approval.wave.rollout` that this status is about.
                        state:
                          type: string
                          description: "`Due` once the earlier plans are applied. `Stopped` if one was not, or if a plan of the same wave has failed. That voids the approval, and is final."
                        cause:
                          description: What stopped the waves.
                          type: string
                      required:
                        - rollout
                        - state
                    expiresAt:
                      description: When the plan expires and a new plan replaces it. Set once the plan waits for approval.
                      type: string
                      format: date-time
                  required:
                    - id
                    - changes
                policy:
                  description: What Policies found in the plan. Unset if no Policy has rules for it.
                  type: object
                  properties:
                    policies:
                      type: array
                      items:
                        type: string
                      description: The Policies that judged the plan, each as `NAMESPACE/NAME`.
                    rulesHash:
                      type: string
                      description: A hash of those Policies. When it changes, a waiting plan is judged again.
                    findings:
                      type: array
                      items:
                        type: object
                        properties:
                          policy:
                            type: string
                            description: The Policy, as `NAMESPACE/NAME`.
                          effect:
                            type: string
                            description: "`Deny` fails the Run, `Hold` makes the plan wait for a person's approval, and `Warn` only informs."
                          message:
                            type: string
                            description: The rule's message, with secrets masked.
                        required:
                          - policy
                          - effect
                          - message
                      description: What the rules found, most severe first. At most 50 are listed.
                    omitted:
                      type: integer
                      format: int64
                      description: How many more findings there are.
                  required:
                    - policies
                    - rulesHash
                    - findings
                approver:
                  description: The name of the user who approved the plan. If a setting of the Stack approved it, the value is `approval.planId`, `approval.mode=<mode>` or `deletionPolicy=Destroy`. If a review approved it, the value names the reviewers and the pull request.
                  type: string
                resources:
                  description: The progress of the apply, for each resource.
                  type: object
                  properties:
                    total:
                      type: integer
                      format: int64
                      description: How many resources the plan changes. An old object that awaits deletion after a replacement (a deposed object) counts separately.
                    applied:
                      type: integer
                      format: int64
                      description: How many resources are done.
                    failed:
                      type: integer
                      format: int64
                      description: How many resources have failed, at any step.
                    counts:
                      description: How many resources have each value of `items[].state`, such as `Applied`.
                      type: object
                      additionalProperties:
                        type: integer
                        format: int64
                    items:
                      type: array
                      items:
                        type: object
                        properties:
                          address:
                            type: string
                            description: The resource's address.
                          deposed:
                            description: Set if the change applies to a deposed object, which is an old object that awaits deletion after a replacement. The value is that object's key.
                            type: string
                          action:
                            type: string
                            description: What the plan does to the resource, such as `create`.
                          state:
                            type: string
                            description: How far the change has got.
                          steps:
                            description: The steps of the change in order, such as `delete` and `create` for a replacement. Unset if there is only one step.
                            type: array
                            items:
                              type: string
                          stepsDone:
                            description: The entries of `steps` that are done. Unset once all are done.
                            type: array
                            items:
                              type: string
                          step:
                            description: The entry of `steps` that is running, that failed, or whose outcome is unknown.
                            type: string
                          startedAt:
                            description: When the engine began the change.
                            type: string
                            format: date-time
                          finishedAt:
                            description: When the engine finished the change.
                            type: string
                            format: date-time
                        required:
                          - address
                          - action
                          - state
                      description: The progress of each resource. If there are more than 150, the list is only a sample, which includes some resources for each value of `state`.
                  required:
                    - total
                    - applied
                    - failed
                    - items
                inDoubt:
                  description: Set if the Run failed with `ApplyOutcomeUnknown`. Lists up to 200 resources that the engine began to change, and that the state may not record.
                  type: array
                  items:
                    type: object
                    properties:
                      address:
                        type: string
                        description: The resource's address.
                      action:
                        type: string
                        description: What the engine was doing to the resource, such as `create`.
                      finished:
                        type: boolean
                        description: Whether the engine reported that the action succeeded.
                      id:
                        description: The provider's id for the resource, which may differ from its import id.
                        type: string
                    required:
                      - address
                      - action
                      - finished
                recovery:
                  description: The result of the recovery's plan. Set only for a Run with `spec.recover`.
                  type: object
                  properties:
                    complete:
                      type: boolean
                      description: True if the plan imports, or is allowed to create again, every resource that the killed apply left out of the state. The plan then also makes that apply's remaining changes. If false, the plan creates and deletes nothing, and the state may still lack resources.
                    imports:
                      type: integer
                      format: int64
                      description: How many resources the plan imports.
                    unresolved:
                      type: integer
                      format: int64
                      description: How many resources need an import id, or need to be listed in `spec.recover.create`.
                    resources:
                      type: array
                      items:
                        type: object
                        properties:
                          address:
                            type: string
                            description: The resource's address.
                          verdict:
                            type: string
                            description: "What the recovery does with the resource: imports it (`Import`), creates it (`Create`), or leaves it for a later recovery (`Deferred`). With any other verdict, a person must decide, by listing the resource in `spec.recover` of a new Run."
                          id:
                            description: The id that the resource is imported by, or the id that was tried.
                            type: string
                          message:
                            description: Why the resource is not imported.
                            type: string
                        required:
                          - address
                          - verdict
                      description: Up to 200 of the resources that the state lacks. Those that need a person's decision come first.
                  required:
                    - complete
                    - imports
                    - unresolved
                    - resources
                warnings:
                  description: Warnings from the engine, and from Terrapulse's agent in the runner.
                  type: array
                  items:
                    type: string
                failure:
                  description: Why the Run failed. If the Run has not ended yet, this is the problem that is delaying it.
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
              required:
                - phase
                - stage
                - message
                - startedAt
                - timeline
