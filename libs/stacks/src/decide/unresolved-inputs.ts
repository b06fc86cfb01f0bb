import {
  findCondition,
  nextOneOff,
  PROPOSED_ANNOTATION,
  REQUESTED_AT_ANNOTATION,
  timestamp,
  type Run,
  type StackStatus,
} from '@terrapulse/api';
import type { Resolution } from '@terrapulse/inputs';
import { approvedPlanIdOf, supersede } from './active-run';
import type { StackFacts, Step } from './decision';
import { failing, waitingFor } from './readiness';

type FactsWhen<State extends Resolution['state']> = StackFacts & { inputs: Extract<Resolution, { state: State }> };

const TOLERATED_MS = 10 * 60_000;

/** Returns the decision for a Stack whose source is still being fetched. */
export function whileFetching(
  status: StackStatus,
  active: Run | undefined,
  { stack, inputs }: FactsWhen<'fetching'>,
): Step {
  // An unchanged source is fetched again after a restart of the control plane, and after a plan is approved. Such a
  // fetch must not change the Stack's conditions.
  const unchanged = status.observedGeneration === stack.metadata.generation || (active && status.settled);
  if (unchanged && findCondition(status, 'Ready')?.reason !== 'Fetching') return { status };
  const message = ['Fetching the source.', inputs.delay].filter(Boolean).join(' ');
  return { status, readiness: { state: 'progressing', reason: 'Fetching', message } };
}

/**
 * Returns the decision for a Stack whose spec is invalid, or whose source or inputs cannot be read. `before` is the
 * status so far. `status` is a copy of it that marks the user's latest requests (to retry, or to refresh the source) as
 * handled.
 */
export function whileInputsFail(
  { before, status }: { before: StackStatus; status: StackStatus },
  active: Run | undefined,
  facts: FactsWhen<'failed'>,
): Step {
  const { stack, inputs, wait } = facts;
  if (inputs.failure.reason === 'PathNotFound' && stack.metadata.annotations?.[PROPOSED_ANNOTATION] !== undefined) {
    const message = 'Its folder exists only in a pull request. Its StackSet resumes it after the merge.';
    return { status, readiness: { state: 'progressing', reason: 'Suspended', message } };
  }
  const sourceOutage = toleratedOutage(before, active, facts);
  if (sourceOutage) {
    const readiness = { state: 'ready', message: findCondition(before, 'Ready')?.message ?? '' } as const;
    return { status: { ...status, sourceOutage }, readiness, revisitAt: Date.parse(sourceOutage.toleratedUntil) };
  }
  // Stop the active Run only if the failure is permanent or the Stack was edited. A source that is merely unreachable
  // may not have changed.
  const outdated = inputs.failure.terminal === true || status.lastRun?.generation !== stack.metadata.generation;
  // A missing input may be an output that a dependency is about to produce.
  const readiness = wait && inputs.failure.reason === 'InputMissing' ? waitingFor(wait) : failing(inputs.failure);
  return { status, readiness, action: outdated ? supersede(active) : undefined };
}

/**
 * Returns `status.sourceOutage` if a Stack whose inputs are applied may stay Ready although its source is unreachable.
 * Returns undefined if the failure has to be shown now. A short outage is tolerated because one git host serves many
 * Stacks, and a restart of that host must not raise an alarm for every Stack.
 */
function toleratedOutage(
  status: StackStatus,
  active: Run | undefined,
  facts: FactsWhen<'failed'>,
): StackStatus['sourceOutage'] {
  const { stack, inputs, now } = facts;
  if (inputs.failure.reason !== 'SourceUnreachable' || inputs.failure.terminal) return undefined;
  // A suspended Stack needs no time limit, because `readyWhileSuspended` keeps it Ready through any outage.
  if (facts.scheduling.suspend) return undefined;
  const isRemote = stack.spec.source.directory === undefined;
  const isApplied = status.settled && findCondition(status, 'Ready')?.status === 'True';
  if (!isRemote || !isApplied || facts.blocked || facts.destroy || someoneNeedsSource(status, active, facts))
    return undefined;
  const since = status.sourceOutage?.since ?? timestamp(now);
  const until = Date.parse(since) + TOLERATED_MS;
  return now < until ? { since, toleratedUntil: timestamp(until), failure: inputs.failure } : undefined;
}

/**
 * Returns whether a person is waiting for a result, and so should see an outage at once. A person is waiting under
 * `terrapulse serve --once`, and after someone has edited the Stack, asked for a Run or approved a plan.
 */
function someoneNeedsSource(status: StackStatus, active: Run | undefined, facts: StackFacts): boolean {
  const { stack, runs, retries } = facts;
  return (
    !retries ||
    status.observedGeneration !== stack.metadata.generation ||
    status.lastHandledRequest !== stack.metadata.annotations?.[REQUESTED_AT_ANNOTATION] ||
    nextOneOff(runs) !== undefined ||
    facts.hasWaitingReader === true ||
    (active?.status?.phase === 'AwaitingApproval' && approvedPlanIdOf(active, stack) !== undefined)
  );
}
