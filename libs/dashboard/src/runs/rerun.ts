import { isLastRun, isPreview, keyOf, stackOf, type Run, type Stack } from '@terrapulse/api';
import type { Rerun } from '../views';

/**
 * Returns what "Run again" would do for a Run that has ended. The confirmation dialog and the action both call this
 * function, so the dialog describes what will really happen.
 */
export function rerunOf(run: Run, stack: Stack | undefined): Rerun {
  if (isPreview(run))
    return {
      type: 'refused',
      why: 'This Run is a preview. For a new one, comment `terrapulse plan` on its pull request.',
    };
  const name = `Stack ${keyOf(stackOf(run))}`;
  if (!stack) return { type: 'refused', why: `${name} no longer exists.` };
  const { metadata, spec, status } = stack;
  const isSuspended = spec.suspend === true;
  const waitingFor = status?.waitingFor ?? [];
  const isStuckOnRun = isLastRun(status?.lastRun, run) && run.status?.trigger !== 'OneOff' && !status?.settled;
  const mode = spec.approval?.mode;
  if (metadata.deletionTimestamp) {
    if (isSuspended) return { type: 'refused', why: `${name} is suspended, so its destroy waits until it is resumed.` };
    if (!isStuckOnRun || !run.status?.destroy) return { type: 'refused', why: `${name} is being deleted.` };
    return { type: 'retry', unreviewed: mode === 'PlanOnly' ? undefined : 'Destroy', waitingFor };
  }
  if (run.spec.recover && status?.settled) return { type: 'refused', why: 'Nothing is left to recover.' };
  // A retry makes sense only if the Stack is stuck on this Run: the Run is the Stack's latest, was not created by a
  // user, and left the Stack's work unfinished. Otherwise create a one-off Run, as `terrapulse run` does. Do the same
  // for a suspended Stack, which would not act on a retry but does carry out one-off Runs.
  if (!isStuckOnRun || isSuspended) return { type: 'oneOff', isSuspended, waitingFor };
  const unreviewed = mode === 'Auto' || mode === 'AutoUnlessDestructive' || mode === 'Reviewed' ? mode : undefined;
  return { type: 'retry', unreviewed, waitingFor };
}
