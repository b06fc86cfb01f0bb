import {
  findCondition,
  HELD_BACK_REASON,
  isBlockedBySuspension,
  waitsForPerson,
  type Run,
  type StackStatus,
} from '@terrapulse/api';
import { commandFor } from '@terrapulse/text';
import type { ResolvedFacts, StackFacts, Step } from './decision';
import type { UnstampedCondition, Readiness } from './readiness';

/**
 * Returns the decision for a suspended Stack that would otherwise start a Run. If a Run has failed with the current
 * inputs, the status goes on showing that failure.
 */
export function whileSuspended(status: StackStatus, { stack, inputs }: ResolvedFacts): Step {
  const { lastRun, retry } = status;
  const message = `The Stack is suspended. ${commandFor('resume', stack.metadata)} lets it run.`;
  if (retry && lastRun?.fingerprint === inputs.fingerprint)
    return { status, readiness: { state: 'failing', failure: retry.last, next: message } };
  return { status, readiness: { state: 'progressing', reason: 'Suspended', message } };
}

/**
 * Keeps a suspended Stack Ready if it was Ready already, even if its inputs have since changed or become unreadable.
 * Returns undefined if the Stack is not suspended or was not Ready, or if it is blocked, deleted or applying.
 */
export function readyWhileSuspended(
  status: StackStatus,
  active: Run | undefined,
  facts: StackFacts,
): Readiness | undefined {
  const ready = findCondition(status, 'Ready');
  const atRest = facts.scheduling.suspend && !facts.blocked && !facts.destroy && active?.status?.phase !== 'Applying';
  return atRest && status.settled && ready?.status === 'True' ? { state: 'ready', message: ready.message } : undefined;
}

/**
 * Returns the `Suspended` condition. A suspended Stack can stay Ready although its inputs have changed, so this
 * condition says whether any work is waiting for the Stack to be resumed.
 */
export function suspendedCondition(
  status: StackStatus,
  active: Run | undefined,
  { stack, inputs, scheduling }: StackFacts,
): UnstampedCondition | undefined {
  if (!scheduling.suspend) return undefined;
  if (inputs.state === 'fetching') return findCondition(status, 'Suspended');
  const approved =
    active?.status?.phase === 'AwaitingApproval' &&
    isBlockedBySuspension(active, stack) &&
    !waitsForPerson(active, stack);
  const changed = inputs.state === 'failed' || inputs.fingerprint !== status.settled?.fingerprint;
  const resume = commandFor('resume', stack.metadata);
  if (!approved && !changed)
    return { type: 'Suspended', status: 'True', reason: 'Suspended', message: `It starts no Run until ${resume}.` };
  const message = `${approved ? 'An approved plan waits' : 'Its current source and inputs wait'} for ${resume}.`;
  return { type: 'Suspended', status: 'True', reason: HELD_BACK_REASON, message };
}
