import { RETRYING_REASON, type Condition, type Ref, type StackStatus } from '@terrapulse/api';
import { failure, type Failure, type ProgressReason } from '@terrapulse/failures';
import { commandFor } from '@terrapulse/text';
import type { DependencyWait } from '../dependencies/wait';

/**
 * Whether a Stack is ready, progressing or failing. The Stack's conditions and `status.failure` are both derived from
 * this value, so they always agree.
 */
export type Readiness =
  /** `waitingFor` lists the Stack's dependencies that are still working. Their results may yet change its inputs. */
  | { state: 'ready'; message: string; waitingFor?: string[] }
  | { state: 'progressing'; reason: ProgressReason; message: string }
  /**
   * `next` tells the user what happens now. Without `next`, the Stack is stalled until something changes. `retrying`
   * means that the failure is from an earlier Run, and the current Run has not yet got past the stage that failed.
   */
  | { state: 'failing'; failure: Failure; next?: string; retrying?: true; waitingFor?: string[] };

/** A condition that has no `lastTransitionTime` yet. */
export type UnstampedCondition = Omit<Condition, 'lastTransitionTime'>;

/**
 * Returns the `Ready` condition, plus `Reconciling` or `Stalled` if one of those is true. Those two conditions are left
 * out while they are false, as Kubernetes' kstatus convention expects.
 */
export function conditionsOf(readiness: Readiness): UnstampedCondition[] {
  const condition = (
    type: string,
    status: Condition['status'],
    reason: string,
    message: string,
  ): UnstampedCondition => {
    return { type, status, reason, message };
  };
  switch (readiness.state) {
    case 'ready':
      return [condition('Ready', 'True', 'Succeeded', readiness.message)];
    case 'progressing': {
      const { reason, message } = readiness;
      const ready = ['AwaitingApproval', 'AwaitingWindow', 'Suspended'].includes(reason) ? 'False' : 'Unknown';
      return [condition('Ready', ready, reason, message), condition('Reconciling', 'True', reason, message)];
    }
    case 'failing': {
      const { failure: cause, next, retrying } = readiness;
      const activity = condition(
        next === undefined ? 'Stalled' : 'Reconciling',
        'True',
        retrying ? RETRYING_REASON : cause.reason,
        next ?? cause.hint,
      );
      return [condition('Ready', 'False', cause.reason, cause.message), activity];
    }
  }
}

export function failing(cause: Failure): Readiness {
  return { state: 'failing', failure: cause, next: cause.terminal ? undefined : 'Terrapulse retries automatically.' };
}

export function queued(message: string): Readiness & { state: 'progressing' } {
  return { state: 'progressing', reason: 'Queued', message };
}

export function waitingFor({ failure, stacks }: DependencyWait): Readiness {
  return { state: 'failing', failure, next: 'It goes on by itself once that is over.', waitingFor: stacks };
}

/**
 * Normally returns `readiness` unchanged. If the Stack is retrying after a failure, returns a `failing` readiness
 * instead, so that the status goes on showing the failure during the retry.
 */
export function withLastFailure({ retry }: StackStatus, readiness: Readiness & { state: 'progressing' }): Readiness {
  if (!retry) return readiness;
  return {
    state: 'failing',
    failure: retry.last,
    next: `Attempt ${retry.failures + 1}: ${readiness.message}`,
    retrying: true,
  };
}

/**
 * Returns whether the failure means that the state may lack what an apply made. Whoever reviews the next plan has to
 * know that, so the status shows such a failure until a Run succeeds or fails in another way.
 */
export function leavesStateInDoubt(cause: Failure | undefined): boolean {
  return cause?.reason === 'ApplyOutcomeUnknown' || cause?.reason === 'StateConflict';
}

const CANNOT_RECOVER =
  'A deleted Stack cannot be recovered, so its destroy covers only what the state records. Remove the other resources in the evidence by hand, or abandon the Stack, create it again, recover it, and then delete it.';

/**
 * Rewords a readiness for a deleted Stack. A Stack that is ready or progressing gets the reason `Destroying`, unless it
 * awaits approval. Any failure gets the reason `DeletionBlocked`.
 */
export function forDeletedStack(readiness: Readiness, stack: Ref): Readiness {
  if (readiness.state === 'ready')
    return { state: 'progressing', reason: 'Destroying', message: 'Its destroy has ended.' };
  if (readiness.state === 'progressing') {
    return ['AwaitingApproval', 'AwaitingWindow'].includes(readiness.reason)
      ? readiness
      : { ...readiness, reason: 'Destroying' };
  }
  const { reason, message, evidence, terminal } = readiness.failure;
  // A deleted Stack cannot be recovered, so replace any hint that says to run `terrapulse recover`. The hint's text is
  // tested, and not the failure's reason, because only some hints of ApplyOutcomeUnknown name that command.
  const hint = readiness.failure.hint.includes(commandFor('recover', stack)) ? CANNOT_RECOVER : readiness.failure.hint;
  const fromKeptCopy = ['InitFailed', 'PlanFailed', 'ApplyFailed'].includes(reason)
    ? ` The destroy uses what was last applied; to use a corrected source or Secret, run ${commandFor('delete stack', stack, '--current-source')}.`
    : '';
  const blocked = failure('DeletionBlocked', {
    message:
      reason === 'DeletionBlocked'
        ? message
        : `The Stack stays until its resources are destroyed, which is blocked by ${reason}: ${message}`,
    hint: `${hint}${fromKeptCopy} To let the Stack go and leave its resources, run ${commandFor('abandon', stack)}.`,
    evidence,
    terminal,
  });
  return { ...readiness, failure: blocked };
}
