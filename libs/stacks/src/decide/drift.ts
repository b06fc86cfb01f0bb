import {
  CHECK_REQUESTED_AT_ANNOTATION,
  describeChanges,
  findCondition,
  hasConverged,
  isFinal,
  sha256,
  type Scheduling,
  type Run,
  type RunStatus,
  type Stack,
  type StackStatus,
} from '@terrapulse/api';
import { backoffMs } from '@terrapulse/controller';
import { DRIFT, type Failure, type FailureReason } from '@terrapulse/failures';
import { durationMs } from '@terrapulse/text';
import type { StackFacts } from './decision';
import { backoffOf } from './last-run';
import type { UnstampedCondition } from './readiness';

export function checkRequestOf({ metadata }: Stack): string | undefined {
  return metadata.annotations?.[CHECK_REQUESTED_AT_ANNOTATION];
}

/**
 * Returns the time of the next drift check, or undefined if none is due. The time comes from stored fields, so it
 * stays the same after a restart.
 */
export function nextCheckAt(
  { settled, lastHandledCheck }: StackStatus,
  { stack, scheduling, retries, destroy }: StackFacts,
): number | undefined {
  if (!settled || scheduling.drift.action === 'Disabled' || scheduling.suspend || !retries || destroy) return undefined;
  if ((checkRequestOf(stack) ?? lastHandledCheck) !== lastHandledCheck) return 0;
  // Up to 10% of jitter keeps Stacks that were created together from all planning at the same time.
  const spread = parseInt(sha256(`${stack.metadata.uid} ${settled.checkedAt}`).slice(0, 4), 16) / 0x10000;
  const intervalMs = durationMs(scheduling.drift.interval) * (1 + spread / 10);
  const retryMs = settled.failedChecks ? backoffMs(backoffOf(scheduling), settled.failedChecks, spread) : Infinity;
  return Date.parse(settled.checkedAt) + Math.min(intervalMs, retryMs);
}

/** Returns `status.lastCheck`: the result of the last attempt to compare the real resources with the source. */
export function lastCheckOf({ lastCheck, lastRun }: StackStatus, last: Run | undefined): StackStatus['lastCheck'] {
  const run = last?.status;
  if (!run || !lastRun || (run.trigger !== 'Drift' && !hasConverged(run))) return lastCheck;
  const check = { run: lastRun.name, fingerprint: lastRun.fingerprint };
  const current = run.timeline.at(-1)?.startedAt ?? run.startedAt;
  if (hasConverged(run)) return { ...check, finishedAt: run.finishedAt ?? current };
  if (run.plan) {
    const planned = run.timeline.findLast(({ stage }) => stage === 'plan')?.finishedAt;
    return { ...check, finishedAt: planned ?? current, changes: run.plan.changes };
  }
  const failure = failureOfCheck(run);
  if (failure) return { ...check, finishedAt: run.finishedAt ?? current, failure };
  return run.phase === 'Succeeded' ? { ...check, finishedAt: run.finishedAt ?? current } : lastCheck;
}

/** Returns why a drift check failed. A check that was cancelled, or superseded by another Run, has not failed. */
function failureOfCheck({ phase, failure }: RunStatus): Failure | undefined {
  return isFinal(phase) && phase !== 'Failed' ? undefined : failure;
}

/**
 * Returns the `Drifted` condition, which is absent until the first drift check. Once the condition exists, any
 * successful apply of the whole Stack sets it to False.
 */
export function driftedCondition(
  status: StackStatus,
  last: Run | undefined,
  scheduling: Scheduling,
): UnstampedCondition | undefined {
  const before = findCondition(status, 'Drifted');
  const run = last?.status;
  if (scheduling.drift.action === 'Disabled') return undefined;
  if (!last || !run || (run.trigger !== 'Drift' && !(before && hasConverged(run)))) return before;
  const drifted = (
    value: UnstampedCondition['status'],
    reason: keyof typeof DRIFT | FailureReason,
    message: string,
  ): UnstampedCondition => {
    return { type: 'Drifted', status: value, reason, message };
  };
  const { name } = last.metadata;
  if (hasConverged(run)) {
    if (run.plan && run.trigger === 'Drift')
      return drifted('False', 'DriftMended', `Run ${name} mended it: ${run.message}`);
    return drifted('False', 'NoDrift', DRIFT.NoDrift);
  }
  if (run.plan) {
    const found = `Run ${name} found that the resources differ from the source: ${describeChanges(run.plan.changes)}.`;
    return drifted('True', 'DriftDetected', `${found} ${run.message}`);
  }
  const cause = failureOfCheck(run);
  return cause ? drifted('Unknown', cause.reason, `Run ${name} could not check for drift: ${cause.message}`) : before;
}
