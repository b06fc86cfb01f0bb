import {
  accountOf,
  findCondition,
  hasUnreadNews,
  HELD_BACK_REASON,
  refOf,
  waitsForPerson,
  type Ref,
  type Run,
  type Stack,
} from '@terrapulse/api';

/** What a Stack's account means for a command that waits. `working` is the only one that ends without a person. */
export type Standing = 'working' | 'ready' | 'waiting' | 'failed';

/** What a command can see. */
export interface View {
  stack(ref: Ref): Stack | undefined;
  lastRunOf(stack: Stack): Run | undefined;
  /** Whether this very command has approved the Run, which a cache may not show yet. */
  hasApproved(run: Run): boolean;
}

/**
 * Follows the account. An approval, or news from another Stack, reaches the account a moment after the command can
 * see it, and the command must not end in that moment.
 */
export function standingOf(stack: Stack, view: View, known = new Map<string, Standing>()): Standing {
  const { waitsFor, plan, unseen } = accountOf(stack);
  const { status } = stack;
  if (unseen || waitsFor === 'Run' || (plan && !stillWaits(stack, view))) return 'working';
  const behind = standingsBehind(stack, view, known);
  if (findCondition(status, 'Ready')?.status === 'True') {
    const changeIsComing = behind.includes('working') || (behind.length > 0 && behind.every((one) => one === 'ready'));
    if (changeIsComing || hasUnreadNews(stack, (key) => view.stack(refOf(key)))) return 'working';
    // Drift, and the plan of a one-off Run, leave the Stack applied.
    return findCondition(status, 'Suspended')?.reason === HELD_BACK_REASON ? 'waiting' : 'ready';
  }
  // If those that it waits for are all done, or out of sight, it is about to notice.
  if (waitsFor === 'Stacks')
    return (['working', 'failed', 'waiting'] as const).find((one) => behind.includes(one)) ?? 'working';
  if (waitsFor === 'Approval') return 'waiting';
  if (status?.failure) return 'failed';
  return waitsFor === 'Resume' ? 'waiting' : 'working';
}

/** 0 if all are Ready, 1 if any failed, and otherwise 2: something waits for a person. */
export function exitCodeOf(standings: Standing[]): number {
  return standings.includes('failed') ? 1 : standings.includes('waiting') ? 2 : 0;
}

function stillWaits(stack: Stack, view: View): boolean {
  const run = view.lastRunOf(stack);
  return run !== undefined && waitsForPerson(run, stack) && !view.hasApproved(run);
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
