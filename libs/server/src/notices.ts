import { findCondition, type Run, type Stack } from '@terrapulse/api';
import type { Notice } from '@terrapulse/platform';

/** What is worth telling people about a change of a Stack's status. A Run's own status is its record. */
export function noticeOf(before: Stack | Run, after: Stack | Run): Notice | undefined {
  if (before.kind !== 'Stack' || after.kind !== 'Stack') return undefined;
  const was = findCondition(before.status, 'Ready');
  const ready = findCondition(after.status, 'Ready');
  if (!ready || ready.reason === was?.reason) return undefined;
  const { failure } = after.status ?? {};
  if (failure) {
    return {
      object: after,
      severity: 'Warning',
      reason: failure.reason,
      message: `${failure.message} Fix: ${failure.hint}`,
    };
  }
  const mended = before.status?.failure?.reason;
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
