import type { Basis, Scheduling, Run, Stack, StackStatus } from '@terrapulse/api';
import type { Failure } from '@terrapulse/failures';
import type { Resolution, ResolvedInputs } from '@terrapulse/inputs';
import type { DependencyWait } from '../dependencies/wait';
import type { Readiness } from './readiness';

/** Everything that a decision about a Stack may depend on. */
export interface StackFacts {
  stack: Stack;
  scheduling: Scheduling;
  /**
   * The result of resolving the Stack's source and inputs. `inputs.state` is `failed` if they cannot be read, if the
   * spec is invalid, or if a dependency is missing or not allowed.
   */
  inputs: Resolution;
  /** True if Policies denied the last plan, and have changed since. */
  isDenialOutdated?: boolean;
  /** The module and variable sources that a plan would be made from, if a Run started now. */
  basis?: Basis;
  /**
   * The Stack's Runs that are active, or that have ended but may still have a runner or the state's lock. The list also
   * has the Stack's last Run, until the Stack's status has recorded that Run's end.
   */
  runs: Run[];
  /**
   * A Stack numbers its Runs in their names. This is the highest number among the Stack's existing Runs. It is looked
   * up only if the Stack's status does not record the latest number.
   */
  earlierRunNumber?: number;
  /** Set while the inputs are being edited in quick succession. The Stack does not plan before this time. */
  quietAt?: number;
  /** Returns whether another Run already has this name, so that a new Run cannot take it. */
  isTaken: (name: string) => boolean;
  /** The value for `status.state`. */
  state?: StackStatus['state'];
  /** The value for `status.dependencies`. */
  dependencies?: StackStatus['dependencies'];
  /** Why nothing may be planned: for example, the state is missing, or a lost runner may still be applying. */
  blocked?: Failure;
  /**
   * True if an apply could not write its new state to the backend, so that a copy of the state was saved instead, and
   * nobody has yet restored or discarded that copy.
   */
  hasUnwrittenState?: boolean;
  /** True if a lock has to be released, or a state has to be restored, in the module's own backend. */
  hasRepairs?: boolean;
  /** True if an apply was killed, and a person has since accepted the state as it is, so that no recovery is needed. */
  isDoubtDismissed?: boolean;
  /** Set while the Stack has to wait for other Stacks. One-off Runs, which users create, do not wait. */
  wait?: DependencyWait;
  /** Set if the Stack has been deleted. `inputs` are then the inputs to destroy with. */
  destroy?: true;
  /** Whether retries and drift checks start on a timer. False under the command `terrapulse serve --once`. */
  retries: boolean;
  /** True if a Run that only reads the state waits for the Stack's inputs. Such a Run is not in `runs`. */
  hasWaitingReader?: boolean;
  /** The error of the last reconcile, or a failure to store a snapshot or the outputs Secret. The status shows it. */
  obstacle?: Failure;
  now: number;
  /** A number in [0, 1), for jitter. */
  random: number;
}

export type ResolvedFacts = StackFacts & { inputs: ResolvedInputs };

/**
 * Stores a snapshot of the inputs for a Run. `create-run` then creates the Run. `admit-run` is for a one-off Run, which
 * a user has already created.
 */
export interface StartAction {
  type: 'create-run' | 'admit-run';
  name: string;
  inputs: ResolvedInputs;
  /**
   * The name of an earlier Run that was recorded in `status.lastRun` but never created. The snapshot that was stored
   * for that Run is deleted.
   */
  replaces?: string;
}

/** Tells a Run to stop before it applies. */
export interface SupersedeAction {
  type: 'supersede';
  run: Run;
  /** The explanation for users. Unset means that the Run's inputs are out of date. */
  why?: string;
}

export type StackAction = StartAction | SupersedeAction;

export interface StackDecision {
  status: StackStatus;
  action?: StackAction;
  /** When to reconcile the Stack again, even if nothing changes. */
  revisitAt?: number;
}

/** A decision whose status does not have its new conditions yet. */
export interface Step extends StackDecision {
  /** What the conditions will say. Unset leaves them as they are. */
  readiness?: Readiness;
}
