/** The stages of a Run, in order, and then the delivery of a Notifier's message. */
export const STAGES = [
  'source',
  'inputs',
  'admit',
  'schedule',
  'start',
  'connect',
  'handshake',
  'init',
  'plan',
  'policy',
  'approval',
  'state',
  'apply',
  'outputs',
  'delete',
  'notify',
] as const;

export type Stage = (typeof STAGES)[number];

export interface ReasonEntry {
  /** The default stage for a failure with this reason. A failure may name a different stage. */
  readonly stage: Stage | 'any';
  /** What the reason means. This text is shown in docs/failures.md. */
  readonly meaning: string;
  /**
   * The default advice on how to fix the failure. It becomes the failure's `hint`, unless a more specific hint is
   * given.
   */
  readonly fix: string;
  /** Set if retrying cannot fix the failure. The Stack then stalls until something changes. */
  readonly terminal?: true;
}

/** Every reason for a failure. Status, Events, logs, metrics, the CLI and docs/failures.md all use this catalogue. */
export const FAILURES = {
  SourceNotFound: {
    stage: 'source',
    meaning: 'The repository, branch, tag, commit, module, Flux source or directory does not exist.',
    fix: 'Check spec.source. Check the credentials too, because git hosts and registries answer "not found" if access is denied.',
  },
  SourceUnreachable: {
    stage: 'source',
    meaning: 'The source could not be fetched or read.',
    fix: 'Check the address, and that DNS, firewalls and proxies let the control plane reach it.',
  },
  SourceAuthFailed: {
    stage: 'source',
    meaning:
      "The git host or registry needs credentials, or refused the credentials that it was given. This reason is also used if the host's SSH key does not match the known key.",
    fix: 'Give credentials with read access. Use spec.source.git.secretRef for the source, and spec.credentials for a module.',
  },
  DigestMismatch: {
    stage: 'source',
    meaning: "The artifact that was downloaded for a Flux source does not match the digest in the source's status.",
    fix: "None is needed if Flux was just replacing the artifact. Otherwise check the volume of Flux's source controller, and any proxy in front of it.",
  },
  PathNotFound: {
    stage: 'source',
    meaning: 'The source has no module at spec.path.',
    fix: "Set spec.path to the folder with the root module's .tf files, relative to the source's root.",
    terminal: true,
  },
  MergeConflict: {
    stage: 'source',
    meaning: 'A pull request cannot be merged into its base branch, so there is nothing to preview.',
    fix: 'Merge the base branch into the pull request, or rebase it, and push.',
    terminal: true,
  },
  ForgeUnreachable: {
    stage: 'source',
    meaning:
      'The forge that hosts the pull requests did not answer, gave an answer that cannot be understood, or has limited the rate of requests.',
    fix: 'None is needed for a passing outage or a rate limit. Otherwise check spec.previews.forge and spec.previews.apiUrl.',
  },
  ForgeRefused: {
    stage: 'source',
    meaning: "The forge refused the token, or does not show the repository to the token's owner.",
    fix: 'Put a current token in the Secret that spec.previews.secretRef names. It must be able to read the repository, comment on pull requests and set commit statuses.',
  },
  InvalidSpec: {
    stage: 'inputs',
    meaning: "The object's spec is invalid, or asks for something that cannot be done.",
    fix: 'Correct the field that the message names.',
    terminal: true,
  },
  InputMissing: {
    stage: 'inputs',
    meaning: 'A Secret, ConfigMap, key, file, output or RunnerPool that the Stack refers to does not exist.',
    fix: 'Create what the message names, or mark the reference `optional`.',
  },
  InputInvalid: {
    stage: 'inputs',
    meaning:
      'A value in a Secret or ConfigMap cannot be used in the way that the Stack asks, for example because it is not in the expected format.',
    fix: 'Correct the key that the message names.',
    terminal: true,
  },
  ReferenceNotGranted: {
    stage: 'inputs',
    meaning:
      "The Stack refers to another Stack or a Flux source in a different namespace. Either that object does not allow the reference, or this installation of Terrapulse does not watch the object's namespace.",
    fix: "Add this namespace to the other object's annotation `terrapulse.dev/allow-namespaces`.",
  },
  DependencyNotReady: {
    stage: 'inputs',
    meaning: 'A Stack that this one depends on is not Ready, or a Terragrunt dependency has no outputs.',
    fix: 'None is needed while the dependency is working. Otherwise fix the dependency first. A Terragrunt unit can only read a dependency that has a `remote_state` other than `local`.',
  },
  DependencyCycle: {
    stage: 'inputs',
    meaning: 'Stacks depend on each other, so none of them can go first.',
    fix: 'Break the cycle by removing a reference from spec.dependsOn or spec.varsFrom.',
    terminal: true,
  },
  PodRejected: {
    stage: 'admit',
    meaning:
      'The API server refused the runner pod, for example because of a quota, Pod Security, a webhook or a missing ServiceAccount.',
    fix: 'Remove the cause that the evidence names, or change spec.runner. Terrapulse keeps trying to create the pod.',
  },
  Unschedulable: {
    stage: 'schedule',
    meaning: 'No node can take the runner pod.',
    fix: "Add capacity, or relax the pod's requests, node selector, affinity or tolerations in spec.runner.podTemplate.",
  },
  ImagePullFailed: {
    stage: 'start',
    meaning: "The node could not pull one of the runner pod's images.",
    fix: "Check the image's name and tag, the pull secret, and that nodes can reach the registry.",
  },
  ContainerConfigError: {
    stage: 'start',
    meaning: 'The kubelet could not set up a container, most often because a Secret or ConfigMap is missing.',
    fix: 'Create what the evidence names, or correct spec.runner.podTemplate.',
  },
  VolumeMountFailed: {
    stage: 'start',
    meaning: "One of the runner pod's volumes could not be attached or mounted.",
    fix: 'Create the Secret, ConfigMap or claim that the evidence names, or take the volume out of spec.runner.podTemplate.',
  },
  AgentCrashed: {
    stage: 'start',
    meaning:
      "The agent (Terrapulse's program in the runner) exited unexpectedly, or one of the runner pod's init containers failed.",
    fix: 'Read the last lines of output in the evidence, and check the command and environment in spec.runner.podTemplate.',
  },
  DnsFailed: {
    stage: 'connect',
    meaning: "The runner could not resolve the control plane's DNS name, and had no IP address to try instead.",
    fix: 'Check cluster DNS, and that NetworkPolicies let the runner reach it on port 53.',
  },
  ConnectionRefused: {
    stage: 'connect',
    meaning: "The runner's connection to the control plane was refused.",
    fix: 'Check that the control plane is ready, that its Service has an endpoint, and that no firewall rejects the port.',
  },
  ConnectionBlocked: {
    stage: 'connect',
    meaning: 'The runner tried to connect to the control plane, and got no answer.',
    fix: "Allow traffic from runners to the control plane's gRPC port in NetworkPolicies and firewalls.",
  },
  TlsFailed: {
    stage: 'connect',
    meaning: 'The runner reached a server that could not prove that it is the control plane.',
    fix: "Keep proxies and service meshes from intercepting TLS on the gRPC port, and check the node's clock.",
  },
  AuthRejected: {
    stage: 'handshake',
    meaning: "The control plane did not accept the runner's token.",
    fix: "Check that no webhook or pod template replaces the runner's projected token.",
  },
  ProtocolMismatch: {
    stage: 'handshake',
    meaning: "The runner's agent and the control plane are from different releases of Terrapulse.",
    fix: 'Use the agent image of the same release as the control plane.',
  },
  HandshakeTimeout: {
    stage: 'handshake',
    meaning: 'The runner and the control plane did not finish their handshake within spec.timeouts.handshake.',
    fix: 'Look for a proxy or sidecar that accepts connections without passing them on, or a runner starved of CPU.',
  },
  EngineMissing: {
    stage: 'init',
    meaning:
      'The Stack needs an engine (tofu or terraform) or Terragrunt, in a version that the runner does not have and could not download.',
    fix: "Put that version on the runner's PATH, or change spec.engine.",
  },
  VerificationFailed: {
    stage: 'init',
    meaning:
      'The download of an engine or a provider was cut short, or does not match its signature or checksum. The download was discarded.',
    fix: "If this recurs, check the server that the message names, and any proxy in between. If you sign that server's engine releases with your own key, set the chart's engines.*.signingKey.",
  },
  InitFailed: {
    stage: 'init',
    meaning:
      "The engine's `init` failed. It could not load the module, install providers or other modules, or set up the backend.",
    fix: 'Correct the error in the message; `terrapulse logs RUN` has the full output.',
  },
  PlanFailed: {
    stage: 'plan',
    meaning: 'The engine could not make a plan.',
    fix: 'Correct the error in the message; `terrapulse logs RUN` has the full output.',
  },
  StateCommandFailed: {
    stage: 'plan',
    meaning:
      'The engine refused a `state list`, `show`, `mv`, `rm` or `import`, for example because of a wrong address. Nothing was changed.',
    fix: 'Correct the cause in the message, and give the command again. `terrapulse state list NAME` lists the addresses.',
    terminal: true,
  },
  PlanRejected: {
    stage: 'plan',
    meaning: 'A Policy denied the plan, or a webhook in spec.planWebhooks rejected it. Nothing was applied.',
    fix: 'Read the reason in the message, and change the module or its variables to satisfy the rule.',
  },
  PolicyFailed: {
    stage: 'policy',
    meaning:
      'A Policy is broken, has no rule that could match, or could not be evaluated. The plans that it covers wait.',
    fix: 'Correct the Policy, or ask its owner to. Waiting plans are then judged again.',
  },
  WebhookFailed: {
    stage: 'plan',
    meaning:
      'A webhook in spec.planWebhooks did not answer, or its answer could not be understood. The plan was therefore not saved.',
    fix: "Check that the runner can reach the webhook, and that the webhook's `test` fits its answer.",
  },
  StateLocked: {
    stage: 'state',
    meaning: 'Someone else holds the lock on the state.',
    fix: 'Wait for the holder to finish. If it is gone for certain, release the lock with `terrapulse state unlock NAME --id ID`.',
  },
  StateOwned: {
    stage: 'state',
    meaning:
      'The state that the Stack would use belongs to another Stack, or a different state is already stored under the same name.',
    fix: 'Give this Stack a state of its own. To take over the existing state instead, run `terrapulse abandon OWNER`, where OWNER is the Stack that owns it.',
  },
  StateMissing: {
    stage: 'state',
    meaning:
      'The state is missing, or has been replaced by an unrelated state (one with a different lineage). The Stack expects its state to exist, because it has applied before or sets spec.backend.requireExistingState.',
    fix: 'Restore the state, for example with `terrapulse state rollback NAME`. To continue with the state as it is now, run `terrapulse state accept NAME`.',
  },
  BackendChanged: {
    stage: 'state',
    meaning: 'The backend, its address, the workspace or the state name has changed since the Stack last applied.',
    fix: 'Undo that change. Or move the state to the new place, and then run `terrapulse state accept NAME`.',
  },
  StateConflict: {
    stage: 'state',
    meaning:
      'An apply could not write its new state to the backend, so Terrapulse saved a copy of that state separately.',
    fix: 'Write the copy to the backend with `terrapulse state restore NAME`, which refuses if someone has written the state since.',
  },
  ApplyOutcomeUnknown: {
    stage: 'state',
    meaning:
      'The runner or its engine ended during an apply without saving the state. The apply may have created resources that the state does not record.',
    fix: 'Run `terrapulse recover NAME`, which plans to import the resources that the apply created. Until then, every plan needs manual approval.',
  },
  PlanStale: {
    stage: 'apply',
    meaning: 'The state or the engine changed after the plan was made. Nothing was applied.',
    fix: 'None is needed: a new plan follows.',
  },
  ApplyFailed: {
    stage: 'apply',
    meaning: 'The engine failed while applying. The changes that it had finished are in the state.',
    fix: 'Correct the error in the message. The next plan covers what is left.',
  },
  HealthCheckFailed: {
    stage: 'outputs',
    meaning: 'The resources have been applied and their state is saved, but a check in spec.healthChecks did not pass.',
    fix: 'Check the service, and that the runner can reach it. Each retry runs the checks again.',
  },
  DeletionBlocked: {
    stage: 'delete',
    meaning: 'The Stack was deleted, but its resources could not be destroyed, so the Stack object still exists.',
    fix: 'Remove the cause that the message names. To delete the Stack without destroying its resources, run `terrapulse abandon NAME`.',
  },
  Cancelled: {
    stage: 'any',
    meaning: 'Someone cancelled the Run. It is not retried automatically.',
    fix: 'To try again, run `terrapulse retry NAME`. A change to the Stack or its source also starts a new Run.',
    terminal: true,
  },
  HeartbeatLost: {
    stage: 'any',
    meaning: 'The runner sent no heartbeat to the control plane within spec.timeouts.heartbeat.',
    fix: "Check the runner's node and its network path. Terrapulse moves a plan to a new runner, but it keeps waiting for an apply. If the node will not come back, force-delete the pod of that apply.",
  },
  OutOfMemory: {
    stage: 'any',
    meaning: 'The kernel killed the runner or its engine for using too much memory.',
    fix: 'Raise the memory limit of the `runner` container in spec.runner.podTemplate.',
  },
  Evicted: {
    stage: 'any',
    meaning: 'The runner pod was evicted or preempted.',
    fix: 'None is needed unless it recurs; then give runners higher requests or a higher priority class.',
  },
  RunnerLost: {
    stage: 'any',
    meaning: 'The runner was deleted or stopped by something other than Terrapulse.',
    fix: 'None is needed unless it recurs; then find out what is stopping runners.',
  },
  DiskFull: {
    stage: 'any',
    meaning: "The runner's work folder ran out of space.",
    fix: 'Free some space, or give the `work` volume more room in spec.runner.podTemplate.',
  },
  StageTimeout: {
    stage: 'any',
    meaning: 'A stage of the Run, such as the plan or the apply, took longer than its time limit.',
    fix: 'The evidence shows what the stage was waiting for. Fix that, or raise the time limit in spec.timeouts.',
  },
  LimitExceeded: {
    stage: 'any',
    meaning: 'A source, the inputs, a plan or an imported state is larger than Terrapulse accepts.',
    fix: 'Leave large files out of the source, split the Stack, or raise the limit.',
    terminal: true,
  },
  ReceiverUnreachable: {
    stage: 'notify',
    meaning: "A Notifier's address did not answer, answered with a server error, or has limited the rate of messages.",
    fix: 'None is needed for a passing outage or a rate limit. Otherwise check the address, and that DNS, firewalls, proxies and trusted CAs let the control plane reach it.',
  },
  ReceiverRefused: {
    stage: 'notify',
    meaning: "A Notifier's address refused a message, or answered with a redirect. The message was dropped.",
    fix: "Check that the webhook still exists, and that spec.format is the one that it takes. Put its current address and token in the Notifier's Secret.",
  },
  StoreFailed: {
    stage: 'any',
    meaning: 'The control plane could not read or write an object that the Run needs, such as a Secret or a ConfigMap.',
    fix: 'Remove the cause that the message names, such as a quota or a missing permission. Terrapulse retries automatically.',
  },
  StorageFull: {
    stage: 'any',
    meaning:
      'There is no room for a source or a saved plan. The limit `storageBytes` caps how much Terrapulse stores in etcd.',
    fix: 'Turn on object storage, or raise the limit if etcd has room. Waiting plans keep their sources stored, so approving or cancelling them can make room too. Terrapulse retries automatically.',
  },
  StorageUnavailable: {
    stage: 'any',
    meaning:
      "The object storage bucket is unreachable, is full, or refuses the control plane's requests. State can still be saved, because it is not kept in the bucket.",
    fix: 'Remove the cause that the message names. Terrapulse retries automatically.',
  },
} as const satisfies Record<string, ReasonEntry>;

