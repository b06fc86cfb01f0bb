import {
  findCondition,
  isFinal,
  REQUESTED_AT_ANNOTATION,
  RETRYING_REASON,
  waitsForPerson,
  type Run,
  type Stack,
} from '@terrapulse/api';

/** `working` is the only one that ends without a person. */
export type Standing = 'working' | 'ready' | 'waiting' | 'failed';

export function standingOf(stack: Stack, lastRun: Run | undefined): Standing {
  const { metadata, status } = stack;
  const request = metadata.annotations?.[REQUESTED_AT_ANNOTATION];
  // Until then the status is about an earlier spec, or an earlier look at the source.
  if (!status || status.observedGeneration !== metadata.generation || status.lastHandledRequest !== request)
    return 'working';
  const ready = findCondition(status, 'Ready');
  // Nor is it about a deletion until it says so.
  if (metadata.deletionTimestamp && !status.lastRun?.destroy && ready?.reason !== 'DeletionBlocked') return 'working';
  if (ready?.status === 'True') return 'ready';
  if (status.pendingPlan) return waitsForPerson(lastRun, stack) ? 'waiting' : 'working';
  if (findCondition(status, 'Reconciling')?.reason === RETRYING_REASON) return 'working';
  const phase = status.lastRun?.phase;
  // Its plan has been approved, and the failure that shows is an earlier Run's.
  if (phase === 'AwaitingApproval' && !waitsForPerson(lastRun, stack)) return 'working';
  const underWay = phase === undefined ? status.retry !== undefined : !isFinal(phase) && phase !== 'AwaitingApproval';
  return status.failure && !underWay ? 'failed' : 'working';
}

/** 0 if all are Ready, 1 if any failed, and otherwise 2: plans are waiting. */
export function exitCodeOf(standings: Standing[]): number {
  return standings.includes('failed') ? 1 : standings.includes('waiting') ? 2 : 0;
}
