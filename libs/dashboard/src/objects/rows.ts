import {
  accountOf,
  dependenciesOf,
  findCondition,
  isFinal,
  keyOf,
  runnerPoolSpec,
  type Account,
  type Ref,
  type Run,
  type RunnerPool,
  type RunStatus,
  type Stack,
} from '@terrapulse/api';
import { clipMiddle, withoutCredentials } from '@terrapulse/text';
import type { PoolRow, RunRow, ShownStatus, StackRow } from '../views';

export const MAX_MESSAGE = 300;
const DEFAULT_POOL_SPEC = runnerPoolSpec.parse({});

export function stackRow(stack: Stack, account = accountOf(stack)): StackRow {
  const { namespace, name, creationTimestamp, deletionTimestamp } = stack.metadata;
  const { state, reason, summary, drift } = account;
  const changedAt = deletionTimestamp ?? (state === 'Drifted' ? drift?.checkedAt : undefined);
  return {
    namespace,
    name,
    states: statesOf(account),
    reason,
    message: clipMiddle(summary, MAX_MESSAGE),
    since: changedAt ?? findCondition(stack.status, 'Ready')?.lastTransitionTime ?? creationTimestamp,
    dependsOn: dependenciesOf(stack).map(keyOf),
  };
}

function statesOf({ state, plan, suspended, deleting }: Account): StackRow['states'] {
  const others = [
    plan && ('AwaitingApproval' as const),
    suspended !== undefined && ('Suspended' as const),
    deleting && ('Deleting' as const),
  ];
  return [state, ...others.flatMap((other) => (other && other !== state ? other : []))];
}

export function runRow({ metadata: { namespace, name, creationTimestamp }, spec, status }: Run): RunRow {
  const { phase = 'Queued', stage = 'admit', message = '', startedAt = creationTimestamp } = status ?? {};
  const { trigger, finishedAt, plan } = status ?? {};
  const changes = plan?.changes;
  return {
    namespace,
    name,
    phase,
    stage,
    trigger,
    purpose: status?.destroy ? 'Destroy' : spec.recover && 'Recovery',
    message: clipMiddle(message, MAX_MESSAGE),
    startedAt,
    finishedAt,
    changes,
  };
}

export function runnerOf({ metadata: { namespace }, status }: Run): Ref | undefined {
  return status?.runner && !isFinal(status.phase) ? { namespace, name: status.runner.name } : undefined;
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
