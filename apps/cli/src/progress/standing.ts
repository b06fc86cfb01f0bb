import {
  findCondition,
  hasUnreadNews,
  HELD_BACK_REASON,
  isFinal,
  isHeldBySuspension,
  isObserved,
  refOf,
  RETRYING_REASON,
  waitsForPerson,
  type Ref,
  type Run,
  type Stack,
} from '@terrapulse/api';

/** `working` is the only one that ends without a person. */
export type Standing = 'working' | 'ready' | 'waiting' | 'failed';

/** What a command can see. */
export interface View {
  stack(ref: Ref): Stack | undefined;
  lastRunOf(stack: Stack): Run | undefined;
  /** Whether this very command has approved the Run, which a cache may not show yet. */
  hasApproved(run: Run): boolean;
}

export function standingOf(stack: Stack, view: View, known = new Map<string, Standing>()): Standing {
  const { metadata, status } = stack;
  // Until then the status is about an earlier spec, or an earlier look at the source.
  if (!status || !isObserved(stack)) return 'working';
  const ready = findCondition(status, 'Ready');
  // Nor is it about a deletion until it says so.
  if (metadata.deletionTimestamp && !status.lastRun?.destroy && ready?.reason !== 'DeletionBlocked') return 'working';
  const behind = standingsBehind(stack, view, known);
  // If those that it waits for are all done, or out of sight, it is about to notice.
  if (status.waitingFor && status.failure)
    return (['working', 'failed', 'waiting'] as const).find((one) => behind.includes(one)) ?? 'working';
  const run = view.lastRunOf(stack);
  const waits = run !== undefined && waitsForPerson(run, stack) && !view.hasApproved(run);
  const phase = status.lastRun?.phase;
  const approved = phase === 'AwaitingApproval' && !waits;
  const held = run !== undefined && isHeldBySuspension(run, stack);
  if (ready?.status === 'True') {
    // Drift and one-off Runs leave a Stack Ready, and so does a change that is still on its way down to it.
    const onItsWay = behind.includes('working') || (behind.length > 0 && behind.every((one) => one === 'ready'));
    if (
      phase === 'Applying' ||
      (approved && !held) ||
      onItsWay ||
      hasUnreadNews(stack, (key) => view.stack(refOf(key)))
    )
      return 'working';
    return findCondition(status, 'Suspended')?.reason === HELD_BACK_REASON || approved ? 'waiting' : 'ready';
  }
  if (ready?.reason === 'Suspended') return 'waiting';
  if (status.pendingPlan) return waits ? 'waiting' : 'working';
  if (findCondition(status, 'Reconciling')?.reason === RETRYING_REASON) return 'working';
  // Its plan has been approved, and the failure that shows is an earlier Run's.
  if (approved && !status.blocked) return 'working';
  // Its Run waits for a RunnerPool that only a person can make.
  if (status.failure?.reason === 'InputMissing' && status.failure.stage === 'admit') return 'failed';
  const underWay = phase === undefined ? status.retry !== undefined : !isFinal(phase) && phase !== 'AwaitingApproval';
  return status.failure && !underWay ? 'failed' : 'working';
}

/** 0 if all are Ready, 1 if any failed, and otherwise 2: something waits for a person. */
export function exitCodeOf(standings: Standing[]): number {
  return standings.includes('failed') ? 1 : standings.includes('waiting') ? 2 : 0;
}

/** Of the Stacks that this one waits for, as far as they are in view. */
function standingsBehind({ metadata, status }: Stack, view: View, known: Map<string, Standing>): Standing[] {
  return (status?.waitingFor ?? []).flatMap((key): Standing[] => {
    const other = view.stack(refOf(key));
    if (!other) return [];
    // A dependant that nobody has deleted holds a destroy up for good.
    if (metadata.deletionTimestamp && !other.metadata.deletionTimestamp) return ['failed'];
    // Each is worked out once. The entry made beforehand ends a loop, which a status that is out of date may have.
    const standing = known.get(key) ?? standingOf(other, view, known.set(key, 'working'));
    known.set(key, standing);
    return [standing === 'ready' && other.spec.suspend ? 'waiting' : standing];
  });
}
