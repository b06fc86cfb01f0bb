# Generated from libs/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pullrequests.terrapulse.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: terrapulse.dev
  scope: Namespaced
  names:
    kind: PullRequest
    plural: pullrequests
    singular: pullrequest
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
          name: Repository
          jsonPath: .spec.repository
        - type: integer
          name: Number
          jsonPath: .spec.number
        - type: string
          name: Phase
          jsonPath: .status.phase
        - type: string
          name: Reason
          jsonPath: .status.failure.reason
        - type: string
          name: Title
          jsonPath: .status.title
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
          description: A pull request and its previews of a namespace's Stacks. Only the control plane writes this kind.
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
                forge:
                  type: string
                  enum:
                    - GitHub
                    - GitLab
                    - Gitea
                  description: The kind of server that hosts the repository.
                repository:
                  type: string
                  description: The repository's path on the forge, such as `acme/infra`.
                number:
                  type: integer
                  format: int64
                  minimum: 1
                  description: The pull request's number in the repository.
              required:
                - forge
                - repository
                - number
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: "`AwaitingConsent`: the pull request is from a fork, and nobody has allowed its commit to be planned. `Merged`: some Stacks have yet to apply it. `Finished`: none has, and the object is about to be deleted."
                message:
                  type: string
                  description: A summary of the previews, or of the applies after the merge.
                url:
                  type: string
                  description: The pull request's page on the forge.
                title:
                  type: string
                  description: The pull request's title.
                author:
                  type: string
                  description: Who opened the pull request.
                baseBranch:
                  type: string
                  description: The branch that the pull request is to be merged into.
                head:
                  type: string
                  description: The pull request's newest commit.
                base:
                  description: The commit of the base branch that `head` was merged into for the previews.
                  type: string
                examined:
                  description: A hash of the Stacks that were checked for whether the pull request affects them.
                  type: string
                consent:
                  description: "For a fork: who allowed `head` to be planned."
                  type: string
                lastCommand:
                  type: integer
                  format: int64
                  description: The id of the last comment that was handled as a command.
                planRequest:
                  type: integer
                  format: int64
                  description: The id of the last comment that started the previews of `head`.
                notice:
                  description: Why that command was not carried out, or why the pull request is no longer previewed.
                  type: string
                failure:
                  description: Why no previews can be made.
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
                forgeFailure:
                  description: Why the pull request cannot be read from the forge, or reported on.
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
                  type: array
                  items:
                    type: object
                    properties:
                      namespace:
                        type: string
                        description: The Stack's namespace.
                      name:
                        type: string
                        description: The Stack's name.
                      uid:
                        type: string
                        description: The Stack's uid.
                      cause:
                        type: string
                        description: "Why the Stack is listed. `Source`: the pull request changes files that the Stack watches. `Outputs`: it only changes another Stack's outputs, which this Stack reads."
                      followsBase:
                        description: True if the Stack has previews for this repository and follows the pull request's base branch. Only such a Stack is planned from the merged source, and only its plan can be approved by a review.
                        type: boolean
                      state:
                        type: string
                        description: How far the preview has got. `Unaffected` means that none of the outputs which the Stack reads changes.
                      message:
                        description: Why the preview waits or was skipped, or what else to know about it.
                        type: string
                      run:
                        description: The preview's Run, in the Stack's namespace.
                        type: string
                      revision:
                        description: The version of the source that the Run plans.
                        type: string
                      generation:
                        type: integer
                        format: int64
                        description: The Stack's `metadata.generation` when the preview began.
                      settledRun:
                        description: The Stack's `status.settled.run` when the preview began.
                        type: string
                      outdated:
                        description: True if the Stack has been edited, or has applied something, since then.
                        type: boolean
                      includesUnapplied:
                        description: True if the Stack had yet to apply its own branch, so that the preview may have changes from there.
                        type: boolean
                      retries:
                        type: integer
                        format: int64
                        description: How often the preview was started again after a transient failure.
                      retryAt:
                        description: When the next attempt starts.
                        type: string
                        format: date-time
                      upstream:
                        description: The Stacks whose planned outputs the preview uses.
                        type: array
                        items:
                          type: string
                      unknownOutputs:
                        description: The outputs of those Stacks that are unknown until applied. The preview uses placeholders for them.
                        type: array
                        items:
                          type: string
                      changes:
                        description: How many changes the preview makes, by action. Unset if it makes none.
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
                      fingerprint:
                        description: A keyed hash of the preview's actions and values, and of the module and providers that it came from.
                        type: string
                      shownAt:
                        description: When the pull request's comment first showed this result, by the forge's clock. Only later approvals count.
                        type: string
                        format: date-time
                      heldByPolicy:
                        description: True if a Policy will hold the plan for an approver after the merge.
                        type: boolean
                      failure:
                        description: Why the preview failed. Its Run has the full evidence.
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
                      outcome:
                        description: What happened after the merge.
                        type: object
                        properties:
                          state:
                            type: string
                            description: What the Stack has done with the merged change. `Applied`, `NoChanges`, `Overtaken` and `NotApplied` are final. `Overtaken` means that a later commit arrived before the change was applied, and that the Stack has since caught up with that commit. `NotApplied` is for a Stack that only plans, or that has been deleted.
                          revision:
                            description: The revision of the Stack's last Run, once that revision is known to contain the merge.
                            type: string
                          run:
                            description: The Run that plans or applies the merged change.
                            type: string
                          message:
                            description: Who approved the apply, or why the Run waits or failed.
                            type: string
                          overtaken:
                            description: True if a later commit arrived before the change was applied.
                            type: boolean
                          changes:
                            description: How many changes were applied, by action.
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
                          failedApply:
                            description: Why an apply of the merged change failed. It stays set after a retry.
                            type: string
                          differences:
                            description: How the Run's plan differs from the preview.
                            type: array
                            items:
                              type: string
                        required:
                          - state
                    required:
                      - namespace
                      - name
                      - uid
                      - cause
                      - state
                  description: The Stacks that the pull request affects, each with its preview.
                merge:
                  description: Set once the pull request is merged.
                  type: object
                  properties:
                    commit:
                      type: string
                      description: The commit that the merge left on the base branch.
                    seenAt:
                      type: string
                      format: date-time
                      description: When the control plane saw the merge.
                    approvals:
                      type: array
                      items:
                        type: object
                        properties:
                          user:
                            type: string
                            description: The reviewer's name on the forge.
                          at:
                            type: string
                            format: date-time
                            description: When the approval was given, by the forge's clock.
                        required:
                          - user
                          - at
                      description: The approvals of `head` that count.
                    refusal:
                      description: Why no approval counts.
                      type: string
                  required:
                    - commit
                    - seenAt
                    - approvals
              required:
                - phase
                - message
                - url
                - title
                - author
                - baseBranch
                - head
                - stacks
