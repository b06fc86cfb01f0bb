import {
  clip,
  dependenciesOf,
  describeChanges,
  findCondition,
  keyOf,
  withoutCredentials,
  type Run,
  type Stack,
} from '@terrapulse/api';
import type { RunRow, StackRow } from './views';

const MAX_MESSAGE = 300;

export function stackRow(stack: Stack): StackRow {
  const { namespace, name, creationTimestamp } = stack.metadata;
  const { message, ...standing } = standingOf(stack);
  return {
    namespace,
    name,
    ...standing,
    message: clip(message, MAX_MESSAGE),
    since: findCondition(stack.status, 'Ready')?.lastTransitionTime ?? creationTimestamp,
    dependsOn: dependenciesOf(stack).map(keyOf),
  };
}

/** Ready alone does not tell: it stays True through drift, one-off Runs and suspension. */
function standingOf({ spec, status }: Stack): Pick<StackRow, 'state' | 'reason' | 'message'> {
  const { failure, waitingFor, pendingPlan, lastRun } = status ?? {};
  const ready = findCondition(status, 'Ready');
  const drifted = findCondition(status, 'Drifted');
  const { reason = 'Queued', message = 'No control plane has seen it yet.' } = ready ?? {};
  if (failure) return { state: waitingFor ? 'waiting' : 'failed', reason, message };
  if (drifted?.status === 'True' && lastRun?.phase !== 'Applying')
    return { state: 'drifted', reason: drifted.reason, message: drifted.message };
  if (pendingPlan) {
    const waiting = `Plan ${pendingPlan.id} is waiting: ${describeChanges(pendingPlan.changes)}.`;
    return { state: 'approval', reason: 'AwaitingApproval', message: waiting };
  }
  if (drifted?.status === 'Unknown') return { state: 'failed', reason: drifted.reason, message: drifted.message };
  if (lastRun?.phase === 'Applying' && ready?.status === 'True')
    return { state: 'working', reason: 'Applying', message: `Run ${lastRun.name} is applying.` };
  if (spec.suspend && lastRun?.phase !== 'Applying') return { state: 'suspended', reason: 'Suspended', message };
  return { state: ready?.status === 'True' ? 'ready' : 'working', reason, message };
}

export function runRow({ metadata: { namespace, name, creationTimestamp }, spec, status }: Run): RunRow {
  const { phase = 'Queued', stage = 'admit', message = '', startedAt = creationTimestamp } = status ?? {};
  const { trigger, finishedAt, plan, runner } = status ?? {};
  return {
    ...{ namespace, name, stack: spec.stack, phase, stage, trigger, startedAt, finishedAt },
    message: clip(message, MAX_MESSAGE),
    changes: plan?.changes,
    runner: runner?.name,
    pool: runner?.pool,
  };
}

export function describeSource({ metadata, spec: { source } }: Stack): string {
  const { git, flux, module, inline, directory } = source;
  if (flux) return `${flux.kind} ${keyOf({ namespace: metadata.namespace, ...flux })}`;
  if (inline) return `Inline: ${Object.keys(inline).join(', ')}`;
  const parts = git ? [git.url, git.branch ?? git.tag ?? git.commit] : [module?.source ?? directory, module?.version];
  return withoutCredentials(parts.filter(Boolean).join(' '));
}
