import type { Condition, Failure, ProgressReason } from '@terrapulse/api';

/** Where a Stack stands. Its conditions and `failure` both come from this, so they cannot disagree. */
export type Verdict =
  | { state: 'ready'; message: string }
  | { state: 'progressing'; reason: ProgressReason; message: string }
  /** `next` says what happens now. Without it, nothing does until something changes. */
  | { state: 'failing'; failure: Failure; next?: string };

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
      const { failure, next } = verdict;
      const activity = condition(
        next === undefined ? 'Stalled' : 'Reconciling',
        'True',
        failure.reason,
        next ?? failure.hint,
      );
      return [condition('Ready', 'False', failure.reason, failure.message), activity];
    }
  }
}
