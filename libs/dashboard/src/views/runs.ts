// The types of the API's responses about Runs.
import type {
  Changes,
  PlanReview,
  Recovery,
  RecoveryItem,
  Ref,
  RunPhase,
  RunSpec,
  RunStatus,
  Trigger,
} from '@terrapulse/api';
import type { PlanSection } from '@terrapulse/plan-groups/views';
import type { Stage } from '@terrapulse/failures';
import type { Heartbeat } from './common';

export interface RunRow extends Ref {
  phase: RunPhase;
  stage: Stage;
  trigger?: Trigger;
  /**
   * Set if the Run destroys a deleted Stack's resources, or recovers from a killed apply. The page then shows this
   * instead of `trigger`, which would be misleading.
   */
  purpose?: 'Destroy' | 'Recovery';
  message: string;
  startedAt: string;
  finishedAt?: string;
  changes?: Changes;
}

/** What the "Run again" button on an ended Run's page would do if it were clicked now. */
export type Rerun =
  | { type: 'refused'; why: string }
  /**
   * A separate Run is created, as with `terrapulse run`, and its plan needs approval. The Run starts even if the Stack
   * is suspended or is waiting for the dependencies in `waitingFor`.
   */
  | { type: 'oneOff'; isSuspended: boolean; waitingFor: string[] }
  /**
   * The Stack retries under its own approval mode, once the dependencies in `waitingFor` are ready. `unreviewed` is set
   * if the new plan could be applied without review, and gives the reason.
   */
  | { type: 'retry'; unreviewed?: 'Auto' | 'AutoUnlessDestructive' | 'Reviewed' | 'Destroy'; waitingFor: string[] };

/**
 * A Run's status as sent to the page. The omitted fields are either read only by the control plane, or sent to the page
 * in another form.
 */
export type ShownStatus = Omit<
  RunStatus,
  'stage' | 'conditions' | 'moduleVersion' | 'target' | 'epoch' | 'job' | 'backend' | 'state' | 'inDoubt' | 'recovery'
>;

export interface RecoveryRow extends RecoveryItem {
  /**
   * True if the user must decide about this resource: either create it again or, if `takesId` is set, give its import
   * id.
   */
  needsAnswer: boolean;
  takesId: boolean;
}

export interface RecoveryView extends Recovery {
  summary: string;
  resources: RecoveryRow[];
}

export interface RunView extends Ref {
  uid: string;
  spec: RunSpec;
  /** Unset until a control plane has reconciled the Run. */
  status?: ShownStatus;
  waitsForPerson: boolean;
  isPreview: boolean;
  /** Why no review approves the plan that is waiting. `pullRequest` is always an http or https URL. */
  review?: PlanReview;
  /** Unset if the Run has no runner now, or if the control plane cannot be asked. */
  heartbeat?: Heartbeat;
  /** How long the runner may be silent before the control plane reports a lost heartbeat. */
  heartbeatTimeout: string;
  /**
   * Set only if this Run was superseded, that is, ended early to make way for newer inputs or another Run. `successor`
   * names the Stack's next Run. `newest` names the Stack's latest Run, unless that is the successor.
   */
  successor?: string;
  newest?: string;
  /** Set once the Run has ended. */
  rerun?: Rerun;
  recovery?: RecoveryView;
  offersRecovery: boolean;
  mayChange: boolean;
  mayRun: boolean;
}

export interface PlanView {
  id: string;
  /** Sorted by action, with destructive actions first. */
  sections: PlanSection[];
}
