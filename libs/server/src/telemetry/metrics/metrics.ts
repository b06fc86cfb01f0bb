import { notifierSpec } from '@terrapulse/api';
import {
  CONTROLLERS,
  HANDSHAKE_RESULTS,
  NOTIFICATION_RESULTS,
  STOP_REASONS,
  type Observation,
} from '@terrapulse/platform';
import { collectDefaultMetrics } from 'prom-client';
import { addGauges, type GaugeSources } from './gauges';
import { Instruments, LONG_BUCKETS, SHORT_BUCKETS } from './instruments';
import { RunMetrics } from './run-metrics';

/**
 * The control plane's Prometheus metrics. No label contains the name of an object or a runner, so the number of series
 * stays bounded.
 */
export class Metrics {
  private readonly instruments = new Instruments();
  private readonly runs = new RunMetrics(this.instruments);
  private readonly forgeRequests = this.instruments.zeroedCounter(
    'forge_requests_total',
    'Requests to the forges that host pull requests.',
    { operation: ['read', 'write'], result: ['succeeded', 'failed'] },
  );
  private readonly notifications = this.instruments.zeroedCounter(
    'notifications_total',
    'Messages of Notifiers. `failed` counts attempts that will be repeated, and `dropped` counts messages that were given up.',
    { format: notifierSpec.shape.format.options, result: NOTIFICATION_RESULTS },
  );
  private readonly queueWait = this.instruments.histogram(
    'queue_wait_seconds',
    'Time that Runs waited in the queue for a runner.',
    LONG_BUCKETS,
  );
  private readonly handshakes = this.instruments.zeroedCounter(
    'handshakes_total',
    'Attempts by agents to connect to the control plane, by result.',
    { result: HANDSHAKE_RESULTS },
  );
  private readonly handshakeTime = this.instruments.histogram(
    'handshake_duration_seconds',
    'Time from the start of a session with an agent to the end of its handshake.',
    SHORT_BUCKETS,
  );
  private readonly runnersStarted = this.instruments.counter('runners_started_total', 'Runners started.');
  private readonly runnersTaken = this.instruments.zeroedCounter(
    'runners_taken_total',
    'Runners given to Runs. `warm` is true if the runner was already connected.',
    { warm: ['true', 'false'] },
  );
  private readonly runnersStopped = this.instruments.zeroedCounter('runners_stopped_total', 'Runners stopped.', {
    reason: STOP_REASONS,
  });
  private readonly reconciles = this.instruments.histogram(
    'reconcile_duration_seconds',
    'Duration of the reconciles of each controller.',
    SHORT_BUCKETS,
    ['controller'],
  );
  private readonly reconcileErrors = this.instruments.zeroedCounter(
    'reconcile_errors_total',
    'Reconciles that ended in an error.',
    { controller: CONTROLLERS },
  );
  private readonly storeErrors = this.instruments.zeroedCounter(
    'store_errors_total',
    'Failed calls to the API server, or on the local platform to SQLite.',
    { operation: ['read', 'write', 'watch'] },
  );
  private readonly bucketErrors = this.instruments.counter('bucket_errors_total', 'Calls to the bucket that failed.');

  constructor({ version, ...sources }: GaugeSources & { version: string }) {
    addGauges(this.instruments, sources);
    this.instruments
      .gauge('build_info', 'Has the version of Terrapulse as a label. The value is always 1.', ['version'])
      .set({ version }, 1);
    for (const controller of CONTROLLERS) this.reconciles.zero({ controller });
  }

  get contentType(): string {
    return this.instruments.registry.contentType;
  }

  /** Lists the metrics, for generating their reference documentation. */
  describe(): { name: string; type: string; help: string; labelNames: string[] }[] {
    // prom-client's type declarations omit `labelNames`, and declare `type` as an enum although it is a string.
    return this.instruments.registry.getMetricsAsArray() as unknown as ReturnType<Metrics['describe']>;
  }

  /** Adds Node's own metrics: memory, CPU and event-loop lag. */
  watchProcess(): void {
    collectDefaultMetrics({ register: this.instruments.registry, prefix: 'terrapulse_' });
  }

  scrape(): Promise<string> {
    return this.instruments.registry.metrics();
  }

  record(observation: Observation): void {
    switch (observation.type) {
      case 'status':
        if (observation.before.kind === 'Run' && observation.after.kind === 'Run')
          this.runs.recordChange(observation.before, observation.after);
        break;
      case 'reconcile':
        this.reconciles.observe({ controller: observation.controller }, observation.durationMs / 1000);
        this.reconcileErrors.inc({ controller: observation.controller }, observation.succeeded ? 0 : 1);
        break;
      case 'handshake':
        this.handshakes.inc({ result: observation.result });
        if (observation.result !== 'welcomed') break;
        this.handshakeTime.observe(observation.durationMs / 1000);
        this.runs.recordStage('handshake', observation.durationMs);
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
        this.runs.recordStage(observation.stage, observation.durationMs);
        break;
      case 'queue-wait':
        this.queueWait.observe(observation.durationMs / 1000);
    }
  }
}
