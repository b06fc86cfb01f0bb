import {
  findCondition,
  pullRequestPhase,
  VANISHED_ANNOTATION,
  waveOf,
  type Condition,
  type Notifier,
  type Policy,
  type PullRequest,
  type Run,
  type RunnerPool,
  type Stack,
  type StackSet,
} from '@terrapulse/api';
import type { LinkView } from '@terrapulse/gateway';
import { STORED_KINDS, type MemoryBudget, type StorageBudget } from '@terrapulse/storage';
import type { Instruments } from './instruments';

interface Listing<T> {
  all(): T[];
}

/** What only the leader knows. */
export interface LeaderSources {
  stacks: Listing<Stack>;
  runs: Listing<Run>;
  sets: Listing<StackSet>;
  pullRequests: Listing<PullRequest>;
  pools: Listing<RunnerPool>;
  policies: Listing<Policy>;
  notifiers: Listing<Notifier>;
  budget: Pick<StorageBudget, 'bytesOf' | 'limitBytes'>;
  scheduler: { depth: number };
  leaderDependencies: { links: { views(): LinkView[] } };
}

/** The live values that the gauges are read from at each scrape. */
export interface GaugeSources {
  /** Returns undefined if this replica is not the leader. Its gauges are then 0, so a sum over the replicas is right. */
  leader: () => LeaderSources | undefined;
  memory: MemoryBudget;
}

const WAIT_CAUSES = [
  'approval',
  'hold',
  'policy',
  'policy_failed',
  'review',
  'wave',
  'wave_stopped',
  'window',
] as const;

export function addGauges(instruments: Instruments, sources: GaugeSources): void {
  addStackGauges(instruments, sources);
  addObjectGauges(instruments, sources);
  addLoadGauges(instruments, sources);
}

function addStackGauges(instruments: Instruments, { leader }: GaugeSources): void {
  const stacks = (): Stack[] => leader()?.stacks.all() ?? [];
  const count = (name: string, help: string, matches: (stack: Stack) => boolean): void =>
    instruments.liveGauge(`stacks_${name}`, help, () => stacks().filter(matches).length);
  const driftOf = ({ status }: Stack): string | undefined => findCondition(status, 'Drifted')?.status;

  instruments.labelledGauge('stacks', 'Stacks, by their Ready condition.', ['ready', 'reason'], (gauge) => {
    for (const { status } of stacks()) {
      const ready = findCondition(status, 'Ready');
      gauge.inc({ ready: ready?.status ?? 'Unknown', reason: ready?.reason ?? 'Queued' });
    }
  });
  count('drifted', 'Stacks whose last drift check found changes.', (stack) => driftOf(stack) === 'True');
  count('drift_unknown', 'Stacks whose last drift check failed.', (stack) => driftOf(stack) === 'Unknown');
  count(
    'drift_paused',
    'Stacks whose drift checks are paused because a Stack that they depend on has failed, is suspended or waits for approval.',
    ({ status }) => status?.account?.waitsFor === 'Stacks' && status.account.drift?.paused !== undefined,
  );
  count(
    'source_unreachable',
    'Stacks that stay Ready for now, though their source cannot be fetched.',
    ({ status }) => status?.sourceOutage !== undefined,
  );
  count('suspended', 'Stacks that are suspended.', ({ spec }) => spec.suspend === true);
  count(
    'vanished',
    'Stacks that their StackSet has suspended, because it no longer generates them.',
    ({ metadata }) => metadata.annotations?.[VANISHED_ANNOTATION] !== undefined,
  );
  count(
    'previews_failing',
    'Stacks whose pull requests cannot be read from the forge.',
    ({ status }) => status?.previews?.failure !== undefined,
  );
}

