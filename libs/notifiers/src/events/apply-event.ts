import type { HistoryEntry } from '@terrapulse/state';
import type { StackEvent } from './event';

/** Returns the event for an entry of a Stack's history, or undefined unless an apply or a destroy has succeeded. */
export function appliedEvent(stack: string, entry: HistoryEntry): StackEvent | undefined {
  const { action, outcome, finishedAt, run, trigger, revision, planId, changes, by, pullRequest } = entry;
  if (outcome !== 'Succeeded' || finishedAt === undefined || !['apply', 'destroy'].includes(action)) return undefined;
  const details = { run, trigger, revision, planId, changes, approver: by, pullRequest };
  return { type: 'Applied', at: finishedAt, stack, destroy: action === 'destroy' || undefined, ...details };
}
