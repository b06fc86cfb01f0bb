import {
  clip,
  dependenciesOf,
  describeChanges,
  findCondition,
  keyOf,
  runnerPoolSpec,
  withoutCredentials,
  type Run,
  type RunnerPool,
  type RunStatus,
  type Stack,
} from '@terrapulse/api';
import type { PoolRow, RunRow, ShownStatus, StackRow } from './views';

const MAX_MESSAGE = 300;
const DEFAULT_POOL_SPEC = runnerPoolSpec.parse({});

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

export function runRow({ metadata: { namespace, name, creationTimestamp }, status }: Run): RunRow {
  const { phase = 'Queued', stage = 'admit', message = '', startedAt = creationTimestamp } = status ?? {};
  const { trigger, finishedAt, plan } = status ?? {};
  const changes = plan?.changes;
  return {
    namespace,
    name,
    phase,
    stage,
    trigger,
    message: clip(message, MAX_MESSAGE),
    startedAt,
    finishedAt,
    changes,
  };
}

export function shownStatus(status: RunStatus): ShownStatus {
  const { stage, conditions, moduleVersion, target, epoch, job, backend, state, inDoubt, recovery, ...shown } = status;
  return shown;
}

export function poolRow({ metadata: { namespace, name }, spec, status }: RunnerPool): PoolRow {
  const { minIdle = DEFAULT_POOL_SPEC.minIdle, maxRunners = DEFAULT_POOL_SPEC.maxRunners } = spec;
  const { idle, busy, starting, queued, failure } = status ?? {};
  return { namespace, name, minIdle, maxRunners, idle, busy, starting, queued, failure };
}

export function describeSource({ metadata, spec: { source } }: Stack): string {
  const { git, flux, module, inline, directory } = source;
  if (flux) return `${flux.kind} ${keyOf({ namespace: metadata.namespace, ...flux })}`;
  if (inline) return `Inline: ${Object.keys(inline).join(', ')}`;
  const parts = git ? [git.url, git.branch ?? git.tag ?? git.commit] : [module?.source ?? directory, module?.version];
  return withoutCredentials(parts.filter(Boolean).join(' '));
}
