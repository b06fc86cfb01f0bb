import {
  durationMs,
  FailureError,
  keyOf,
  type Failure,
  type Ref,
  type RunnerRecord,
  type Timeouts,
} from '@terrapulse/api';
import type { Job, Links } from '@terrapulse/gateway';
import {
  backoffMs,
  type Launcher,
  type Logger,
  type RunnerIdentity,
  type RunnerRequest,
  type StopReason,
  type Telemetry,
} from '@terrapulse/platform';
import type { RunnerFacts } from './health';

export interface RunnersOptions {
  launcher: Launcher;
  links: Links;
  /** Called when there is news of one of a Run's runners. */
  onChange: (run: Ref) => void;
  logger: Logger;
  telemetry: Telemetry;
}

interface Attempt {
  name: string;
  rejection?: { failure: Failure; count: number; retryAt: number };
}

const REJECTION_BACKOFF = { initialMs: 1000, maxMs: 10_000 };

/** A runner's life, from launch to stop, with the launcher and the gateway kept in step. */
export class Runners {
  private readonly options: RunnersOptions;
  /** The runner that each Run was last seen to want. */
  private readonly attempts = new Map<string, Attempt>();

  constructor(options: RunnersOptions) {
    this.options = options;
  }

  /** Looks at a Run's runner, and lets it connect if it exists. */
  async observe(run: Ref, record: RunnerRecord, timeouts: Timeouts): Promise<RunnerFacts> {
    const { launcher, links, onChange } = this.options;
    const ref = { namespace: run.namespace, name: record.name };
    const attempt = this.attemptOf(run, record.name);
    const outcome = links.view(ref)?.report?.outcome;
    const found = await launcher.inspect(ref, { ending: outcome?.type === 'failed' && outcome.interrupted });
    const runner = record.uid === undefined || found?.uid === record.uid ? found : undefined;
    const link = runner
      ? links.expect({
          runner: { ...ref, uid: runner.uid },
          handshakeTimeoutMs: durationMs(timeouts.handshake),
          heartbeatTimeoutMs: durationMs(timeouts.heartbeat),
          onChange: () => onChange(run),
        })
      : links.view(ref);
    const remembered = { launched: record.uid !== undefined, hasConnected: record.connectedAt !== undefined };
    return { key: keyOf(ref), runner, link, ...remembered, rejection: attempt.rejection?.failure };
  }

  /** Starts the runner, unless it was refused too recently. A refusal shows in the next `observe`. */
  async launch(request: RunnerRequest): Promise<void> {
    const { launcher, onChange, telemetry } = this.options;
    const run = { namespace: request.namespace, name: request.run };
    const attempt = this.attemptOf(run, request.name);
    if (attempt.rejection && Date.now() < attempt.rejection.retryAt) return;
    try {
      await launcher.start(request);
      attempt.rejection = undefined;
      telemetry({ type: 'runner-started' });
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      const count = (attempt.rejection?.count ?? 0) + 1;
      attempt.rejection = { failure: error.failure, count, retryAt: Date.now() + backoffMs(REJECTION_BACKOFF, count) };
    }
    onChange(run);
  }

  assign(runner: Ref, job: Job): void {
    this.options.links.assign(runner, job);
  }

  /** A runner that cannot be shielded still works, and an eviction still lets it save. */
  async shield(runner: RunnerIdentity): Promise<void> {
    const { launcher, logger } = this.options;
    await launcher
      .shield?.(runner)
      .catch((err: unknown) => logger.warn({ err }, 'could not shield a runner from drains'));
  }

  interrupt(runner: Ref): void {
    this.options.links.cancel(runner);
  }

  /**
   * Stops each of a Run's runners but the one named `keep`. `wanted` reads afresh which one the Run has, because
   * a leader that has been replaced without knowing it must not stop a runner that the next one started.
   */
  async stop(
    run: Ref,
    reason: StopReason,
    keep: string | undefined,
    wanted: () => Promise<string | undefined>,
  ): Promise<void> {
    const { launcher, links, logger, telemetry } = this.options;
    const attempt = this.attempts.get(keyOf(run));
    const existing = launcher.runnersOf(run).map(({ name }) => name);
    const others = [...new Set([...existing, ...(attempt ? [attempt.name] : [])])].filter((name) => name !== keep);
    const spared = others.length > 0 ? await wanted() : undefined;
    for (const name of others.filter((other) => other !== spared)) {
      const runner = { namespace: run.namespace, name };
      await links.dismiss(runner);
      await launcher.stop(runner, { mayBeApplying: reason === 'orphaned' });
      if (!existing.includes(name)) continue;
      logger.info({ runner: keyOf(runner), run: keyOf(run), reason }, 'stopped a runner');
      telemetry({ type: 'runner-stopped', reason });
    }
    if (attempt?.name !== keep && attempt?.name !== spared) this.attempts.delete(keyOf(run));
  }

  private attemptOf(run: Ref, name: string): Attempt {
    const known = this.attempts.get(keyOf(run));
    const attempt = known?.name === name ? known : { name };
    this.attempts.set(keyOf(run), attempt);
    return attempt;
  }
}
