import {
  accountOf,
  findCondition,
  hasUnreadDependencyChange,
  HELD_BACK_REASON,
  refOf,
  waitsForPerson,
  type Ref,
  type Run,
  type Stack,
} from '@terrapulse/api';

/**
 * A Stack's state as seen by a command that waits for the Stack. The command keeps waiting only while the state is
 * `working`. In the other states the Stack is finished, or waits for a person or for a Policy's window.
 */
export type WaitState = 'working' | 'ready' | 'waiting' | 'failed';

/** The Stacks and Runs that a waiting command has in its caches. */
export interface StackView {
  stack(ref: Ref): Stack | undefined;
  lastRunOf(stack: Stack): Run | undefined;
  /** Whether this command has itself approved the Run. The cache may not show the approval yet. */
  hasApproved(run: Run): boolean;
}

/**
 * Derives a Stack's wait state from `status.account`, the summary that the control plane writes. That summary can
 * briefly lag behind an approval, or behind a change in a Stack that this Stack depends on. During the lag the Stack
 * counts as `working`, so that the command does not exit early. `known` caches the results by Stack key.
 */
export function waitStateOf(stack: Stack, view: StackView, known = new Map<string, WaitState>()): WaitState {
  const { waitsFor, plan, unseen } = accountOf(stack);
  const { status } = stack;
  if (unseen || waitsFor === 'Run' || (plan && !stillWaits(stack, view))) return 'working';
  const blockers = blockerStatesOf(stack, view, known);
  if (findCondition(status, 'Ready')?.status === 'True') {
    const changeIsComing =
      blockers.includes('working') || (blockers.length > 0 && blockers.every((one) => one === 'ready'));
    if (changeIsComing || hasUnreadDependencyChange(stack, (key) => view.stack(refOf(key)))) return 'working';
    // The Stack's spec has been applied, so the Stack counts as `ready`, even if it has drifted or if a Run that a user
    // created awaits approval. The exception is a Stack that has a change to plan or apply, but is suspended.
    return findCondition(status, 'Suspended')?.reason === HELD_BACK_REASON ? 'waiting' : 'ready';
  }
  // This Stack takes on the wait state of the Stacks that it waits for. If each of those Stacks is ready or is missing
  // from the cache, this Stack is about to continue, so it counts as `working`.
  if (waitsFor === 'Stacks')
    return (['working', 'failed', 'waiting'] as const).find((one) => blockers.includes(one)) ?? 'working';
  if (waitsFor === 'Approval' || waitsFor === 'Window') return 'waiting';
  if (status?.failure) return 'failed';
  return waitsFor === 'Resume' ? 'waiting' : 'working';
}

/** Returns 1 if any Stack failed, otherwise 2 if any waits for a person, and otherwise 0. */
export function exitCodeOf(waitStates: WaitState[]): number {
  return waitStates.includes('failed') ? 1 : waitStates.includes('waiting') ? 2 : 0;
}

function stillWaits(stack: Stack, view: StackView): boolean {
  const run = view.lastRunOf(stack);
  return run !== undefined && waitsForPerson(run, stack) && !view.hasApproved(run);
}

/** Returns the wait states of the Stacks that this Stack waits for, leaving out those that are not in the cache. */
function blockerStatesOf({ metadata, status }: Stack, view: StackView, known: Map<string, WaitState>): WaitState[] {
  return (status?.waitingFor ?? []).flatMap((key): WaitState[] => {
    const other = view.stack(refOf(key));
    if (!other) return [];
    // A deleted Stack is not destroyed until the Stacks that depend on it are gone. `other` depends on this Stack and
    // is not being deleted, so the wait would never end. Report a failure instead.
    if (metadata.deletionTimestamp && !other.metadata.deletionTimestamp) return ['failed'];
    // Mark the other Stack as `working` before recursing. That ends the recursion if out-of-date statuses form a cycle.
    const waitState = known.get(key) ?? waitStateOf(other, view, known.set(key, 'working'));
    known.set(key, waitState);
    return [waitState === 'ready' && other.spec.suspend ? 'waiting' : waitState];
  });
}
