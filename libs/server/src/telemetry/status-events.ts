import {
  accountOf,
  describeChanges,
  findCondition,
  hasBegunApply,
  type Account,
  type Notifier,
  type Policy,
  type Run,
  type RunnerPool,
  type Stack,
  type StackSet,
} from '@terrapulse/api';
import type { ObjectEvent, WithStatus } from '@terrapulse/platform';

type EventDetails = Omit<ObjectEvent, 'object'>;

const ROUTINE_REASONS = ['Fetching', 'Queued', 'Starting'];

/**
 * Returns the events to publish for a change in an object's status. No events are returned for a Run, because a Run's
 * status already records its history.
 */
export function eventsForStatusChange(before: WithStatus, after: WithStatus): ObjectEvent[] {
  return detailsOfChange(before, after).flatMap((details) => (details ? { object: after, ...details } : []));
}

/**
 * Returns an event that names the approver, if this status change begins a Run's apply. The event is not sent at the
 * time of approval, because an approval can be withdrawn until the apply begins.
 */
export function approvalEvent(
  before: WithStatus,
  after: WithStatus,
): { run: Run; approver: string; details: EventDetails } | undefined {
  if (before.kind !== 'Run' || after.kind !== 'Run' || hasBegunApply(before.status) || !hasBegunApply(after.status))
    return undefined;
  const { plan, approver = '' } = after.status ?? {};
  const what = plan ? `${plan.id} (${describeChanges(plan.changes)})` : 'its plan';
  const message = `Run ${after.metadata.name} is applying ${what}, approved by ${approver}.`;
  return { run: after, approver, details: { severity: 'Normal', reason: 'Approved', message, inProgress: true } };
}

function detailsOfChange(before: WithStatus, after: WithStatus): (EventDetails | undefined)[] {
  if (before.kind === 'RunnerPool' && after.kind === 'RunnerPool') return [poolEvent(before, after)];
  if (after.kind === 'StackSet' || after.kind === 'Policy' || after.kind === 'Notifier')
    return [readyEvent(before, after)];
  if (before.kind !== 'Stack' || after.kind !== 'Stack') return [];
  const headline = accountEvent(before, after);
  const drift = driftEvent(before, after);
  // Flux can turn these events into a git commit status, which shows only the latest event. So the event about the
  // Stack's overall state comes last.
  return [
    previewsEvent(before, after),
    recoveryEvent(before, after),
    drift?.reason === headline?.reason ? undefined : drift,
    headline,
  ];
}

function previewsEvent(before: Stack, after: Stack): EventDetails | undefined {
  const failure = after.status?.previews?.failure;
  if (!failure || failure.reason === before.status?.previews?.failure?.reason) return undefined;
  return warning(failure.reason, `Pull requests are not previewed. ${failure.message}`, failure.hint);
}

function poolEvent(before: RunnerPool, after: RunnerPool): EventDetails | undefined {
  const [was, failure] = [before.status?.failure, after.status?.failure];
  if (failure)
    return failure.reason === was?.reason ? undefined : warning(failure.reason, failure.message, failure.hint);
  return was && { severity: 'Normal', reason: 'Recovered', message: `${was.reason} no longer applies.` };
}

function readyEvent(before: WithStatus, after: StackSet | Policy | Notifier): EventDetails | undefined {
  const [was, ready] = [findCondition(before.status, 'Ready'), findCondition(after.status, 'Ready')];
  if (!ready || ready.status === 'Unknown' || ready.reason === was?.reason) return undefined;
  const { status, reason, message } = ready;
  return status === 'True'
    ? { severity: 'Normal', reason, message }
    : warning(reason, message, after.status?.failure?.hint);
}

function accountEvent(before: Stack, after: Stack): EventDetails | undefined {
  const account = after.status?.account;
  if (!account || ROUTINE_REASONS.includes(account.reason)) return undefined;
  // Get the Stack's "account" (its summary for users) as it was before this change. If the spec has been edited since
  // the status was written, `accountOf` describes that edit instead of returning the stored summary. To get the stored
  // summary, pass a Stack whose `generation` equals its `observedGeneration`.
  const was = accountOf({ ...before, metadata: { ...before.metadata, generation: before.status?.observedGeneration } });
  if (significantPartsOf(account) === significantPartsOf(was)) return undefined;
  const { state, reason, summary, fix } = account;
  if (state === 'Failed' || state === 'Drifted') return warning(reason, summary, fix);
  const message = state === 'AwaitingApproval' ? `${summary} ${fix ?? ''}` : summary;
  return { severity: 'Normal', reason, message, inProgress: state !== 'Ready' };
}

/**
 * Returns the parts of a Stack's summary whose change deserves an event. The message is left out, so that a repeated
 * failure causes no new event. The plan's id is included only in the state AwaitingApproval. In the state Drifted, each
 * drift check makes a new plan, so including the id would report the same drift again and again.
 */
function significantPartsOf({ state, reason, plan, waitsFor }: Account): string {
  const hasWorkSuspended = state === 'Suspended' && waitsFor === 'Resume';
  return JSON.stringify([state, reason, state === 'AwaitingApproval' && plan?.id, hasWorkSuspended]);
}

/**
 * Returns a Recovered event when a Stack that had failed becomes Ready. Mere progress does not count as recovery,
 * because a Run that gets further than the failed Run may still fail.
 */
function recoveryEvent(before: Stack, after: Stack): EventDetails | undefined {
  const { recoveringFrom } = before.status ?? {};
  const ready = findCondition(after.status, 'Ready');
  if (recoveringFrom === undefined || ready?.status !== 'True') return undefined;
  return { severity: 'Normal', reason: 'Recovered', message: `${recoveringFrom} no longer applies. ${ready.message}` };
}

/**
 * Returns an event when the Drifted condition changes. Drift needs its own event, because drift that is remediated
 * automatically never shows as the Stack's overall state.
 */
function driftEvent(before: Stack, after: Stack): EventDetails | undefined {
  const was = findCondition(before.status, 'Drifted');
  const drifted = findCondition(after.status, 'Drifted');
  if (!drifted || drifted.reason === was?.reason) return undefined;
  const { status, reason } = drifted;
  const message = after.status?.account?.drift?.message ?? drifted.message;
  if (status !== 'False') return warning(reason, message);
  return was && was.status !== 'False' ? { severity: 'Normal', reason, message } : undefined;
}

function warning(reason: string, message: string, fix?: string): EventDetails {
  return { severity: 'Warning', reason, message: fix === undefined ? message : `${message} Fix: ${fix}` };
}
