import { isFinal, timestamp, type Run, type StackStatus } from '@terrapulse/api';
import { backoffMs, type Backoff } from '@terrapulse/platform';

/** A runner that always fails at once is started five times in its first two minutes. */
const RETRY_BACKOFF: Backoff = { initialMs: 5000, maxMs: 600_000 };

/** Copies into a Stack's status what has become of its last Run. An end is counted once. */
export function recordLastRun(status: StackStatus, run: Run | undefined, now: number, random: number): StackStatus {
  const { lastRun, retry } = status;
  if (!lastRun || isFinal(lastRun.phase)) return status;
  // With no phase yet, the Run is still to be created. With one, somebody has removed it.
  if (!run && !lastRun.phase) return status;
  if (!run) return { ...status, lastRun: { ...lastRun, phase: 'Cancelled' } };
  const { phase = 'Queued', failure, engine, job } = run.status ?? {};
  const next = { ...status, lastRun: { ...lastRun, phase } };
  if (!isFinal(phase)) return next;
  // An engine is pinned by writing state, because the other may not be able to read it.
  if (job?.kind === 'Apply' || phase === 'Succeeded') next.engine = engine ?? status.engine;
  if (phase === 'Succeeded') return { ...next, lastAppliedRevision: lastRun.revision, retry: undefined };
  if (!failure) return next;
  const failures = (retry?.failures ?? 0) + 1;
  const wait = failure.reason === 'PlanStale' && failures === 1 ? 0 : backoffMs(RETRY_BACKOFF, failures, random);
  const nextAt = failure.terminal ? undefined : timestamp(now + wait);
  return { ...next, retry: { failures, nextAt, first: retry?.first ?? failure, last: failure } };
}
