import { describeChanges, findCondition, type Failure, type RunnerPool, type Stack } from '@terrapulse/api';
import type { Notice, WithStatus } from '@terrapulse/platform';

type News = Omit<Notice, 'object'>;

const ROUTINE_REASONS = ['Fetching', 'Queued', 'Starting'];

/** What is worth telling people about a change of a Stack's or a pool's status. A Run's own status is its record. */
export function noticesOf(before: WithStatus, after: WithStatus): Notice[] {
  return newsOf(before, after).flatMap((news) => (news ? { object: after, ...news } : []));
}

function newsOf(before: WithStatus, after: WithStatus): (News | undefined)[] {
  if (before.kind === 'RunnerPool' && after.kind === 'RunnerPool') return [ofPool(before, after)];
  if (before.kind !== 'Stack' || after.kind !== 'Stack') return [];
  return [ofReady(before, after), ofDrift(before, after), ofOneOff(before, after)];
}

function ofPool(before: RunnerPool, after: RunnerPool): News | undefined {
  const [was, failure] = [before.status?.failure, after.status?.failure];
  if (failure) return failure.reason === was?.reason ? undefined : warning(failure);
  return was && normal('Recovered', `${was.reason} no longer applies.`);
}

function ofReady(before: Stack, after: Stack): News | undefined {
  const ready = findCondition(after.status, 'Ready');
  if (!ready || ready.reason === findCondition(before.status, 'Ready')?.reason) return undefined;
  const { failure, waitingFor } = after.status ?? {};
  // To wait one's turn is no fault.
  if (waitingFor) return normal(ready.reason, ready.message);
  if (failure) return warning(failure);
  const mended = before.status?.waitingFor ? undefined : before.status?.failure?.reason;
  if (mended) return normal('Recovered', `${mended} no longer applies. ${ready.message}`);
  return ROUTINE_REASONS.includes(ready.reason) ? undefined : normal(ready.reason, ready.message);
}

function ofDrift(before: Stack, after: Stack): News | undefined {
  const was = findCondition(before.status, 'Drifted');
  const drifted = findCondition(after.status, 'Drifted');
  if (!drifted || drifted.reason === was?.reason) return undefined;
  const { status, reason, message } = drifted;
  if (status !== 'False') return { severity: 'Warning', reason, message };
  return was && was.status !== 'False' ? normal(reason, message) : undefined;
}

/** Its plan leaves a Stack Ready, and so would wait unannounced. */
function ofOneOff(before: Stack, after: Stack): News | undefined {
  const { lastRun, pendingPlan } = after.status ?? {};
  const isNew = pendingPlan && pendingPlan.id !== before.status?.pendingPlan?.id;
  if (!isNew || lastRun?.trigger !== 'OneOff' || findCondition(after.status, 'Ready')?.status !== 'True')
    return undefined;
  const plan = `Plan ${pendingPlan.id} (${describeChanges(pendingPlan.changes)})`;
  return normal('AwaitingApproval', `${plan} of one-off Run ${lastRun.name} is waiting.`);
}

function normal(reason: string, message: string): News {
  return { severity: 'Normal', reason, message };
}

function warning({ reason, message, hint }: Failure): News {
  return { severity: 'Warning', reason, message: `${message} Fix: ${hint}` };
}
