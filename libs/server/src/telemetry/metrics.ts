import { findCondition, isFinal, notifierSpec, type Run, type RunnerPool, type Stack } from '@terrapulse/api';
import { FAILURES, STAGES } from '@terrapulse/failures';
import type { LinkView } from '@terrapulse/gateway';
import {
  CONTROLLERS,
  HANDSHAKE_RESULTS,
  NOTIFICATION_RESULTS,
  STOP_REASONS,
  type Observation,
} from '@terrapulse/platform';
import { STORED_KINDS, type MemoryBudget, type StorageBudget } from '@terrapulse/storage';
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';

/** The live values that the gauges are set from at each scrape. */
export interface MetricSources {
  version: string;
  isLeading(): boolean;
  stacks(): Stack[];
  pools(): RunnerPool[];
  links(): LinkView[];
  queueDepth(): number;
  /** Returns the storage budget, or undefined if this replica is not the leader. */
  budget(): StorageBudget | undefined;
  memory: MemoryBudget;
}

const SHORT_BUCKETS = [0.005, 0.025, 0.1, 0.5, 2.5, 15];
const LONG_BUCKETS = [0.1, 0.5, 1, 2.5, 5, 15, 60, 300, 1800, 7200];

/**
 * The control plane's Prometheus metrics. No label contains the name of a Stack, a Run or a runner, so the number of
 * series stays bounded.
 */
export class Metrics {
  private readonly sources: MetricSources;
  private readonly registry = new Registry();
  private readonly runs = this.counter('runs_total', 'Runs that ended.', ['outcome', 'reason']);
  private readonly previews = this.counter(
    'previews_total',
    'Previews of pull requests that ended. They are not counted as Runs.',
    ['outcome', 'reason'],
  );
  private readonly forgeRequests = this.counter(
    'forge_requests_total',
    'Requests to the forges that host pull requests.',
    ['operation', 'result'],
  );
  private readonly notifications = this.counter(
    'notifications_total',
    'Messages of Notifiers. `failed` counts attempts that will be repeated, and `dropped` counts messages that were given up.',
    ['format', 'result'],
  );
  private readonly stages = this.histogram(
    'stage_duration_seconds',
    'Time spent in each stage of a Run. The stage `source` measures each fetch that found a new revision. The stage `inputs` measures how long the inputs of a Run took to store. The stage `outputs` measures health checks, and writes of the outputs Secret. The stage `delete` measures the time from deleting a Stack to the end of its destroy.',
    LONG_BUCKETS,
    ['stage'],
  );
  private readonly queueWait = this.histogram(
    'queue_wait_seconds',
    'Time that Runs waited in the queue for a runner.',
    LONG_BUCKETS,
  );
  private readonly handshakes = this.counter(
    'handshakes_total',
    'Attempts by agents to connect to the control plane, by result.',
    ['result'],
  );
  private readonly handshakeTime = this.histogram(
    'handshake_duration_seconds',
    'Time from the start of a session with an agent to the end of its handshake.',
    SHORT_BUCKETS,
  );
  private readonly heartbeatLosses = this.counter(
    'heartbeat_losses_total',
    'How often an agent sent no heartbeat within the heartbeat timeout.',
  );
  private readonly runnersStarted = this.counter('runners_started_total', 'Runners started.');
  private readonly runnersTaken = this.counter(
    'runners_taken_total',
    'Runners given to Runs. `warm` is true if the runner was already connected.',
    ['warm'],
  );
  private readonly runnersStopped = this.counter('runners_stopped_total', 'Runners stopped.', ['reason']);
  private readonly reconciles = this.histogram(
    'reconcile_duration_seconds',
    'Duration of the reconciles of each controller.',
    SHORT_BUCKETS,
    ['controller'],
  );
  private readonly reconcileErrors = this.counter('reconcile_errors_total', 'Reconciles that ended in an error.', [
    'controller',
  ]);
  private readonly storeErrors = this.counter(
    'store_errors_total',
    'Failed calls to the API server, or on the local platform to SQLite.',
    ['operation'],
  );
  private readonly bucketErrors = this.counter('bucket_errors_total', 'Calls to the bucket that failed.');
  private readonly stored = this.gauge(
    'storage_bytes',
    'An estimate of the bytes that this installation keeps in etcd, or on the local platform in SQLite.',
    ['kind'],
  );
  private readonly storageLimit = this.gauge(
    'storage_limit_bytes',
    'The limit on stored bytes, from the chart value `limits.storageBytes`. A replica that is not the leader reports 0.',
  );
  private readonly transferMemory = this.gauge(
    'transfer_memory_bytes',
    'Memory that is reserved for transfers of large data, such as states and sources.',
  );
  private readonly transfersWaiting = this.gauge(
    'transfers_waiting',
    'Transfers of large data that are waiting until enough memory is free.',
  );
  private readonly stacks = this.gauge('stacks', 'Stacks, by their Ready condition.', ['ready', 'reason']);
  private readonly drifted = this.gauge('stacks_drifted', 'Stacks whose last drift check found changes.');
  private readonly driftUnknown = this.gauge('stacks_drift_unknown', 'Stacks whose last drift check failed.');
  private readonly driftPaused = this.gauge(
    'stacks_drift_paused',
    'Stacks whose drift checks are paused because a Stack that they depend on has failed, is suspended or waits for approval.',
  );
  private readonly sourceOutages = this.gauge(
    'stacks_source_unreachable',
    'Stacks that stay Ready for now, though their source cannot be fetched.',
  );
  private readonly suspended = this.gauge('stacks_suspended', 'Stacks that are suspended.');
  private readonly leader = this.gauge(
    'leader',
    '1 if this replica of the control plane is the leader, and 0 if it is a standby.',
  );
  private readonly queueDepth = this.gauge('queue_depth', 'Runs that are waiting in the queue for a runner.');
  private readonly pools = this.gauge('pools', 'RunnerPools, by their Ready condition.', ['ready']);
  private readonly poolRunners = this.gauge(
    'pool_runners',
    'The number of runners in all RunnerPools together, by state.',
    ['state'],
  );
  private readonly agents = this.gauge('agents_connected', 'Agents with an open session.');
  private readonly heartbeatAge = this.gauge(
    'heartbeat_age_seconds',
    'The longest time since a heartbeat, among the agents that are planning or applying.',
  );

