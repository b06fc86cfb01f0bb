import {
  commandFor,
  failure,
  RETRYING_REASON,
  type Condition,
  type Failure,
  type ProgressReason,
  type Ref,
} from '@terrapulse/api';

/** Where a Stack stands. Its conditions and `failure` both come from this, so they cannot disagree. */
export type Verdict =
  | { state: 'ready'; message: string }
  | { state: 'progressing'; reason: ProgressReason; message: string }
  /**
   * `next` says what happens now. Without it, nothing does until something changes.
   * `retrying`: the failure is an earlier Run's, and the next has not yet got past it.
   */
  | { state: 'failing'; failure: Failure; next?: string; retrying?: true };

type Unstamped = Omit<Condition, 'lastTransitionTime'>;

/** As kstatus has it: `Reconciling` and `Stalled` are present only while they are true. */
export function conditionsOf(verdict: Verdict, observedGeneration: number): Unstamped[] {
  const condition = (type: string, status: Condition['status'], reason: string, message: string): Unstamped => {
    return { type, status, reason, message, observedGeneration };
  };
  switch (verdict.state) {
    case 'ready':
      return [condition('Ready', 'True', 'Succeeded', verdict.message)];
    case 'progressing': {
      const { reason, message } = verdict;
      const ready = reason === 'AwaitingApproval' ? 'False' : 'Unknown';
      return [condition('Ready', ready, reason, message), condition('Reconciling', 'True', reason, message)];
    }
    case 'failing': {
      const { failure: cause, next, retrying } = verdict;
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

/** The same verdict, for a Stack that has been deleted: whatever is wrong is what blocks its deletion. */
export function whileDestroying(verdict: Verdict, stack: Ref): Verdict {
  if (verdict.state === 'ready')
    return { state: 'progressing', reason: 'Destroying', message: 'Its resources are destroyed.' };
  if (verdict.state === 'progressing') {
    return verdict.reason === 'AwaitingApproval' ? verdict : { ...verdict, reason: 'Destroying' };
  }
  const { reason, message, hint, evidence, terminal } = verdict.failure;
  const fromKeptCopy = ['InitFailed', 'PlanFailed', 'ApplyFailed'].includes(reason)
    ? ` The destroy uses what was last applied; to use a corrected source or Secret, run ${commandFor('delete stack', stack, '--current-source')}.`
    : '';
  const blocked = failure('DeletionBlocked', {
    message: `The Stack stays until its resources are destroyed, which is blocked by ${reason}: ${message}`,
    hint: `${hint}${fromKeptCopy} To let the Stack go and leave its resources, run ${commandFor('abandon', stack)}.`,
    evidence,
    terminal,
  });
  return { ...verdict, failure: blocked };
}
