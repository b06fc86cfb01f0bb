// Plans that are approved as a group apply in waves. Each approval lists the plans that come before it, so the order is
// stored on the Runs, and holds without the client that approved them and across a restart of the control plane.

import {
  hasBegunApply,
  isBlockedBySuspension,
  keyOf,
  RUNS,
  stackOf,
  waveOf,
  type AwaitedPlan,
  type Run,
  type Stack,
  type Wave,
  type WaveStatus,
} from '@terrapulse/api';
import type { Cache } from '@terrapulse/controller';
import type { Store } from '@terrapulse/platform';
import type { States } from '@terrapulse/state';
import { describeFailedRun, type FailedRollouts } from './failed-rollouts';

export interface WaveSources {
  store: Store;
  stacks: Cache<Stack>;
  runs: Cache<Run>;
  states: States;
  failedRollouts: FailedRollouts;
}

/** What has become of a plan that another plan waits for. */
type Outcome =
  | { type: 'applied' | 'pending' }
  /** The plan was replaced before it changed anything. `wave` is the wave that it was in. */
  | { type: 'superseded'; wave: Wave }
  | { type: 'stopped'; cause: string };

/** Returns whether the turn of the Run's wave has come. Returns undefined unless the plan waits for other plans. */
export async function readWave(run: Run, sources: WaveSources): Promise<WaveStatus | undefined> {
  const wave = run.spec.approval?.wave;
  const known = waveOf(run, run.status?.plan);
  // A stop is final, so that mending the failed Stack does not apply plans that were approved before anyone knew of it.
  if (!wave || !known || known.state === 'Stopped') return known;
  const { rollout } = wave;
  const turn = known.state === 'Due' ? known : { rollout, ...(await readTurn(run, wave, sources)) };
  const cause = turn.state === 'Due' ? sources.failedRollouts.causeOf(rollout, run.metadata.namespace) : undefined;
  return cause === undefined ? turn : { rollout, state: 'Stopped', cause };
}

async function readTurn(waiting: Run, wave: Wave, sources: WaveSources): Promise<Omit<WaveStatus, 'rollout'>> {
  const outcomes = await Promise.all(wave.after.map((plan) => readOutcome(plan, waiting, wave, sources)));
  const stopped = outcomes.find((outcome) => outcome.type === 'stopped');
  if (stopped) return { state: 'Stopped', cause: stopped.cause };
  if (outcomes.some(({ type }) => type === 'pending')) return { state: 'Waiting' };
  // A plan can be superseded before its turn, so it does not show that the wave before it is over. An applied plan does.
  const superseded = outcomes.find((outcome) => outcome.type === 'superseded');
  const isProven = outcomes.some(({ type }, index) => type === 'applied' && !wave.after[index]?.required);
  return superseded && !isProven ? readTurn(waiting, superseded.wave, sources) : { state: 'Due' };
}

async function readOutcome(plan: AwaitedPlan, waiting: Run, wave: Wave, sources: WaveSources): Promise<Outcome> {
  const ref = { namespace: plan.namespace, name: plan.run };
  const judge = (run: Run | undefined): Outcome | undefined =>
    run?.status?.plan?.id === plan.planId
      ? outcomeOf(run, { plan, waiting, wave, stack: sources.stacks.get(stackOf(run)) })
      : undefined;
  // The cache lacks ended Runs, and may not have seen the other Run's approval yet. So only the store can stop a wave.
  const cached = judge(sources.runs.get(ref));
  if (cached && cached.type !== 'stopped') return cached;
  return judge(await sources.store.get(RUNS, ref)) ?? (await readRecordedOutcome(plan, sources));
}

/** An ended Run may be archived, or deleted with the Stack that it destroyed. The record of applies outlives it. */
async function readRecordedOutcome(plan: AwaitedPlan, { states }: WaveSources): Promise<Outcome> {
  const { namespace, stack, run, planId } = plan;
  if (await states.record.hasApplied({ namespace, name: stack }, planId)) return { type: 'applied' };
  return { type: 'stopped', cause: `Run ${keyOf({ namespace, name: run })} is gone, and did not apply ${planId}.` };
}

function outcomeOf(
  run: Run,
  { plan, waiting, wave, stack }: { plan: AwaitedPlan; waiting: Run; wave: Wave; stack: Stack | undefined },
): Outcome {
  const { metadata, spec, status } = run;
  const stopped = (what: string): Outcome => ({ type: 'stopped', cause: `Run ${keyOf(metadata)} ${what}.` });
  const own = spec.approval?.wave;
  // Requiring a lower number also rules out plans that wait for each other.
  if (own?.rollout !== wave.rollout || own.number >= wave.number)
    return stopped('no longer has the approval that was given with this one');
  if (status?.phase === 'Succeeded') return { type: 'applied' };
  const turn = waveOf(run, status?.plan);
  if (turn?.state === 'Stopped')
    // The first cause may name a Run of a third namespace, which readers of the waiting Run need not be told of.
    return turn.cause !== undefined && metadata.namespace === waiting.metadata.namespace
      ? { type: 'stopped', cause: turn.cause }
      : stopped('of an earlier wave was stopped');
  if (status?.phase === 'Superseded')
    return plan.required ? stopped('had to be applied first, and was superseded') : { type: 'superseded', wave: own };
  const cause = describeFailedRun(run);
  if (cause !== undefined) return { type: 'stopped', cause };
  if (isBlockedBySuspension(run, stack) && !hasBegunApply(status))
    return stopped('cannot apply, because its Stack is suspended');
  return { type: 'pending' };
}