  constructor(sources: MetricSources) {
    this.sources = sources;
    this.gauge('build_info', 'Has the version of Terrapulse as a label. The value is always 1.', ['version']).set(
      { version: sources.version },
      1,
    );
    // Start every series at zero, because Prometheus's rate() cannot see the increment that creates a series.
    for (const result of HANDSHAKE_RESULTS) this.handshakes.inc({ result }, 0);
    for (const outcome of ['Succeeded', 'Cancelled', 'Superseded']) this.runs.inc({ outcome, reason: 'None' }, 0);
    for (const reason of Object.keys(FAILURES))
      this.runs.inc({ outcome: reason === 'Cancelled' ? reason : 'Failed', reason }, 0);
    // The stage `handshake` gets no series here. Its time is counted in the stage `connect`, and also in a separate
    // histogram, `handshake_duration_seconds`.
    for (const stage of STAGES) if (stage !== 'handshake') this.stages.zero({ stage });
    for (const controller of CONTROLLERS) {
      this.reconciles.zero({ controller });
      this.reconcileErrors.inc({ controller }, 0);
    }
    for (const operation of ['read', 'write', 'watch']) this.storeErrors.inc({ operation }, 0);
    for (const format of notifierSpec.shape.format.options)
      for (const result of NOTIFICATION_RESULTS) this.notifications.inc({ format, result }, 0);
    for (const warm of ['true', 'false']) this.runnersTaken.inc({ warm }, 0);
    for (const reason of STOP_REASONS) this.runnersStopped.inc({ reason }, 0);
  }

  get contentType(): string {
    return this.registry.contentType;
  }

  /** Lists the metrics, for generating their reference documentation. */
  describe(): { name: string; type: string; help: string; labelNames: string[] }[] {
    // prom-client's type declarations omit `labelNames`, and declare `type` as an enum although it is a string.
    return this.registry.getMetricsAsArray() as unknown as ReturnType<Metrics['describe']>;
  }

  /** Adds Node's own metrics: memory, CPU and event-loop lag. */
  watchProcess(): void {
    collectDefaultMetrics({ register: this.registry, prefix: 'terrapulse_' });
  }

