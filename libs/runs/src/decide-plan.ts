import { durationMs, failure, isBlank, sha256, stackOf, timestamp, type RunStatus } from '@terrapulse/api';
import { disruptionOf } from '@terrapulse/runners';
import { compareHomes, holdFor, homeOf } from '@terrapulse/state';
import { during, fail, moveTo, type Decision, type RunFacts } from './decision';
import { describeWork, nextSlowTick, withReport } from './report';

const ADOPTION_HOLD = 'This is the first plan of a state that something else wrote, and it is not empty.';

export function beginPlan(status: RunStatus, { ledger, now }: RunFacts): Decision {
  if (!ledger) throw new Error('The ledger is read before a plan begins');
  const job = { kind: 'Plan', assignedAt: timestamp(now) } as const;
  const initialising = moveTo(status, 'init', 'Initialising.', now);
  return { status: { ...initialising, phase: 'Planning', job, epoch: ledger.epoch }, effects: ['assign'] };
}

/** Follows a plan to its end, and then calls `planned`. A plan changes nothing, so its runner is given up lightly. */
export function followPlan(before: RunStatus, facts: RunFacts, planned: (status: RunStatus) => Decision): Decision {
  const { run, runner, ledger, spec, timeouts, now } = facts;
  if (!runner || !before.job) throw new Error('A Run in Planning has a runner and a job');
  const { health, report } = runner;
  const status = withReport(before, report);
  const outcome = report?.outcome;
  const found = status.state && homeOf(status);
  if (ledger && ledger.epoch !== status.epoch) {
    return fail(status, during(status, failure('PlanStale', { message: 'The state changed during the plan.' })), now);
  }
  const required = spec?.backend.requireExistingState === true;
  const isNew = ledger !== undefined && !ledger.home;
  const blank = isNew && isBlank(status.state);
  const wrongState =
    ledger &&
    found &&
    compareHomes(stackOf(run), ledger.home, blank ? { ...found, lineage: undefined } : found, required);
  if (wrongState) return fail(status, wrongState, now);
  if (outcome?.type === 'planned') {
    const adopts = isNew && spec?.approval.holdAdopted && found?.lineage && (required || !status.state?.empty);
    const hold = (ledger && found ? holdFor(ledger, found) : ledger?.hold) ?? (adopts ? ADOPTION_HOLD : undefined);
    // A Run makes one plan, so its uid names that plan and no other.
    const id = `plan-${sha256(run.metadata.uid).slice(0, 10)}`;
    return planned({
      ...status,
      resources: undefined,
      plan: outcome.hasChanges ? { id, changes: outcome.changes, hold } : undefined,
    });
  }
  const lost = disruptionOf(health);
  if (outcome?.type === 'failed' && !(outcome.interrupted && lost)) return fail(status, outcome.failure, now);
  if (lost) return fail(status, during(status, lost), now);
  const deadline = Date.parse(before.job.assignedAt) + durationMs(timeouts.plan);
  const message = describeWork(status, now);
  if (now >= deadline) {
    const timedOut = failure('StageTimeout', {
      message: `The plan did not finish within ${timeouts.plan} (timeouts.plan), though runner ${runner.key} stayed in touch.`,
      evidence: [message],
    });
    return fail(status, during(status, facts.obstacle ?? timedOut), now);
  }
  const revisitAt = Math.min(
    deadline,
    nextSlowTick(status, now),
    health.state === 'alive' ? health.silentAt : Infinity,
  );
  return { status: { ...status, message }, effects: ['assign'], revisitAt };
}
