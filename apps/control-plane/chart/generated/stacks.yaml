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
          name: State
          jsonPath: .status.account.state
        - type: string
          name: Reason
          jsonPath: .status.account.reason
        - type: string
          name: Run
          jsonPath: .status.lastRun.name
          priority: 1
        - type: string
          name: Drifted
          jsonPath: .status.conditions[?(@.type=="Drifted")].status
          priority: 1
        - type: boolean
          name: Suspended
          jsonPath: .spec.suspend
          priority: 1
        - type: string
          name: Revision
          jsonPath: .status.lastAppliedRevision
          priority: 1
        - type: date
          name: Age
          jsonPath: .metadata.creationTimestamp
        - type: string
          name: Message
          jsonPath: .status.account.summary
          priority: 1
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
                  description: Where the module comes from. Set exactly one kind of source.
                path:
                  description: "The root module's folder within the source. Default: the source's root."
                  type: string
                  maxLength: 1024
                  x-kubernetes-validations:
                    - rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')"
                      message: must be relative to the source's root, without '..'
                watchPaths:
                  description: Files or folders to watch. The paths may use `*`, `?` and `**`. If this is set, a new revision of the source starts a Run only if it changes a watched path, the folder in `spec.path`, or a file that the spec names.
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 1024
                    x-kubernetes-validations:
                      - rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')"
                        message: must be relative to the source's root, without '..'
                engine:
                  description: The program that plans and applies.
                  type: object
                  properties:
                    name:
                      description: Which engine to use. By default the first Run uses tofu if the runner has it, and otherwise terraform. Later Runs keep the same engine.
                      type: string
                      enum:
                        - tofu
                        - terraform
                    version:
                      description: The engine version to use, such as "1.9.1" or "~> 1.9". If the runner has no version that fits, it downloads one. By default the version comes from a file such as `.opentofu-version`, or else from `required_version`.
                      type: string
                      maxLength: 256
                      pattern: ^ *((=|!=|>=?|<=?|~>) *)?v?[0-9]+(\.[0-9]+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?( *, *((=|!=|>=?|<=?|~>) *)?v?[0-9]+(\.[0-9]+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?)* *$
                    terragrunt:
                      description: Set this to `{}` to run the folder in `spec.path` as a Terragrunt unit.
                      type: object
                      properties:
                        version:
                          description: The Terragrunt version to use. If the runner has no version that fits, it downloads one. By default the version comes from a file such as `.terragrunt-version`.
                          type: string
                          maxLength: 256
                          pattern: ^ *((=|!=|>=?|<=?|~>) *)?v?[0-9]+(\.[0-9]+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?( *, *((=|!=|>=?|<=?|~>) *)?v?[0-9]+(\.[0-9]+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?)* *$
                        listUnits:
                          description: If this is set, the Stack plans nothing, and describes the units in these folders in its output `units`. A StackSet makes such a Stack to learn their dependencies.
                          minItems: 1
                          maxItems: 5000
                          type: array
                          items:
                            type: string
                            minLength: 1
                            maxLength: 1024
                    parallelism:
                      type: integer
                      format: int64
                      minimum: 1
                      maximum: 10000
                      description: "How many resources to work on at once. Default: 10."
                    upgrade:
                      description: If true, each plan uses the newest provider versions that the module allows, even if the lock file pins older versions.
                      type: boolean
                workspace:
                  default: default
                  description: The engine's workspace. It is created if it does not exist.
                  type: string
                  maxLength: 63
                  pattern: ^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$
                varsFrom:
                  description: Where variables come from. If several entries set a variable, the last entry wins. `vars` overrides every entry.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      file:
                        description: A .tfvars or .tfvars.json file, relative to the source's root.
                        type: string
                        minLength: 1
                        maxLength: 1024
                        x-kubernetes-validations:
                          - rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')"
                            message: must be relative to the source's root, without '..'
                      secretRef:
                        description: A Secret in which each key is a variable. Its values are masked in logs, plans and status.
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The name of the object, in the Stack's namespace.
                        required:
                          - name
                      configMapRef:
                        description: A ConfigMap in which each key is a variable.
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The name of the object, in the Stack's namespace.
                        required:
                          - name
                      values:
                        description: Variables by name, with values of any type.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      inputs:
                        description: "Secrets that strings in `values` can refer to. For example, `${{ .db.host }}` is replaced by the key `host` of the Secret that is listed with `as: db`."
                        maxItems: 64
                        type: array
                        items:
                          type: object
                          properties:
                            as:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The name by which templates in `values` refer to this Secret.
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
                              description: The Secret that the templates read.
                          required:
                            - as
                            - secretRef
                      stackRef:
                        description: A Stack whose outputs become variables, keeping their types. That Stack also becomes a dependency, as if it were in `dependsOn`.
                        type: object
                        properties:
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
                          - name
                      items:
                        description: "The keys or outputs to use. Default: every key, or every output that the module has a variable for."
                        maxItems: 256
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The key to read from the Secret, the ConfigMap or `values`. With `stackRef`, this is the name of one of that Stack's outputs.
                            as:
                              description: "The name of the variable to set. Default: the key."
                              type: string
                              maxLength: 253
                              pattern: ^[^\s"=]+$
                            format:
                              description: "How to parse a value that is text. Default: `String`. Values that are not text keep their type."
                              type: string
                              enum:
                                - String
                                - JSON
                                - HCL
                            optional:
                              description: If true, it is not an error if the key is missing.
                              type: boolean
                          required:
                            - key
                      optional:
                        description: If true, it is not an error if the file, Secret, ConfigMap or Stack is missing, or if one of `items` is missing.
                        type: boolean
                    x-kubernetes-validations:
                      - rule: "(has(self.file) ? 1 : 0) + (has(self.secretRef) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) + (has(self.values) ? 1 : 0) + (has(self.stackRef) ? 1 : 0) == 1"
                        message: set exactly one of file, secretRef, configMapRef, values and stackRef
                  x-kubernetes-validations:
                    - rule: self.all(source, !has(source.file) || !has(source.items))
                      message: items cannot pick from a file
                    - rule: self.all(source, !has(source.inputs) || has(source.values))
                      message: inputs can only go with values
                vars:
                  description: Input variables, of any type. They override the module's own .tfvars files.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                env:
                  description: Environment variables for the engine, written like a container's `env`.
                  maxItems: 256
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[^=\s]+$
                        description: The name of the environment variable.
                      value:
                        description: The value. `$(NAME)` is replaced by a variable from `envFrom`, or from an earlier entry of `env`.
                        type: string
                      valueFrom:
                        description: Where the value comes from, in place of `value`.
                        type: object
                        properties:
                          secretKeyRef:
                            description: A key of a Secret. It is masked in logs, plans and status.
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The name of the object, in the Stack's namespace.
                              key:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: The key to read.
                              optional:
                                description: If true, it is not an error if the object or the key is missing.
                                type: boolean
                            required:
                              - name
                              - key
                          configMapKeyRef:
                            description: A key of a ConfigMap.
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The name of the object, in the Stack's namespace.
                              key:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: The key to read.
                              optional:
                                description: If true, it is not an error if the object or the key is missing.
                                type: boolean
                            required:
                              - name
                              - key
                        x-kubernetes-validations:
                          - rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) == 1"
                            message: set exactly one of secretKeyRef and configMapKeyRef
                    required:
                      - name
                    x-kubernetes-validations:
                      - rule: "(has(self.value) ? 1 : 0) + (has(self.valueFrom) ? 1 : 0) <= 1"
                        message: set at most one of value and valueFrom
                envFrom:
                  description: Secrets and ConfigMaps in which each key is an environment variable. `env` overrides these variables.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      prefix:
                        description: A prefix for the name of each variable.
                        type: string
                        maxLength: 253
                        pattern: ^[^=\s]*$
                      secretRef:
                        description: A Secret. Its values are masked in logs, plans and status.
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The name of the object, in the Stack's namespace.
                          optional:
                            description: If true, it is not an error if the object is missing.
                            type: boolean
                        required:
                          - name
                      configMapRef:
                        description: A ConfigMap.
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The name of the object, in the Stack's namespace.
                          optional:
                            description: If true, it is not an error if the object is missing.
                            type: boolean
                        required:
                          - name
                    x-kubernetes-validations:
                      - rule: "(has(self.secretRef) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) == 1"
                        message: set exactly one of secretRef and configMapRef
                files:
                  description: Files to write before the engine starts.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      secretRef:
                        description: The key of a Secret that holds the file's content.
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The name of the object, in the Stack's namespace.
                          key:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: The key to read.
                          optional:
                            description: If true, it is not an error if the object or the key is missing.
                            type: boolean
                        required:
                          - name
                          - key
                      configMapRef:
                        description: The key of a ConfigMap that holds the file's content.
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The name of the object, in the Stack's namespace.
                          key:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: The key to read.
                          optional:
                            description: If true, it is not an error if the object or the key is missing.
                            type: boolean
                        required:
                          - name
                          - key
                      path:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        x-kubernetes-validations:
                          - rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')"
                            message: must be relative to the source's root, without '..'
                        description: Where to write the file, relative to `location`.
                      location:
                        default: Workspace
                        description: The folder that `path` is relative to. `Workspace` is the source's root, and `Home` is the engine's `$HOME`.
                        type: string
                        enum:
                          - Workspace
                          - Home
                    required:
                      - path
                    x-kubernetes-validations:
                      - rule: "(has(self.secretRef) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) == 1"
                        message: set exactly one of secretRef and configMapRef
                credentials:
                  description: Credentials for downloading private modules and using private registries, with one entry for each host.
                  maxItems: 32
                  type: array
                  items:
                    type: object
                    properties:
                      host:
                        type: string
                        maxLength: 260
                        pattern: ^([A-Za-z0-9][-A-Za-z0-9._]*|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?$
                        description: The host as it appears in the module's or registry's address, including any port. For plain HTTP, add `:80`.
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
                        description: A Secret with the credentials. For a git host, use the keys that are listed for `source.git.secretRef`. For a registry, use the key `token`.
                    required:
                      - host
                      - secretRef
                cliConfigSecretRef:
                  description: A Secret with a CLI configuration file for the engine, which is used instead of any such file that the runner has. If the Secret has several keys, exactly one must end in `.tfrc`, and that key is used.
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The name of the object, in the Stack's namespace.
                  required:
                    - name
                targets:
                  description: Limits every plan to these resources and modules, as `-target` does. The limit also applies when the resources are destroyed.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 1024
                destroy:
                  description: If true, the Stack makes a plan that destroys its resources. The Stack object itself is not deleted. The plan is approved according to `spec.approval`, like any other plan.
                  type: boolean
                planWebhooks:
                  description: Services that can reject a plan. The runner calls them in order after each plan. They are not called after a drift check that finds no drift.
                  maxItems: 16
                  type: array
                  items:
                    type: object
                    properties:
                      url:
                        type: string
                        maxLength: 2048
                        pattern: ^https?:\/\/\S+$
                        description: The URL that the runner posts JSON to. The service must answer with status 200 and a JSON object.
                      payload:
                        default: Plan
                        description: What to send. `Plan` sends the output of `show -json`, including its secrets. `Object` sends the value of this webhook's `object` field. `ObjectAndPlan` sends that value with the plan added under `status.tfplan`.
                        type: string
                        enum:
                          - Plan
                          - Object
                          - ObjectAndPlan
                      object:
                        description: "The JSON object to send if `payload` is `Object` or `ObjectAndPlan`. Default: `{}`."
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      test:
                        type: string
                        minLength: 1
                        maxLength: 2048
                        description: A template that is filled in from the response, such as `${{ .passed }}`. The plan passes if the result is `true` or `yes`, and is rejected if it is `false` or `no`.
                      message:
                        description: "A template that is filled in from the response, and says why the plan was rejected. Default: the whole response."
                        type: string
                        minLength: 1
                        maxLength: 2048
                      certDir:
                        description: A folder in the runner with TLS files for the request. Each of `tls.crt`, `tls.key` and `ca.crt` is used if it exists.
                        type: string
                        maxLength: 1024
                      timeout:
                        default: 1m
                        description: How long to wait for the answer.
                        type: string
                        maxLength: 32
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        x-kubernetes-validations:
                          - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                            message: must be between 1s and 500h
                    required:
                      - url
                      - test
                healthChecks:
                  description: Checks that must pass for the Stack to be Ready. The runner runs them in order after each apply. It also runs them after a plan with no changes, unless that plan is a drift check.
                  maxItems: 32
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 253
                        description: The name of this check in messages.
                      tcp:
                        description: A `host:port` that must accept a connection. `${{ .name }}` is replaced by the output `name`.
                        type: string
                        minLength: 1
                        maxLength: 2048
                      http:
                        description: A URL that must answer GET with a status of 200 to 399. `${{ .name }}` is replaced by the output `name`.
                        type: string
                        minLength: 1
                        maxLength: 2048
                      timeout:
                        default: 20s
                        description: How long to keep repeating the check before it counts as failed.
                        type: string
                        maxLength: 32
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        x-kubernetes-validations:
                          - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                            message: must be between 1s and 500h
                    required:
                      - name
                    x-kubernetes-validations:
                      - rule: "(has(self.tcp) ? 1 : 0) + (has(self.http) ? 1 : 0) == 1"
                        message: set exactly one of tcp and http
                dependsOn:
                  description: Stacks that must be Ready before this Stack plans. If one of those Stacks is deleted, the destruction of its resources waits until this Stack has been deleted too.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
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
                      - name
                approval:
                  description: How plans are approved.
                  default: {}
                  type: object
                  properties:
                    mode:
                      default: Manual
                      description: "What happens to a plan with changes. `Manual`: it waits for a person's approval. `Auto`: it is applied. `AutoUnlessDestructive`: it is applied, but waits for approval if it deletes, replaces or forgets a resource. `Reviewed`: it is applied if it equals the preview of a merged pull request that a reviewer approved, and otherwise waits. `PlanOnly`: it can be read but not approved."
                      type: string
                      enum:
                        - Manual
                        - Auto
                        - AutoUnlessDestructive
                        - Reviewed
                        - PlanOnly
                    planId:
                      description: Approves the waiting plan if that plan has this id. Use this field to approve a plan by committing a change to the Stack's manifest.
                      type: string
                      maxLength: 64
                    holdAdopted:
                      description: Applies when the Stack takes over an existing state that something else wrote, such as another tool. If true, the Stack's first plan with changes needs a person's approval, whatever the approval mode.
                      type: boolean
                    expiresAfter:
                      default: 168h
                      description: How long a plan may wait for approval before a new plan replaces it.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                drift:
                  description: Settings for drift checks, which are periodic plans that look for resources that were changed outside Terrapulse.
                  default: {}
                  type: object
                  properties:
                    interval:
                      default: 1h
                      description: How long after the last plan to check for drift. A random delay of up to 10% is added.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    action:
                      default: Report
                      description: "What to do about drift. `Report`: the plan that corrects the drift waits for a person's approval. `Remediate`: that plan is approved according to `approval.mode`. `Disabled`: no checks run."
                      type: string
                      enum:
                        - Report
                        - Remediate
                        - Disabled
                retry:
                  description: How failed Runs are retried.
                  default: {}
                  type: object
                  properties:
                    interval:
                      default: 5s
                      description: How long to wait before retrying a failed Run. The wait doubles with each further failure.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    maxInterval:
                      default: 10m
                      description: The longest wait between retries.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    limit:
                      type: integer
                      format: int64
                      minimum: 0
                      description: "After this many retries, the Stack stops retrying and gets the condition `Stalled`. Default: no limit."
                backend:
                  description: Where the state is kept.
                  default: {}
                  type: object
                  properties:
                    mode:
                      default: Auto
                      description: "`Managed`: Terrapulse stores the state in a Secret, and ignores the module's backend. `Module`: the state is kept in the module's own remote backend or `cloud` block, and the module must have one. `Auto`: acts as `Module` if the module has a remote backend or a `cloud` block, and otherwise as `Managed`."
                      type: string
                      enum:
                        - Auto
                        - Managed
                        - Module
                    type:
                      description: The type of backend to use, such as `s3`. If this is set, the module's own `backend` block is ignored, including its settings.
                      type: string
                      maxLength: 32
                      pattern: ^[a-z][a-z0-9_]*$
                      x-kubernetes-validations:
                        - rule: self != 'local'
                          message: cannot be local; use mode Managed
                    hcl:
                      description: A whole `backend` or `cloud` block, which replaces the module's own block. This field is ignored if `type` is set.
                      type: string
                      maxLength: 16384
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
                      description: Secrets and ConfigMaps in which each key is a setting of the backend. These settings override `configFiles`.
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        properties:
                          secretRef:
                            description: A Secret in which each key is a backend setting. Its values are masked in logs and status.
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The name of the object, in the Stack's namespace.
                            required:
                              - name
                          configMapRef:
                            description: A ConfigMap in which each key is a backend setting.
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The name of the object, in the Stack's namespace.
                            required:
                              - name
                          keys:
                            description: "The keys to use. Default: every key."
                            type: array
                            items:
                              type: string
                          optional:
                            description: If true, it is not an error if the Secret, the ConfigMap or one of `keys` is missing.
                            type: boolean
                        x-kubernetes-validations:
                          - rule: "(has(self.secretRef) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) == 1"
                            message: set exactly one of secretRef and configMapRef
                    config:
                      description: Settings of the backend. They override `configFrom`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    stateName:
                      description: "The name under which Terrapulse stores the state, in the Secret `tfstate-<workspace>-<stateName>`. Default: the Stack's name."
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$
                    requireExistingState:
                      description: If true and no state exists, the Stack fails with `StateMissing` instead of starting with an empty state.
                      type: boolean
                    lockTimeout:
                      default: 10m
                      description: How long an apply waits if someone else has locked the state.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                  x-kubernetes-validations:
                    - rule: (self.?mode.orValue('') != 'Managed' && !has(self.stateName)) || (self.?mode.orValue('') != 'Module' && !has(self.type) && !has(self.config) && !has(self.configFiles) && !has(self.configFrom) && !has(self.hcl))
                      message: mode Managed and stateName cannot be combined with mode Module, type, config, configFiles, configFrom, hcl
                outputs:
                  description: Where to publish the module's outputs.
                  type: object
                  properties:
                    secret:
                      description: Writes each output to a key of a Secret. A string is written as it is. Any other value is written as JSON, with its type in `<key>__type`.
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: A Secret in the Stack's namespace, which the Stack creates.
                        items:
                          description: "Which outputs to write. Default: every output, sensitive ones too."
                          maxItems: 256
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: The name of an output.
                              as:
                                description: "The key in the Secret. Default: the output's name."
                                type: string
                                maxLength: 247
                                pattern: ^[-._a-zA-Z0-9]+$
                              optional:
                                description: If true, the key is left out of the Secret when the output is missing or null.
                                type: boolean
                            required:
                              - key
                        labels:
                          description: Labels to add to the Secret.
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          description: Annotations to add to the Secret.
                          type: object
                          additionalProperties:
                            type: string
                      required:
                        - name
                keep:
                  description: Extra data to store. Each item is gzipped and stored in its own Secret, under the key `content`.
                  type: object
                  properties:
                    jsonPlan:
                      description: Stores the last plan, as `show -json` prints it, in Secret `terrapulse-<stack>-json-plan`.
                      type: boolean
                    inventory:
                      description: Stores each resource's type, name and ARN or id in Secret `terrapulse-<stack>-inventory`.
                      type: boolean
                deletionPolicy:
                  default: Orphan
                  description: What deleting the Stack does. `Orphan` leaves its resources in place. `Destroy` destroys them, normally without asking for approval.
                  type: string
                  enum:
                    - Orphan
                    - Destroy
                timeouts:
                  description: The time limit for each stage of a Run.
                  default: {}
                  type: object
                  properties:
                    schedule:
                      default: 10m
                      description: How long the runner pod may take to be accepted and given a node.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    start:
                      default: 5m
                      description: How long the runner may take to start, once it has a node.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    handshake:
                      default: 15s
                      description: How long the agent (Terrapulse's program in the runner) may take to connect to the control plane and finish its handshake.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    heartbeat:
                      default: 15s
                      description: How long the runner and the control plane each wait for a heartbeat from the other.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    plan:
                      default: 1h
                      description: How long init and plan may take together.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    apply:
                      default: 4h
                      description: How long the apply may take. After this time the engine is interrupted, and saves its state.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                runner:
                  description: The runners that carry out the Stack's Runs.
                  type: object
                  properties:
                    pool:
                      description: "The name of a RunnerPool in the Stack's namespace. Default: the pool named `default`, if it exists."
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    priority:
                      type: integer
                      format: int64
                      minimum: -1000
                      maximum: 1000
                      description: "The priority of this Stack's Runs in the queue for a runner. A higher priority goes first, but only among Runs of the same kind in the same namespace, such as two drift checks. Default: 0."
                    serviceAccountName:
                      description: The runner pod's ServiceAccount. It needs no permissions. Kubernetes only.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    podTemplate:
                      description: A template that is merged into the default runner pod. It overrides the pool's template. Kubernetes only.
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
                planAs:
                  description: A separate identity for plans, drift checks and previews, normally a read-only one. They then get nothing from `runner`, `env` and `envFrom`, which only applies use.
                  type: object
                  properties:
                    serviceAccountName:
                      description: The ServiceAccount of the plan's runner pod. Setting it gives each plan a new pod. Kubernetes only.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    pool:
                      description: The RunnerPool for plans. If this is unset, plans use no pool, not even the one named `default`.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    podTemplate:
                      description: A template for the plan's runner pod. If this and `pool` are unset, the pod takes only its image, resources, security context and placement from `spec.runner.podTemplate`. Kubernetes only.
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
                    env:
                      description: Environment variables for plans, in place of `spec.env`.
                      maxItems: 256
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[^=\s]+$
                            description: The name of the environment variable.
                          value:
                            description: The value. `$(NAME)` is replaced by a variable from `envFrom`, or from an earlier entry of `env`.
                            type: string
                          valueFrom:
                            description: Where the value comes from, in place of `value`.
                            type: object
                            properties:
                              secretKeyRef:
                                description: A key of a Secret. It is masked in logs, plans and status.
                                type: object
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    description: The name of the object, in the Stack's namespace.
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    description: The key to read.
                                  optional:
                                    description: If true, it is not an error if the object or the key is missing.
                                    type: boolean
                                required:
                                  - name
                                  - key
                              configMapKeyRef:
                                description: A key of a ConfigMap.
                                type: object
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    description: The name of the object, in the Stack's namespace.
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    description: The key to read.
                                  optional:
                                    description: If true, it is not an error if the object or the key is missing.
                                    type: boolean
                                required:
                                  - name
                                  - key
                            x-kubernetes-validations:
                              - rule: "(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) == 1"
                                message: set exactly one of secretKeyRef and configMapKeyRef
                        required:
                          - name
                        x-kubernetes-validations:
                          - rule: "(has(self.value) ? 1 : 0) + (has(self.valueFrom) ? 1 : 0) <= 1"
                            message: set at most one of value and valueFrom
                    envFrom:
                      description: Secrets and ConfigMaps for the environment of plans, in place of `spec.envFrom`.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          prefix:
                            description: A prefix for the name of each variable.
                            type: string
                            maxLength: 253
                            pattern: ^[^=\s]*$
                          secretRef:
                            description: A Secret. Its values are masked in logs, plans and status.
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The name of the object, in the Stack's namespace.
                              optional:
                                description: If true, it is not an error if the object is missing.
                                type: boolean
                            required:
                              - name
                          configMapRef:
                            description: A ConfigMap.
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The name of the object, in the Stack's namespace.
                              optional:
                                description: If true, it is not an error if the object is missing.
                                type: boolean
                            required:
                              - name
                        x-kubernetes-validations:
                          - rule: "(has(self.secretRef) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) == 1"
                            message: set exactly one of secretRef and configMapRef
                    files:
                      description: "Files to write into `$HOME` for plans, in place of the entries of `spec.files` that have `location: Home`."
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          secretRef:
                            description: The key of a Secret that holds the file's content.
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The name of the object, in the Stack's namespace.
                              key:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: The key to read.
                              optional:
                                description: If true, it is not an error if the object or the key is missing.
                                type: boolean
                            required:
                              - name
                              - key
                          configMapRef:
                            description: The key of a ConfigMap that holds the file's content.
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The name of the object, in the Stack's namespace.
                              key:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: The key to read.
                              optional:
                                description: If true, it is not an error if the object or the key is missing.
                                type: boolean
                            required:
                              - name
                              - key
                          path:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            x-kubernetes-validations:
                              - rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')"
                                message: must be relative to the source's root, without '..'
                            description: Where to write the file, relative to the engine's `$HOME`.
                        required:
                          - path
                        x-kubernetes-validations:
                          - rule: "(has(self.secretRef) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) == 1"
                            message: set exactly one of secretRef and configMapRef
                previews:
                  description: Plans each pull request that affects the Stack, and reports the result on it.
                  type: object
                  properties:
                    forge:
                      type: string
                      enum:
                        - GitHub
                        - GitLab
                        - Gitea
                      description: The kind of server that hosts the repository. For Forgejo, use `Gitea`.
                    apiUrl:
                      description: The root of the forge's API, such as `https://git.example.com/api/v4`. By default it is worked out from the source's URL.
                      type: string
                      maxLength: 2048
                      pattern: ^(https?:\/\/[^\s@?#]+)?$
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
                      description: A Secret with the key `token`, or with a GitHub App's keys as in `source.git.secretRef`. No runner is given this Secret.
                    interval:
                      default: 1m
                      description: How often to look for new and changed pull requests. With a webhook, they are found at once.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('1s') && duration(self) <= duration('500h')
                          message: must be between 1s and 500h
                    checkName:
                      default: terrapulse
                      description: The name of the check on each pull request. If several installations of Terrapulse follow one repository, give each its own name.
                      type: string
                      maxLength: 64
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9_./]*$
                    useApplyIdentity:
                      description: If true, previews may run without `spec.planAs`. Anyone who can push a branch can then use the apply's credentials.
                      type: boolean
                  required:
                    - forge
                    - secretRef
                suspend:
                  description: If true, the Stack starts no new Run and no apply. An apply in progress finishes. A Run that a user creates (a one-off Run) still goes ahead.
                  type: boolean
                compatibility:
                  description: Makes the Stack behave like tofu-controller in the few respects that no other field controls. The migration guide lists the differences.
                  type: string
                  enum:
                    - TofuController
              required:
                - source
              x-kubernetes-validations:
                - rule: "!has(self.previews) || has(self.planAs) || self.previews.?useApplyIdentity.orValue(false)"
                  message: previews run the code of anyone who can push a branch, so give them read-only credentials in planAs, or set previews.useApplyIdentity
                - rule: "!has(self.previews) || has(self.source.git) || (has(self.source.flux) && self.source.flux.kind == 'GitRepository')"
                  message: previews need source.git, or a source.flux of kind GitRepository
                - rule: self.?approval.?mode.orValue('') != 'Reviewed' || (has(self.previews) && has(self.source.git))
                  message: the approval mode Reviewed needs previews and source.git
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  format: int64
                  description: The `metadata.generation` that this status is about.
                account:
                  description: "The summary that the CLI and the dashboard show: the state of the Stack, what it waits for and what to do. Changes to the summary are also reported as Events."
                  type: object
                  properties:
                    state:
                      type: string
                      description: The overall state of the Stack. Unlike the `Ready` condition, this field also shows drift and suspension.
                    reason:
                      type: string
                      description: The reason for the state, as one word that a program can match.
                    summary:
                      type: string
                      description: The reason for the state, in sentences.
                    waitsFor:
                      description: What the Stack is waiting for. Unset if it has nothing to do.
                      type: string
                    next:
                      description: What happens next.
                      type: string
                    nextAt:
                      description: When the next retry starts, or a Policy's window opens.
                      type: string
                      format: date-time
                    fix:
                      description: What a person should do.
                      type: string
                    actions:
                      description: The commands that `fix`, `next` and `suspended` advise, in a form that programs can read.
                      type: array
                      items:
                        type: object
                        properties:
                          verb:
                            type: string
                            description: The `terrapulse` command, such as `approve` or `state unlock`.
                          namespace:
                            type: string
                            description: The namespace of the Stack or Run that the command acts on.
                          name:
                            type: string
                            description: The name of the Stack or Run that the command acts on.
                          command:
                            type: string
                            description: The whole command line, as it is quoted in `fix`, `next` or `suspended`.
                        required:
                          - verb
                          - namespace
                          - name
                          - command
                    plan:
                      description: The plan that waits for approval.
                      type: object
                      properties:
                        run:
                          type: string
                          description: The Run that made the plan.
                        id:
                          type: string
                          description: The plan id to approve.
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
                        heldBecause:
                          description: Why the plan still needs approval, even though the approval mode is automatic or an approval was already given.
                          type: string
                        expiresAt:
                          description: When the plan expires and a new plan replaces it.
                          type: string
                          format: date-time
                      required:
                        - run
                        - id
                        - changes
                    blockers:
                      description: The other Stacks that this Stack must wait for before its next Run or drift check.
                      type: object
                      properties:
                        direct:
                          type: array
                          items:
                            type: string
                          description: The direct dependencies that this Stack is waiting for. If this Stack is being destroyed, the list instead has the Stacks that depend on it, which must be destroyed first.
                        root:
                          description: The Stack that causes the wait. If this Stack waits for B, and B waits for C, the value is C. Unset if this Stack's namespace is not allowed to refer to that Stack.
                          type: string
                        message:
                          type: string
                          description: Names the blocking Stack and says what is wrong with it.
                        needsPerson:
                          description: True if the blocking Stack has failed, is suspended or waits for approval.
                          type: boolean
                      required:
                        - direct
                        - message
                    drift:
                      description: The status of drift checks. Unset if drift checks are disabled, or if nothing has been applied yet.
                      type: object
                      properties:
                        result:
                          description: The result of the last drift check. `Outdated` means that the check found drift, but the source or inputs have changed since.
                          type: string
                        message:
                          description: The result, as a sentence.
                          type: string
                        run:
                          description: The Run that made the last check.
                          type: string
                        checkedAt:
                          description: When the last drift check ended, whatever its result.
                          type: string
                          format: date-time
                        nextCheckAt:
                          description: When the next check is due. Unset while checks are paused.
                          type: string
                          format: date-time
                        paused:
                          description: Why drift checks are paused, if they are.
                          type: string
                    suspended:
                      description: Set while the Stack is suspended. The text says what the suspension is preventing.
                      type: string
                    deleting:
                      description: True if the Stack has been deleted, but still exists because its resources must be destroyed first.
                      type: boolean
                  required:
                    - state
                    - reason
                    - summary
                conditions:
                  description: The conditions `Ready`, `Reconciling`, `Stalled`, `Drifted` and `Suspended`. The first three follow the kstatus convention.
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
                  description: What is wrong now.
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
                lastRun:
                  description: The newest Run. No Run plans or applies unless it is named here.
                  type: object
                  properties:
                    name:
                      type: string
                      description: The name of the Run.
                    uid:
                      description: The Run's uid. Set only if a user created the Run (a one-off Run).
                      type: string
                    phase:
                      description: The Run's phase. Unset until the Run exists.
                      type: string
                    trigger:
                      type: string
                      description: Why the Run was made.
                    revision:
                      type: string
                      description: The version of the source that the Run plans.
                    fingerprint:
                      type: string
                      description: A hash of the source's content and the inputs.
                    generation:
                      type: integer
                      format: int64
                      description: The Stack's `metadata.generation` when Terrapulse last checked that the Stack's inputs are still those that this Run uses. It is updated only while the Run is active.
                    target:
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
                      description: The state that the Run works on.
                    basis:
                      description: The Stack, module and variable sources that the plan is made from.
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
                    destroy:
                      description: True if the Stack is being deleted, and this Run destroys the Stack's resources.
                      type: boolean
                    options:
                      description: The Run's options. Unset for an ordinary plan and apply.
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
                    confirmedPlan:
                      description: The id of the approved plan. After an approval, the Stack reads its inputs again, and sets this field if they are unchanged. Only then is the plan applied.
                      type: string
                  required:
                    - name
                    - trigger
                    - revision
                    - fingerprint
                    - generation
                    - target
                stateReader:
                  description: The Run that is carrying out `terrapulse state list` or `show`. It works beside `lastRun`.
                  type: object
                  properties:
                    name:
                      type: string
                      description: The name of the Run.
                    uid:
                      description: The Run's uid. Set only if a user created the Run (a one-off Run).
                      type: string
                    phase:
                      description: The Run's phase. Unset until the Run exists.
                      type: string
                    trigger:
                      type: string
                      description: Why the Run was made.
                    revision:
                      type: string
                      description: The version of the source that the Run plans.
                    fingerprint:
                      type: string
                      description: A hash of the source's content and the inputs.
                    generation:
                      type: integer
                      format: int64
                      description: The Stack's `metadata.generation` when Terrapulse last checked that the Stack's inputs are still those that this Run uses. It is updated only while the Run is active.
                    target:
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
                      description: The state that the Run works on.
                    basis:
                      description: The Stack, module and variable sources that the plan is made from.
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
                    destroy:
                      description: True if the Stack is being deleted, and this Run destroys the Stack's resources.
                      type: boolean
                    options:
                      description: The Run's options. Unset for an ordinary plan and apply.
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
                    confirmedPlan:
                      description: The id of the approved plan. After an approval, the Stack reads its inputs again, and sets this field if they are unchanged. Only then is the plan applied.
                      type: string
                  required:
                    - name
                    - trigger
                    - revision
                    - fingerprint
                    - generation
                    - target
                runNumber:
                  type: integer
                  format: int64
                  description: The number in the name of the newest Run that the Stack itself created.
                settled:
                  description: The source and inputs that were last applied, or that were last planned with no changes. In `PlanOnly` mode, any finished plan counts.
                  type: object
                  properties:
                    fingerprint:
                      type: string
                      description: A hash of the source's content and the inputs.
                    revision:
                      type: string
                      description: The newest version of the source that has this fingerprint.
                    run:
                      type: string
                      description: The Run that applied or planned this source and these inputs.
                    checkedAt:
                      type: string
                      format: date-time
                      description: When a plan last compared the real resources with this source and these inputs. The next drift check is timed from then.
                    failedChecks:
                      type: integer
                      format: int64
                      description: How many drift checks have failed in a row.
                  required:
                    - fingerprint
                    - revision
                    - run
                    - checkedAt
                lastCheck:
                  description: The result of the last drift check. If a later Run made the resources match the source, or found that they match, this field describes that Run instead.
                  type: object
                  properties:
                    run:
                      type: string
                      description: The Run that made the check.
                    fingerprint:
                      type: string
                      description: A hash of the source and inputs that the check compared the resources with.
                    finishedAt:
                      type: string
                      format: date-time
                      description: When the check produced its result.
                    changes:
                      description: How many changes would correct the drift that the check found, by action.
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
                    failure:
                      description: Why the check failed.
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
                    - run
                    - fingerprint
                    - finishedAt
                sourceOutage:
                  description: Set while the source of an applied Stack is unreachable. The Stack stays Ready until `toleratedUntil`.
                  type: object
                  properties:
                    since:
                      type: string
                      format: date-time
                      description: When a fetch first failed.
                    toleratedUntil:
                      type: string
                      format: date-time
                      description: When the Stack stops being Ready, unless a fetch succeeds.
                    failure:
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
                      description: The latest failure.
                  required:
                    - since
                    - toleratedUntil
                    - failure
                recoveringFrom:
                  description: The reason of the last failure. It is kept until the Stack is Ready again, so that a `Recovered` Event can name it.
                  type: string
                dependencies:
                  description: Records which version of each dependency's outputs this Stack last read. Each key is a dependency, and the value is the `status.settled.run` that the dependency had at that time.
                  type: object
                  additionalProperties:
                    type: string
                blocked:
                  description: True if no Run of any kind can start, because of the problem in `failure`. That problem is with the source, the inputs or the state.
                  type: boolean
                unmended:
                  description: Set if an apply failed while correcting drift. The value is that Run's `fingerprint` (the hash of its source and inputs). While the source and inputs stay the same, a retry counts as a drift check, so `spec.drift.action` decides how its plan is approved.
                  type: string
                waitingFor:
                  description: The Stacks that must make progress before this one can.
                  type: array
                  items:
                    type: string
                lastAppliedRevision:
                  description: The version of the source that was last applied.
                  type: string
                moduleVersion:
                  description: The version of the registry module that was last applied. Drift checks and a destroy use this version.
                  type: string
                lastHandledRequest:
                  description: The last value of the `terrapulse.dev/requested-at` annotation that the control plane has handled.
                  type: string
                lastHandledRefresh:
                  description: The last value of the `terrapulse.dev/refresh-requested-at` annotation that the control plane has handled.
                  type: string
                lastHandledCheck:
                  description: The value that the `terrapulse.dev/check-requested-at` annotation had when the last plan began. Giving the annotation a different value starts a drift check.
                  type: string
                pendingPlan:
                  description: The plan that is waiting for approval.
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
                engine:
                  description: The engine that last ran. Later Runs use the same engine, unless `spec.engine.name` names another.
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
                state:
                  description: The state that the Stack has applied to, if Terrapulse stores it (Managed state). If that state is lost, the Stack stops with `StateMissing`.
                  type: object
                  properties:
                    workspace:
                      type: string
                      description: The engine's workspace.
                    name:
                      type: string
                      description: The name of the state. If Terrapulse stores the state, it is in the Secret `tfstate-<workspace>-<name>`.
                    lineage:
                      type: string
                      description: The id that the engine gave this state when it first wrote it.
                  required:
                    - workspace
                    - name
                    - lineage
                retry:
                  description: The progress of retries. Set while the Stack's Runs are failing.
                  type: object
                  properties:
                    failures:
                      type: integer
                      format: int64
                      description: How many Runs have failed in a row with the same source and inputs.
                    nextAt:
                      description: When the next Run starts. Unset if the Stack has given up.
                      type: string
                      format: date-time
                    first:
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
                      description: The first of these failures. It is kept because the later failures may only be its consequences.
                    last:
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
                      description: The latest failure.
                    deniedBy:
                      description: A hash of the Policies that denied the last plan. When they change, the Stack plans again.
                      type: string
                  required:
                    - failures
                    - first
                    - last
                previews:
                  description: Set if the Stack has `spec.previews`, once the forge has been asked for its pull requests.
                  type: object
                  properties:
                    repository:
                      description: The repository's path on the forge.
                      type: string
                    id:
                      description: The value of the label `terrapulse.dev/repository` on the Stack's PullRequests.
                      type: string
                    account:
                      description: The account on the forge that the token belongs to.
                      type: string
                    failure:
                      description: Why pull requests cannot be read. This does not affect `Ready`.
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
                outputsSecret:
                  description: The Secret that the outputs were last written to.
                  type: string
              default:
                observedGeneration: -1