  scrape(): Promise<string> {
    const links = this.sources.links();
    this.agents.set(links.filter(({ connected }) => connected).length);
    const ages = links.filter(({ jobId }) => jobId).map(({ lastHeardAt }) => (Date.now() - lastHeardAt) / 1000);
    this.heartbeatAge.set(Math.max(0, ...ages));
    this.leader.set(Number(this.sources.isLeading()));
    this.queueDepth.set(this.sources.queueDepth());
    const budget = this.sources.budget();
    for (const kind of STORED_KINDS) this.stored.set({ kind }, budget?.bytesOf(kind) ?? 0);
    this.storageLimit.set(budget?.limitBytes ?? 0);
    this.transferMemory.set(this.sources.memory.usedBytes);
    this.transfersWaiting.set(this.sources.memory.waiting);
    const stacks = this.sources.stacks();
    const drift = stacks.map(({ status }) => findCondition(status, 'Drifted')?.status);
    this.drifted.set(drift.filter((status) => status === 'True').length);
    this.driftUnknown.set(drift.filter((status) => status === 'Unknown').length);
    this.driftPaused.set(stacks.filter(isPausedByDependency).length);
    this.sourceOutages.set(stacks.filter(({ status }) => status?.sourceOutage).length);
    this.suspended.set(stacks.filter(({ spec }) => spec.suspend).length);
    this.stacks.reset();
    for (const stack of stacks) {
      const ready = findCondition(stack.status, 'Ready');
      this.stacks.inc({ ready: ready?.status ?? 'Unknown', reason: ready?.reason ?? 'Queued' });
    }
    const pools = this.sources.pools();
    const readiness = pools.map(({ status }) => findCondition(status, 'Ready')?.status ?? 'Unknown');
    for (const ready of ['True', 'False', 'Unknown'])
      this.pools.set({ ready }, readiness.filter((one) => one === ready).length);
    for (const state of ['idle', 'busy', 'starting'] as const)
      this.poolRunners.set(
        { state },
        pools.reduce((sum, { status }) => sum + (status?.[state] ?? 0), 0),
      );
    return this.registry.metrics();
  }

  record(observation: Observation): void {
    switch (observation.type) {
      case 'status':
        if (observation.before.kind === 'Run' && observation.after.kind === 'Run')
          this.recordRun(observation.before, observation.after);
        break;
      case 'reconcile':
        this.reconciles.observe({ controller: observation.controller }, observation.durationMs / 1000);
        this.reconcileErrors.inc({ controller: observation.controller }, observation.succeeded ? 0 : 1);
        break;
      case 'handshake':
        this.handshakes.inc({ result: observation.result });
        if (observation.result === 'welcomed') this.handshakeTime.observe(observation.durationMs / 1000);
        break;
      case 'store-error':
        this.storeErrors.inc({ operation: observation.operation });
        break;
      case 'bucket-error':
        this.bucketErrors.inc();
        break;
      case 'runner-started':
        this.runnersStarted.inc();
        break;
      case 'runner-taken':
        this.runnersTaken.inc({ warm: String(observation.warm) });
        break;
      case 'runner-stopped':
        this.runnersStopped.inc({ reason: observation.reason });
        break;
      case 'forge-request':
        this.forgeRequests.inc({
          operation: observation.isWrite ? 'write' : 'read',
          result: observation.succeeded ? 'succeeded' : 'failed',
        });
        break;
      case 'notification':
        this.notifications.inc({ format: observation.format, result: observation.result });
        break;
      case 'stage':
        this.stages.observe({ stage: observation.stage }, observation.durationMs / 1000);
        break;
      case 'queue-wait':
        this.queueWait.observe(observation.durationMs / 1000);
    }
  }

  private recordRun({ status: before }: Run, { status: after }: Run): void {
    if (!after) return;
    const reason = after.failure?.reason;
    if (reason === 'HeartbeatLost' && before?.failure?.reason !== reason) this.heartbeatLosses.inc();
    if (!isFinal(after.phase) || isFinal(before?.phase)) return;
    (after.trigger === 'Preview' ? this.previews : this.runs).inc({ outcome: after.phase, reason: reason ?? 'None' });
    for (const { stage, startedAt, finishedAt = startedAt } of after.timeline) {
      this.stages.observe({ stage }, (Date.parse(finishedAt) - Date.parse(startedAt)) / 1000);
    }
  }

  private counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name: `terrapulse_${name}`, help, labelNames, registers: [this.registry] });
  }

  private gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `terrapulse_${name}`, help, labelNames, registers: [this.registry] });
  }

  private histogram(name: string, help: string, buckets: number[], labelNames: string[] = []): Histogram {
    return new Histogram({ name: `terrapulse_${name}`, help, buckets, labelNames, registers: [this.registry] });
  }
}

function isPausedByDependency({ status }: Stack): boolean {
  return status?.account?.waitsFor === 'Stacks' && status.account.drift?.paused !== undefined;
}
