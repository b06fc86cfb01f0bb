import {
  describeChanges,
  durationMs,
  failure,
  MANAGED_BACKEND,
  nameSome,
  stackOf,
  timestamp,
  type Failure,
  type RunStatus,
} from '@terrapulse/api';
import { lockLeaseOf } from '@terrapulse/state';
import { during, fail, finish, heldUp, moveTo, type Decision, type RunFacts } from './decision';
import { describeWork, nextSlowTick, withReport } from './report';
import { stageStartedAt } from './timeline';

const LOCK_POLL_MS = 2000;
const LOCK_WAIT_MS = 10 * 60_000;

/** Takes the lock, and then records the job. Only once that is stored does the runner hear of it. */
export function beginApply(status: RunStatus, { run, lock, obstacle, timeouts, now }: RunFacts): Decision {
  if (status.backend === MANAGED_BACKEND && lock?.id !== run.metadata.uid) {
    const locking = moveTo(status, 'state', 'Locking the state.', now);
    const overdue = now - stageStartedAt(locking.timeline, now) >= LOCK_WAIT_MS;
    if (!lock && overdue && obstacle) return fail(locking, during(locking, obstacle), now);
    if (!lock) return { status: locking, effects: ['lock'] };
    const locked = failure('StateLocked', {
      message: `The state is locked by ${lock.who}${lock.since ? ` since ${lock.since}` : ''}.`,
      hint: `Wait for the holder to finish. If it is gone for certain, ${howToUnlock(run)}`,
      evidence: [`Lock id: ${lock.id}`],
    });
    if (overdue) return fail(locking, locked, now);
    return { status: heldUp(locking, locked), effects: [], revisitAt: now + LOCK_POLL_MS };
  }
  const job = { kind: 'Apply', assignedAt: timestamp(now), timeout: timeouts.apply } as const;
  return { status: { ...moveTo(status, 'init', 'Initialising.', now), job }, effects: ['assign'] };
}

/** An apply is never handed to a second runner. It ends with its agent's report, or with the end of its runner. */
export function followApply(before: RunStatus, facts: RunFacts): Decision {
  const { runner, timeouts, now } = facts;
  const { job, plan } = before;
  if (!runner || !job || !plan) throw new Error('A Run that has begun its apply has a runner, a job and a plan');
  const { health, report } = runner;
  const status = withReport(before, report);
  const outcome = report?.outcome;
  if (outcome?.type === 'applied') {
    return finish(status, 'Succeeded', `Applied ${plan.id} (${describeChanges(plan.changes)}).`, now);
  }
  // The deadline can be moved while the Stack is there to say so, and stays as it was once the Stack is gone.
  const timeout = facts.spec?.timeouts.apply ?? job.timeout ?? timeouts.apply;
  const overdue = failure('StageTimeout', {
    stage: status.stage,
    message: `The apply did not finish within ${timeout} (timeouts.apply), so the engine was interrupted.`,
  });
  const disruption =
    health.state === 'alive' ? health.stopping : health.state === 'coming' ? undefined : health.failure;
  if (outcome?.type === 'failed') {
    if (outcome.stateInDoubt && outcome.failure.reason !== 'StateConflict') {
      return fail(status, outcomeUnknown(status, { failure: outcome.failure, proven: true }, facts), now);
    }
    const why = outcome.interrupted ? (job.interruptedAt ? overdue : disruption) : undefined;
    const evidence = [...(why?.evidence ?? []), ...outcome.failure.evidence];
    return fail(status, why ? during(status, { ...why, evidence }) : outcome.failure, now);
  }
  if (health.state === 'gone') {
    const unknown = outcomeUnknown(status, health, facts);
    return fail({ ...status, job: { ...job, keepsLock: !health.proven || undefined } }, unknown, now);
  }
  const deadline = Date.parse(job.assignedAt) + durationMs(timeout);
  const interruptedAt = job.interruptedAt ?? (now >= deadline ? timestamp(now) : undefined);
  const working = { ...status, job: { ...job, timeout, interruptedAt }, message: describeWork(status, now) };
  const silentAt = health.state === 'alive' ? health.silentAt : Infinity;
  return {
    status: heldUp(working, disruption ? during(status, disruption) : interruptedAt ? overdue : undefined),
    effects: interruptedAt ? ['assign', 'interrupt'] : ['assign'],
    revisitAt: Math.min(interruptedAt ? Infinity : deadline, silentAt, nextSlowTick(status, now)),
  };
}

function outcomeUnknown(status: RunStatus, end: { failure: Failure; proven: boolean }, { run }: RunFacts): Failure {
  const begun = status.resources?.items.filter(({ state }) => state !== 'Pending').map(({ address }) => address) ?? [];
  const keepsLock = !end.proven && status.backend === MANAGED_BACKEND;
  const unknown = failure('ApplyOutcomeUnknown', {
    message: `${end.failure.message} The apply had not saved all that it did, so resources may exist that the state does not record.`,
    evidence: [
      `${end.failure.reason}: ${end.failure.message}`,
      `Begun, as far as it had said: ${nameSome(begun, begun.length, 30) || 'nothing'}`,
      ...end.failure.evidence,
    ],
  });
  if (!keepsLock) return unknown;
  const hint = `${unknown.hint} The runner may still be running, so it keeps the lock. Once it is gone for certain, ${howToUnlock(run)}`;
  return { ...unknown, hint };
}

function howToUnlock(run: RunFacts['run']): string {
  const { namespace, name } = lockLeaseOf(stackOf(run));
  return `run \`kubectl delete lease -n ${namespace} ${name}\`.`;
}
