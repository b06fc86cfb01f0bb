import type { Run, StackStatus } from '@terrapulse/api';
import type { ResolvedFacts, Step } from './decision';
import { nextCheckAt } from './drift';
import type { Readiness } from './readiness';
import { admitOneOff, startRun } from './start-run';

/**
 * Decides what a Stack does when its current inputs are applied and it has no active Run. Such a Stack is Ready. It may
 * start a drift check, or `oneOff`, which is a Run that a user has created. It starts neither while an `earlier` Run
 * has yet to release its runner and its lock.
 */
export function whileSettled(
  before: StackStatus,
  { oneOff, earlier }: { oneOff?: Run; earlier?: Run },
  facts: ResolvedFacts,
): Step {
  const { status, readiness } = settledAt(before, facts);
  if (earlier) return { status, readiness };
  if (oneOff) return { ...admitOneOff(status, oneOff, facts), readiness };
  const dueAt = facts.wait ? undefined : nextCheckAt(status, facts);
  return dueAt === undefined || facts.now < dueAt
    ? { status, readiness, revisitAt: dueAt }
    : { ...startRun(status, 'Drift', facts), readiness };
}

/**
 * Returns the status and readiness of a Stack whose current inputs are already applied.
 *
 * If the source has a new revision with the same content, no Run is needed, and the revision is simply recorded as
 * applied. While the Stack waits for a dependency, the old revision is kept instead. The dependency may be applying the
 * new revision too, and its new outputs could change this Stack's inputs.
 */
export function settledAt(
  status: StackStatus,
  { inputs, scheduling, wait }: ResolvedFacts,
): { status: StackStatus; readiness: Readiness } {
  const planOnly = scheduling.approval.mode === 'PlanOnly';
  const revision = (wait && status.settled?.revision) ?? inputs.revision;
  const settled = status.settled && { ...status.settled, revision };
  return {
    status: { ...status, settled, lastAppliedRevision: planOnly ? status.lastAppliedRevision : revision },
    readiness: {
      state: 'ready',
      message: `Revision ${revision} is ${planOnly ? 'planned' : 'applied'}.`,
      waitingFor: wait?.stacks,
    },
  };
}
