import { durationMs, failure, sha256, timestamp, type RunStatus } from '@terrapulse/api';
import { during, fail, moveTo, type Decision, type RunFacts } from './decision';
import { describeWork, nextSlowTick, withReport } from './report';

export function beginPlan(status: RunStatus, { now }: RunFacts): Decision {
  const job = { kind: 'Plan', assignedAt: timestamp(now) } as const;
  return { status: { ...moveTo(status, 'init', 'Initialising.', now), phase: 'Planning', job }, effects: ['assign'] };
}

/** Follows a plan to its end, and then calls `planned`. A plan changes nothing, so its runner is given up lightly. */
export function followPlan(before: RunStatus, facts: RunFacts, planned: (status: RunStatus) => Decision): Decision {
  const { run, runner, timeouts, now } = facts;
  if (!runner || !before.job) throw new Error('A Run in Planning has a runner and a job');
  const { health, report } = runner;
  const status = withReport(before, report);
  const outcome = report?.outcome;
  if (outcome?.type === 'planned') {
    // A Run makes one plan, so its uid names that plan and no other.
    const id = `plan-${sha256(run.metadata.uid).slice(0, 10)}`;
    return planned({
      ...status,
      resources: undefined,
      plan: outcome.hasChanges ? { id, changes: outcome.changes } : undefined,
    });
  }
  const lost = health.state === 'alive' ? health.stopping : health.state === 'coming' ? undefined : health.failure;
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
