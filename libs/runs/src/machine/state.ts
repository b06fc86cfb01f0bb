import type {
  JobRecord,
  LastRun,
  Plan,
  PlanReview,
  ResourceInDoubt,
  Run,
  RunnerRecord,
  Stack,
  StackSpec,
  Timeouts,
  WaveStatus,
} from '@terrapulse/api';
import type { Failure } from '@terrapulse/failures';
import type { PolicyRuling } from '@terrapulse/policies';
import type { Allocation, JobOutcome, JobReport, RunnerHealth } from '@terrapulse/runners';
import type { ApplyReadiness, Ledger, Ownership } from '@terrapulse/state';

/**
 * The states of a Run that has not ended. They are finer than `status.phase`, and are not stored: each reconcile works
 * the state out from the Run's status, its Stack and its runner.
 *
 * A Run normally goes through the states in this order:
 *
 * 1. To plan: `unadmitted`, `awaitingPlanRunner`, `readyToPlan`, `planning`, `planEnded`.
 * 2. To wait: `awaitingApproval`, `awaitingApplyRunner`.
 * 3. To apply: `readyToApply`, `applying`.
 *
 * A plan that is approved as soon as it ends skips the waiting, and is applied by the runner that made it. A Run can
 * end from any state. Only in `applying` can resources change, so that is the only state in which a Run cannot simply
 * be dropped.
 */
export type RunState =
  | Withdrawn
  | Unadmitted
  | AwaitingPlanRunner
  | ReadyToPlan
  | Planning
  | PlanEnded
  | AwaitingApproval
  | AwaitingApplyRunner
  | ReadyToApply
  | Applying;

/**
 * The Run was deleted, cancelled, or superseded (stopped by its Stack) before it began to apply. A Run can enter this
 * state from any state but `applying`.
 */
export type Withdrawn = { type: 'withdrawn' } & ({ how: 'deleted' | 'cancelled' } | { how: 'superseded'; why: string });

/**
 * The Stack does not name this Run in `status.lastRun`, so the Run does no work. Either its turn has not come yet, or
 * the Stack has moved on.
 */
export interface Unadmitted {
  type: 'unadmitted';
  /**
   * The Stack's ledger, which is the Secret that tracks its applies. It is loaded only for a Run with `spec.recover`,
   * so that the Run can be refused early if there is no killed apply to recover from.
   */
  ledger: Ledger | undefined;
}

export interface AwaitingPlanRunner {
  type: 'awaitingPlanRunner';
  allocation: Allocation;
}

/** The runner is connected, and has no job yet. */
export interface ReadyToPlan {
  type: 'readyToPlan';
  runner: RunnerRecord;
  ledger: Ledger;
}

/** A job that is stored in the Run's status, and the runner that has it. */
export interface ActiveJob {
  job: JobRecord;
  /** The runner's `namespace/name`, for messages. */
  runnerKey: string;
  health: RunnerHealth;
  /** Undefined until the agent has reported on this job to the control plane that is now the leader. */
  report: JobReport | undefined;
}

export interface Planning extends ActiveJob {
  type: 'planning';
  /**
   * The Stack's ledger, which says which Terraform state the Stack last used. It is loaded once the agent has reported
   * which state it found, so that a plan of the wrong state can be stopped early.
   */
  ledger: Ledger | undefined;
}

/** The agent has reported the plan's outcome, which the Run's status does not have yet. */
export interface PlanEnded extends ActiveJob, ApprovalRules {
  type: 'planEnded';
  outcome: Exclude<JobOutcome, { type: 'applied' }>;
  /** The plan's exact fingerprint, if the job was asked for a digest of its plan. */
  fingerprint: string | undefined;
  ledger: Ledger;
  ownership: Ownership;
}

/**
 * The rules outside the Stack's spec that decide whether a saved plan may be applied. They are read again in every
 * state between the plan and its apply, because a rule can change while the plan waits.
 */
export interface ApprovalRules {
  /** True if the namespace has the label that turns automatic approval off. */
  requiresApproval: boolean;
  /** In the approval mode `Reviewed`: whether a pull request's review covers the plan. */
  review?: PlanReview;
  /** For a plan that was approved with its group: whether the earlier waves have been applied. */
  wave?: WaveStatus;
  policies: PolicyRuling;
}

/** The plan is saved, and the Run has no runner. */
export interface AwaitingApproval extends ApprovalRules {
  type: 'awaitingApproval';
}

export interface AwaitingApplyRunner extends ApprovalRules {
  type: 'awaitingApplyRunner';
  allocation: Allocation;
  /**
   * Whether the apply may start, apart from needing a runner. Set only if the Run's runner had connected, and has since
   * lost its connection.
   */
  readiness: ApplyReadiness | undefined;
}

/**
 * The plan is approved and the runner is connected. The apply still has to be recorded in the Stack's ledger, and has
 * to take the lock.
 */
export interface ReadyToApply extends ApprovalRules {
  type: 'readyToApply';
  runner: RunnerRecord;
  /**
   * Whether the apply is recorded in the ledger and has the lock, or what prevents that. Undefined until the Run's
   * stored status shows that the runner has connected.
   */
  readiness: ApplyReadiness | undefined;
}

export interface Applying extends ActiveJob {
  type: 'applying';
  plan: Plan;
  /** The resources that the Terraform state may lack. Empty unless the apply has ended without saving that state. */
  doubts: ResourceInDoubt[];
}

/**
 * What a Stack lets a Run do. It is copied into the Run's status once, so later edits of the Run or the Stack cannot
 * make the Run do more.
 */
export type Admission = Pick<LastRun, 'trigger' | 'revision' | 'target' | 'basis' | 'destroy' | 'options' | 'planAs'>;

/** The facts about a Run that are available in every state. */
export interface RunContext {
  run: Run;
  /** Undefined if the Stack is gone. */
  stack: Stack | undefined;
  /** The Stack's spec with its defaults. Undefined if the Stack is gone or its spec is invalid. */
  spec: StackSpec | undefined;
  timeouts: Timeouts;
  /** Set while the Run's Stack names it as its current Run, or a PullRequest names it as a preview. */
  admission: Admission | undefined;
  /** True while an uninstall waits for applies to end. No new apply may begin then. */
  isUninstalling: boolean;
  /** The error of the last reconcile, or of a transfer that the agent keeps retrying. */
  obstacle: Failure | undefined;
  /** When this control plane became the leader. A runner's start-up deadlines do not count the time before that. */
  leaderSince: number;
  now: number;
}