export type FailureReason = keyof typeof FAILURES;

/** The reasons of the Ready condition while a Stack has no failure, each with its meaning. */
export const PROGRESS = {
  Fetching: 'The source is being fetched.',
  Queued: "The Run is waiting to start. The condition's message says what the Run is waiting for.",
  Starting: 'A runner is starting.',
  Planning: 'The engine is initialising or planning.',
  AwaitingApproval: 'A plan with changes is waiting for `terrapulse approve`.',
  AwaitingWindow: "The plan is approved, and waits for a Policy's window to open.",
  Applying: 'The engine is applying the approved plan.',
  Destroying: 'The Stack has been deleted, and its resources are being destroyed.',
  Suspended: 'The Stack needs a new plan, but it is suspended.',
  Succeeded:
    'The current source and inputs have been applied. If the approval mode is `PlanOnly`, they have only been planned.',
} as const;

export type ProgressReason = keyof typeof PROGRESS;

/** The reasons of the Drifted condition, each with its meaning. */
export const DRIFT = {
  NoDrift: 'The resources are as the source and inputs describe them.',
  DriftDetected:
    'The resources differ from the source and inputs. `terrapulse plan NAME` shows the plan that would correct them.',
  DriftMended: 'The last check found drift, and the plan that corrects the drift has been applied.',
} as const;

export function isFailureReason(name: string): name is FailureReason {
  return Object.hasOwn(FAILURES, name);
}

export function isStage(name: string): name is Stage {
  return (STAGES as readonly string[]).includes(name);
}

/**
 * The backend type that an agent reports when Terrapulse stores the state itself (Managed state). With this backend,
 * the control plane locks the state for the Run. With any other backend, locking is left to the engine.
 */
export const MANAGED_BACKEND = 'managed';
