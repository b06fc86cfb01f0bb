# Generated from libs/api by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stacksets.terrapulse.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: terrapulse.dev
  scope: Namespaced
  names:
    kind: StackSet
    plural: stacksets
    singular: stackset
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
          description: Makes a Stack for each root module and Terragrunt unit in a source.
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
                          description: The branch to follow. Without a branch, tag or commit, the repository's default branch is used.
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
                          pattern: ^[0-9a-f]{40}([0-9a-f]{24})?$
                        interval:
                          default: 1m
                          description: How often to look for a new commit.
                          type: string
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          x-kubernetes-validations:
                            - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                              message: must be between 1s and 500h
                        secretRef:
                          description: A Secret with credentials. For HTTPS, use the keys `username` and `password`, or `bearerToken`, or a GitHub App's keys. For SSH, use `identity` and `known_hosts`. Add `ca.crt` for a private CA.
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The name of the object, in the Stack's namespace.
                          required:
                            - name
                        submodules:
                          description: "Whether to fetch submodules. Default: true."
                          type: boolean
                        history:
                          description: Whether the checkout includes `.git`, with all branches and tags. By default it is included only if code in the source seems to run git.
                          type: boolean
                        lfs:
                          description: "Whether to fetch Git LFS files. If false, the checkout has their pointer files instead. Default: true."
                          type: boolean
                      required:
                        - url
                      x-kubernetes-validations:
                        - rule: "(has(self.branch) ? 1 : 0) + (has(self.tag) ? 1 : 0) + (has(self.commit) ? 1 : 0) <= 1"
                          message: set at most one of branch, tag and commit
                    flux:
                      description: A Flux source, whose artifact contains the module. Kubernetes only.
                      type: object
                      properties:
                        kind:
                          type: string
                          enum:
                            - GitRepository
                            - OCIRepository
                            - Bucket
                          description: The kind of the Flux source object.
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The name of the object.
                        namespace:
                          description: "The namespace of the object. Default: this Stack's namespace. An object in another namespace must list this Stack's namespace in its annotation `terrapulse.dev/allow-namespaces`."
                          type: string
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                      required:
                        - kind
                        - name
                    module:
                      description: A module that the runner downloads, and runs as the root module.
                      type: object
                      properties:
                        source:
                          type: string
                          maxLength: 2048
                          pattern: ^[^-./\s][^\n]*$
                          description: Any address that a `module` block accepts, except a local path.
                        version:
                          description: "The version constraint for a registry module. Default: the newest version."
                          type: string
                          maxLength: 256
                          pattern: ^ *((=|!=|>=?|<=?|~>) *)?v?[0-9]+(\.[0-9]+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?( *, *((=|!=|>=?|<=?|~>) *)?v?[0-9]+(\.[0-9]+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?)* *$
                      required:
                        - source
                    inline:
                      description: The module's files, as a map from each file's path to its content.
                      type: object
                      additionalProperties:
                        type: string
                    directory:
                      description: The path of a folder, relative to the Stack's manifest file. The folder is watched for changes. Local platform only.
                      type: string
                      minLength: 1
                  x-kubernetes-validations:
                    - rule: "(has(self.git) ? 1 : 0) + (has(self.flux) ? 1 : 0) + (has(self.module) ? 1 : 0) + (has(self.inline) ? 1 : 0) + (has(self.directory) ? 1 : 0) == 1"
                      message: set exactly one of git, flux, module, inline and directory
                  description: The source to search, as in a Stack. Each Stack of the set gets this source.
                include:
                  description: "Patterns for the folders to make Stacks for. They may use `*`, `?` and `**`. Default: every root module and Terragrunt unit."
                  maxItems: 256
                  type: array
                  items:
                    type: string
                    maxLength: 1024
                    pattern: ^[^/!]
                exclude:
                  description: Patterns for folders to leave out, with all that is below them. They win over `include`.
                  maxItems: 256
                  type: array
                  items:
                    type: string
                    maxLength: 1024
                    pattern: ^[^/!]
                template:
                  description: What the Stacks have in common. Any text may use `${{ .folder.path }}`, `${{ .folder.name }}`, `${{ .folder.slug }}`, `${{ index .folder.parts 0 }}` and `${{ .variant }}`.
                  type: object
                  properties:
                    metadata:
                      description: Each Stack's name, labels and annotations.
                      type: object
                      properties:
                        name:
                          description: "The name of a new Stack. Default: the set's name, the folder's path and the variant, joined by `-`. A Stack that exists keeps its name."
                          type: string
                          minLength: 1
                          maxLength: 512
                        labels:
                          description: Labels for the Stack.
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          description: Annotations for the Stack.
                          type: object
                          additionalProperties:
                            type: string
                    spec:
                      description: Each Stack's spec, without `source` and `path`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                overrides:
                  description: Changes to the template for some folders. Every entry that matches is applied, in order.
                  maxItems: 256
                  type: array
                  items:
                    type: object
                    properties:
                      paths:
                        minItems: 1
                        maxItems: 256
                        type: array
                        items:
                          type: string
                          maxLength: 1024
                          pattern: ^[^/!]
                        description: Patterns for the folders that this entry applies to.
                      variants:
                        description: Limits this entry to the Stacks of these variants.
                        maxItems: 64
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 63
                      metadata:
                        description: Merged into `template.metadata`.
                        type: object
                        properties:
                          name:
                            description: "The name of a new Stack. Default: the set's name, the folder's path and the variant, joined by `-`. A Stack that exists keeps its name."
                            type: string
                            minLength: 1
                            maxLength: 512
                          labels:
                            description: Labels for the Stack.
                            type: object
                            additionalProperties:
                              type: string
                          annotations:
                            description: Annotations for the Stack.
                            type: object
                            additionalProperties:
                              type: string
                      spec:
                        description: Merged into `template.spec`. Maps are merged key by key, and any other value is replaced.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                      - paths
                variants:
                  description: Makes several Stacks of one folder. The last entry that matches a folder is used.
                  maxItems: 256
                  type: array
                  items:
                    type: object
                    properties:
                      paths:
                        minItems: 1
                        maxItems: 256
                        type: array
                        items:
                          type: string
                          maxLength: 1024
                          pattern: ^[^/!]
                        description: Patterns for the folders that this entry applies to.
                      workspaces:
                        description: Makes a Stack for each of these workspaces. The variant is the name of the workspace.
                        minItems: 1
                        maxItems: 64
                        type: array
                        items:
                          type: string
                          maxLength: 63
                          pattern: ^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$
                      varFiles:
                        description: Makes a Stack for each variables file that matches this pattern, such as `env/*.tfvars`. The pattern is relative to the folder. The variant is the file's name without its extension.
                        type: string
                        minLength: 1
                        maxLength: 1024
                        x-kubernetes-validations:
                          - rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')"
                            message: must be relative to the source's root, without '..'
                    required:
                      - paths
                    x-kubernetes-validations:
                      - rule: "(has(self.workspaces) ? 1 : 0) + (has(self.varFiles) ? 1 : 0) == 1"
                        message: set exactly one of workspaces and varFiles
                renames:
                  description: Folders that have moved. The Stacks in and below such a folder follow it, and keep their state.
                  maxItems: 256
                  type: array
                  items:
                    type: object
                    properties:
                      from:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        x-kubernetes-validations:
                          - rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')"
                            message: must be relative to the source's root, without '..'
                        description: The old path of a folder.
                      to:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        x-kubernetes-validations:
                          - rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')"
                            message: must be relative to the source's root, without '..'
                        description: Its new path.
                    required:
                      - from
                      - to
                dryRun:
                  description: If true, the set only lists in its status what it would do, and creates or changes no Stack.
                  type: boolean
              required:
                - source
              x-kubernetes-validations:
                - rule: "!has(self.source.module)"
                  message: a StackSet cannot search source.module, which only runners download
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                  description: The `metadata.generation` that this status is about.
                lastHandledRefresh:
                  description: The last value of the `terrapulse.dev/refresh-requested-at` annotation that the control plane has handled.
                  type: string
                conditions:
                  description: One condition, `Ready`. It is True when every folder has its Stack. It says nothing about those Stacks' Runs.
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
                  description: Why the source could not be scanned. No Stack is removed meanwhile.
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
                revision:
                  description: The version of the source that was last scanned.
                  type: string
                stacks:
                  type: integer
                  format: int64
                  description: How many Stacks the set generates from that version.
                problems:
                  description: The first 50 folders that need a person.
                  type: array
                  items:
                    type: object
                    properties:
                      path:
                        type: string
                        description: The folder, relative to the source's root.
                      variant:
                        description: The variant, if the folder is several Stacks.
                        type: string
                      stack:
                        description: The Stack's name.
                        type: string
                      reason:
                        type: string
                        description: "`Refused`: no Stack was made or changed for the folder. `Vanished`: its Stack has been suspended."
                      message:
                        type: string
                        description: What is wrong, and how to fix it.
                    required:
                      - path
                      - reason
                      - message
                keptNames:
                  description: The Stacks that the template would name differently today, as after a rename. If one is deleted, it is made again with the same name and state.
                  type: array
                  items:
                    type: object
                    properties:
                      path:
                        type: string
                        description: The folder, relative to the source's root.
                      variant:
                        description: The variant, if the folder is several Stacks.
                        type: string
                      stack:
                        type: string
                        description: The Stack's name.
                      origin:
                        type: string
                        description: The folder's path for the placeholders in `backend` and `workspace`.
                    required:
                      - path
                      - stack
                      - origin
                warnings:
                  description: The patterns in the spec that match no folder.
                  type: array
                  items:
                    type: string
                changes:
                  description: In a dry run, the first 500 things that the set would do.
                  type: array
                  items:
                    type: object
                    properties:
                      path:
                        type: string
                        description: The folder, relative to the source's root.
                      variant:
                        description: The variant, if the folder is several Stacks.
                        type: string
                      stack:
                        description: The Stack's name.
                        type: string
                      action:
                        type: string
                        description: What the set would do.
                      mode:
                        description: The Stack's `approval.mode`.
                        type: string
                      watchPaths:
                        description: What the Stack would watch. Unset for the whole source.
                        type: array
                        items:
                          type: string
                      dependsOn:
                        description: The Stacks that it would depend on.
                        type: array
                        items:
                          type: string
                      message:
                        description: Why the folder is skipped, or why its first plan would be held.
                        type: string
                    required:
                      - path
                      - action
              default:
                observedGeneration: -1
