import { describeChanges, findCondition, type RunnerPool, type Stack } from '@terrapulse/api';
import type { Notice, WithStatus } from '@terrapulse/platform';

/** What is worth telling people about a change of a Stack's or a pool's status. A Run's own status is its record. */
export function noticesOf(before: WithStatus, after: WithStatus): Notice[] {
  if (before.kind === 'RunnerPool' && after.kind === 'RunnerPool') return ofPool(before, after);
  if (before.kind !== 'Stack' || after.kind !== 'Stack') return [];
  return [ofReady(before, after), ofDrift(before, after), ofOneOff(before, after)].filter(
    (notice) => notice !== undefined,
  );
}

function ofPool(before: RunnerPool, after: RunnerPool): Notice[] {
  const [was, failure] = [before.status?.failure, after.status?.failure];
  if (failure?.reason === was?.reason) return [];
  return failure
    ? [
        {
          object: after,
          severity: 'Warning',
          reason: failure.reason,
          message: `${failure.message} Fix: ${failure.hint}`,
        },
      ]
    : [{ object: after, severity: 'Normal', reason: 'Recovered', message: `${was?.reason ?? ''} no longer applies.` }];
}

function ofDrift(before: Stack, after: Stack): Notice | undefined {
  const was = findCondition(before.status, 'Drifted');
  const drifted = findCondition(after.status, 'Drifted');
  if (
    !drifted ||
    drifted.reason === was?.reason ||
    (drifted.status === 'False' && (was?.status ?? 'False') === 'False')
  )
    return undefined;
  return {
    object: after,
    severity: drifted.status === 'False' ? 'Normal' : 'Warning',
    reason: drifted.reason,
    message: drifted.message,
  };
}

/** Its plan leaves a Stack Ready, and so would wait unannounced. */
function ofOneOff(before: Stack, after: Stack): Notice | undefined {
  const { lastRun, pendingPlan } = after.status ?? {};
  const isNew = pendingPlan && pendingPlan.id !== before.status?.pendingPlan?.id;
  if (!isNew || lastRun?.trigger !== 'OneOff' || findCondition(after.status, 'Ready')?.status !== 'True')
    return undefined;
  const message = `Plan ${pendingPlan.id} (${describeChanges(pendingPlan.changes)}) of one-off Run ${lastRun.name} is waiting.`;
  return { object: after, severity: 'Normal', reason: 'AwaitingApproval', message };
}

function ofReady(before: Stack, after: Stack): Notice | undefined {
  const was = findCondition(before.status, 'Ready');
  const ready = findCondition(after.status, 'Ready');
  if (!ready || ready.reason === was?.reason) return undefined;
  const { failure, waitingFor } = after.status ?? {};
  // To wait one's turn is no fault.
  if (waitingFor) return { object: after, severity: 'Normal', reason: ready.reason, message: ready.message };
  if (failure) {
    return {
      object: after,
      severity: 'Warning',
      reason: failure.reason,
      message: `${failure.message} Fix: ${failure.hint}`,
    };
  }
  const mended = before.status?.waitingFor ? undefined : before.status?.failure?.reason;
  if (mended)
    return {
      object: after,
      severity: 'Normal',
      reason: 'Recovered',
      message: `${mended} no longer applies. ${ready.message}`,
    };
  const routine = ready.reason === 'Fetching' || ready.reason === 'Queued' || ready.reason === 'Starting';
  return routine ? undefined : { object: after, severity: 'Normal', reason: ready.reason, message: ready.message };
}
