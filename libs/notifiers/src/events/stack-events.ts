// Events are not taken from status writes, which a crash would lose. They come from comparing a Stack with a small
// stored mark of what was last noticed about it. So a new leader finds what it missed, and finds nothing twice.

import { hash } from 'node:crypto';
import {
  canonicalJson,
  findCondition,
  timestamp,
  type Changes,
  type Stack,
  type StackStatus,
  type StoredAccount,
} from '@terrapulse/api';
import { z } from 'zod';
import type { StackEvent } from './event';

/** Short hashes of what has been noticed since the Stack was last well. A Stack that is well has no mark. */
export const mark = z.object({
  failures: z.array(z.string()).optional(),
  drift: z.string().optional(),
  plan: z.string().optional(),
});
export type Mark = z.infer<typeof mark>;

export interface Finding {
  event: StackEvent;
  /** When the Stack entered the condition that the event reports, if its status says so. */
  since?: string;
}

/** What a Stack's status does not say about a Run that failed after it had planned. */
export interface FailedRun {
  name: string;
  changes: Changes;
  approver: string | undefined;
}

/** Several failures are remembered, so that a Stack whose retries fail in alternating ways reports each way once. */
const REMEMBERED_FAILURES = 3;

const shortHash = (value: unknown, length = 4): string =>
  hash('sha256', canonicalJson(value), 'base64url').slice(0, length);

/** The key of a Stack's mark. It is short because the record may hold a mark for every Stack. */
export const markKeyOf = ({ metadata }: Stack): string => shortHash(metadata.uid, 8);

/** Returns what is new about a Stack since `before`, and the mark to keep in its place. Pure. */
export function compareStack(
  stack: Stack,
  before: Mark | undefined,
  { now, failedRun }: { now: number; failedRun?: FailedRun },
): { mark: Mark | undefined; findings: Finding[] } {
  const { metadata, status } = stack;
  const account = status?.account;
  if (!status || !account) return { mark: before, findings: [] };
  const common = { at: timestamp(now), stack: metadata.name };
  if (isWell(status, account)) {
    const recovered: StackEvent = { ...common, type: 'Recovered', message: account.summary };
    return { mark: undefined, findings: before?.failures || before?.drift ? [{ event: recovered }] : [] };
  }

  const { lastRun, lastCheck, pendingPlan } = status;
  const ofRun = { run: lastRun?.name, trigger: lastRun?.trigger, revision: lastRun?.revision };
  const destroy = lastRun?.destroy ?? lastRun?.options?.destroy;
  const sinceOf = (type: string): string | undefined => findCondition(status, type)?.lastTransitionTime;
  const after = { ...before };
  const findings: Finding[] = [];

  const failure = failureToReport(status, account);
  // The message is left out of the hash, because it may hold a request id or a time. New inputs are a new attempt.
  const failureHash = failure && shortHash([failure.reason, lastRun?.fingerprint]);
  if (failure && failureHash && !before?.failures?.includes(failureHash)) {
    after.failures = [...(before?.failures ?? []), failureHash].slice(-REMEMBERED_FAILURES);
    const { reason, message, hint } = failure;
    const { changes, approver } = failedRun?.name === lastRun?.name ? (failedRun ?? {}) : {};
    // A blocked Stack can start no Run, so its last Run has nothing to do with the failure.
    const details = status.blocked ? {} : { ...ofRun, destroy, changes, approver };
    const event: StackEvent = { ...common, type: 'Failed', ...details, reason, message, fix: hint };
    findings.push({ event, since: sinceOf(status.failure ? 'Ready' : 'Drifted') });
  }

  const driftHash = account.drift?.result === 'Found' ? shortHash(lastCheck?.changes ?? null) : undefined;
  if (driftHash && driftHash !== before?.drift) {
    after.drift = driftHash;
    const details = { changes: lastCheck?.changes, planId: pendingPlan?.id, message: account.drift?.message };
    const event: StackEvent = { ...common, type: 'Drifted', ...ofRun, run: lastCheck?.run, ...details };
    findings.push({ event: { ...event, fix: account.fix }, since: sinceOf('Drifted') });
  }

  if (pendingPlan) {
    const { id, changes, hold, wave } = pendingPlan;
    // Every drift check makes a new plan for the same drift, so such a plan is known by its changes and not by its id.
    const isDrift = lastRun?.trigger === 'Drift';
    after.plan = shortHash([isDrift ? changes : id, hold, wave?.state === 'Stopped' && wave.rollout]);
    const details = { destroy, planId: id, changes, message: account.plan?.heldBecause, fix: account.fix };
    const event: StackEvent = { ...common, type: 'AwaitingApproval', ...ofRun, ...details };
    if (after.plan !== before?.plan) findings.push({ event, since: sinceOf(isDrift ? 'Drifted' : 'Ready') });
  }
  return { mark: findings.length > 0 ? after : before, findings };
}

function isWell(status: StackStatus, { state, drift }: StoredAccount): boolean {
  const isApplied = findCondition(status, 'Ready')?.status === 'True' && (state === 'Ready' || state === 'Suspended');
  return isApplied && !status.pendingPlan && (drift?.result ?? 'None') === 'None';
}

/**
 * Returns the failure of the Stack or of its drift check. A Stack that waits for a failed dependency is in the state
 * Waiting, so only the dependency is reported. A first stale plan is no news either, because it is made again at once.
 */
function failureToReport(status: StackStatus, { state }: StoredAccount): StackStatus['failure'] {
  const failure = state === 'Failed' ? (status.failure ?? status.lastCheck?.failure) : undefined;
  return failure?.reason === 'PlanStale' && status.retry?.failures === 1 ? undefined : failure;
}