function addObjectGauges(instruments: Instruments, { leader }: GaugeSources): void {
  /** Adds a gauge that says how often `read` returns each of the label's `values`. */
  const tally = <T extends string>(
    name: string,
    help: string,
    [label, values]: [string, readonly T[]],
    read: (from: LeaderSources) => (T | undefined)[],
  ): void =>
    instruments.labelledGauge(name, help, [label], (gauge) => {
      const from = leader();
      const found = from ? read(from) : [];
      for (const value of values) gauge.set({ [label]: value }, found.filter((one) => one === value).length);
    });
  const byReadiness = (
    name: string,
    kinds: string,
    listing: (from: LeaderSources) => Listing<{ status?: { conditions?: Condition[] } }>,
  ): void =>
    tally(name, `${kinds}, by their Ready condition.`, ['ready', ['True', 'False', 'Unknown']], (from) =>
      listing(from)
        .all()
        .map(({ status }) => findCondition(status, 'Ready')?.status ?? 'Unknown'),
    );

  tally(
    'plans_waiting',
    "Saved plans that wait to be applied, each under one cause. `policy_failed`: a broken Policy cannot judge it. `window`: it is approved, and waits for a Policy's window. `wave`: it is approved, and waits for earlier waves. `wave_stopped`: an earlier plan of its rollout was not applied. `policy`: a Policy holds it for a person. `hold`: Terrapulse [holds it](../approval.md#held-plans). `review`: no pull request's review covers it. `approval`: any other plan that waits for approval.",
    ['cause', WAIT_CAUSES],
    ({ runs }) => runs.all().map(waitCauseOf),
  );
  byReadiness('stack_sets', 'StackSets', ({ sets }) => sets);
  tally(
    'pull_requests',
    'PullRequests, by phase. A pull request is counted once for each namespace that previews it.',
    ['phase', pullRequestPhase.options],
    ({ pullRequests }) => pullRequests.all().map(({ status }) => status?.phase),
  );
  instruments.liveGauge(
    'pull_requests_forge_failing',
    'PullRequests that cannot be read from the forge, or whose comment or check cannot be written.',
    () => (leader()?.pullRequests.all() ?? []).filter(({ status }) => status?.forgeFailure).length,
  );
  byReadiness('pools', 'RunnerPools', ({ pools }) => pools);
  byReadiness('policies', 'Policies', ({ policies }) => policies);
  byReadiness('notifiers', 'Notifiers', ({ notifiers }) => notifiers);
}

function waitCauseOf(run: Run): (typeof WAIT_CAUSES)[number] | undefined {
  const { phase, plan, failure } = run.status ?? {};
  if (!plan || phase !== 'AwaitingApproval') return undefined;
  if (failure?.reason === 'PolicyFailed') return 'policy_failed';
  if (plan.window) return 'window';
  const wave = waveOf(run, plan)?.state;
  if (wave === 'Waiting') return 'wave';
  if (wave === 'Stopped') return 'wave_stopped';
  if (plan.policyHold !== undefined) return 'policy';
  if (plan.hold !== undefined) return 'hold';
  return plan.review?.refusal === undefined ? 'approval' : 'review';
}

function addLoadGauges(instruments: Instruments, { leader, memory }: GaugeSources): void {
  const links = (): LinkView[] => leader()?.leaderDependencies.links.views() ?? [];

  instruments.labelledGauge(
    'pool_runners',
    'The number of runners in all RunnerPools together, by state.',
    ['state'],
    (gauge) => {
      for (const state of ['idle', 'busy', 'starting'] as const) {
        gauge.set({ state }, 0);
        for (const { status } of leader()?.pools.all() ?? []) gauge.inc({ state }, status?.[state] ?? 0);
      }
    },
  );
  instruments.liveGauge(
    'queue_depth',
    'Runs that are waiting in the queue for a runner.',
    () => leader()?.scheduler.depth ?? 0,
  );
  instruments.liveGauge(
    'agents_connected',
    'Agents with an open session.',
    () => links().filter(({ connected }) => connected).length,
  );
  instruments.liveGauge(
    'heartbeat_age_seconds',
    'The longest time since a heartbeat, among the agents that are planning or applying.',
    () => Math.max(0, ...links().map(({ jobId, lastHeardAt }) => (jobId ? (Date.now() - lastHeardAt) / 1000 : 0))),
  );
  instruments.labelledGauge(
    'storage_bytes',
    'An estimate of the bytes that this installation keeps in etcd, or on the local platform in SQLite.',
    ['kind'],
    (gauge) => {
      for (const kind of STORED_KINDS) gauge.set({ kind }, leader()?.budget.bytesOf(kind) ?? 0);
    },
  );
  instruments.liveGauge(
    'storage_limit_bytes',
    'The limit on stored bytes, from the chart value `limits.storageBytes`. A replica that is not the leader reports 0.',
    () => leader()?.budget.limitBytes ?? 0,
  );
  instruments.liveGauge(
    'transfer_memory_bytes',
    'Memory that is reserved for transfers of large data, such as states and sources.',
    () => memory.usedBytes,
  );
  instruments.liveGauge(
    'transfers_waiting',
    'Transfers of large data that are waiting until enough memory is free.',
    () => memory.waiting,
  );
  instruments.liveGauge(
    'leader',
    '1 if this replica of the control plane is the leader, and 0 if it is a standby.',
    () => Number(leader() !== undefined),
  );
}
