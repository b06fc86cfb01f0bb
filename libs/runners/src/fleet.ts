import { keyOf, refOf, type Ref, type Timeouts } from '@terrapulse/api';
import type { Failure } from '@terrapulse/failures';
import type { Links, LinkView } from '@terrapulse/gateway';
import type {
  Launcher,
  ListedRunner,
  Logger,
  Owner,
  Runner,
  RunnerRequest,
  StopReason,
  Telemetry,
} from '@terrapulse/platform';
import { durationMs } from '@terrapulse/text';
import type { Pool, Pools } from './pools/pools';

export interface FleetOptions {
  launcher: Launcher;
  links: Links;
  pools: Pools;
  /** Queues a Run or a RunnerPool for a reconcile, because one of its runners has changed. */
  wake: (owner: Owner) => void;
  logger: Logger;
  telemetry: Telemetry;
}

/** Reserves a runner for one Run. */
export interface Claim {
  runner: Ref;
  run: Ref;
  /** The RunnerPool whose limit the runner counts against. */
  pool: string | undefined;
  /** True if the runner belongs to the pool and is lent to the Run. False if it was started for this Run alone. */
  shared: boolean;
  /**
   * Set while the runner is only offered to the Run, and cleared once the Run's status names the runner. The value is
   * the hash of the pod template that the Run needed at the time of the offer.
   */
  offeredFor?: string;
  /**
   * True if the Run's start-up timeouts are shorter than the defaults that a pool uses. If the runner exceeds such a
   * timeout, that does not count as a failure of the pool.
   */
  hasShortTimeouts?: boolean;
  /** True if the runner has been given a preview, whose code nobody has reviewed. It then serves no other Run. */
  hasRunPreview?: boolean;
  /** Why the platform last refused to start the runner, and when to ask again. */
  rejection?: { failure: Failure; count: number; retryAt: number };
}

interface StartingRunner {
  pool: Ref;
  templateHash: string;
}

export const poolOwner = ({ namespace, name }: Ref): Owner => ({ kind: 'RunnerPool', namespace, name });
export const runOwner = ({ namespace, name }: Ref): Owner => ({ kind: 'Run', namespace, name });

/**
 * Starts and stops runners, and records which Run has claimed each runner.
 *
 * Claims are made and dropped synchronously, with no `await` in between. So a runner cannot be lent to two Runs, and
 * its pool cannot stop it just as it is being lent. Claims are only in memory: each new leader rebuilds them from the
 * Runs' statuses.
 */
export class Fleet {
  readonly options: FleetOptions;
  private readonly claims = new Map<string, Claim>();
  private readonly claimsByRun = new Map<string, Claim[]>();
  /** Pool runners that this leader has started, and that have not connected yet. */
  private readonly starting = new Map<string, StartingRunner>();
  /** Free runners that their pool is stopping. */
  private readonly stopping = new Set<string>();

  constructor(options: FleetOptions) {
    this.options = options;
  }

  /** Wakes the Run that has claimed a runner, or the runner's owner if no Run has. */
  readonly onRunnerChanged = (owner: Owner, runner: Ref): void => {
    const run = this.claims.get(keyOf(runner))?.run;
    this.options.wake(run ? runOwner(run) : owner);
  };

  /** Throws a FailureError if the platform refuses the runner. */
  async start(request: RunnerRequest): Promise<void> {
    const { namespace, owner, templateHash } = request;
    if (owner.kind === 'RunnerPool')
      this.starting.set(keyOf(request), { pool: { namespace, name: owner.name }, templateHash });
    await this.options.launcher.start(request);
    this.options.telemetry({ type: 'runner-started' });
  }

  /**
   * Returns what the platform (such as Kubernetes) and the gateway (the server that runners connect to) know of a
   * runner, and tells the gateway to accept the runner's connection. If `ref.uid` is given and the runner of that name
   * has a different uid, the runner is reported as missing.
   */
  async track(
    ref: Ref & { uid?: string },
    owner: Owner,
    timeouts: Timeouts,
  ): Promise<{ runner: Runner | undefined; link: LinkView | undefined }> {
    const { launcher, links } = this.options;
    const outcome = links.view(ref)?.report?.outcome;
    const found = await launcher.inspect(ref, { ending: outcome?.type === 'failed' && outcome.interrupted });
    const runner = ref.uid === undefined || found?.uid === ref.uid ? found : undefined;
    const link = runner
      ? links.expect({
          runner: { namespace: ref.namespace, name: ref.name, uid: runner.uid },
          handshakeTimeoutMs: durationMs(timeouts.handshake),
          heartbeatTimeoutMs: durationMs(timeouts.heartbeat),
          onChange: () => this.onRunnerChanged(owner, ref),
        })
      : links.view(ref);
    if (link?.hasConnected) this.recordConnected(ref);
    return { runner, link };
  }

  async stop(runner: Ref, owner: Owner, reason: StopReason): Promise<void> {
    const { launcher, links, logger, telemetry } = this.options;
    const existed = launcher.runnersOf(owner).some(({ name }) => name === runner.name);
    await links.remove(runner);
    // An `orphaned` runner's Run has been deleted, and an `outdated` runner may have been started by an earlier leader.
    // Either runner may still be applying, so it gets more time to stop and save its state.
    await launcher.stop(runner, { mayBeApplying: reason === 'orphaned' || reason === 'outdated' });
    this.starting.delete(keyOf(runner));
    if (!existed) return;
    logger.info(
      { runner: keyOf(runner), [owner.kind === 'Run' ? 'run' : 'pool']: keyOf(owner), reason },
      'stopped a runner',
    );
    telemetry({ type: 'runner-stopped', reason });
  }

  /** Calls `stop`, and lets no Run claim the runner until that has finished. */
  async whileStopping(runner: Ref, stop: () => Promise<void>): Promise<void> {
    this.stopping.add(keyOf(runner));
    try {
      await stop();
    } finally {
      this.stopping.delete(keyOf(runner));
    }
  }

  /**
   * Reserves a runner for a Run, and returns the claim. If the Run has already claimed the runner, the existing claim
   * is returned. Returns undefined if another Run has the runner, or the runner is being stopped.
   */
  claim(claim: Claim): Claim | undefined {
    const { runner, run } = claim;
    const known = this.claims.get(keyOf(runner));
    if (known) return keyOf(known.run) === keyOf(run) ? known : undefined;
    if (this.stopping.has(keyOf(runner))) return undefined;
    this.claims.set(keyOf(runner), claim);
    this.claimsByRun.set(keyOf(run), [...this.claimsOf(run), claim]);
    return claim;
  }

  unclaim(runner: Ref): void {
    const claim = this.claims.get(keyOf(runner));
    if (!claim) return;
    this.claims.delete(keyOf(runner));
    const left = this.claimsOf(claim.run).filter((other) => other !== claim);
    if (left.length > 0) this.claimsByRun.set(keyOf(claim.run), left);
    else this.claimsByRun.delete(keyOf(claim.run));
  }

  claimsOf(run: Ref): Claim[] {
    return this.claimsByRun.get(keyOf(run)) ?? [];
  }

  isFree(runner: Ref): boolean {
    return !this.claims.has(keyOf(runner)) && !this.stopping.has(keyOf(runner));
  }

  isStarting(runner: Ref): boolean {
    return this.starting.has(keyOf(runner));
  }

  /**
   * Forgets a pool runner that could not be started. The runner is kept if a Run has claimed it meanwhile, because that
   * Run will try to start it again.
   */
  abandonStart(runner: Ref): void {
    if (this.isFree(runner)) this.starting.delete(keyOf(runner));
  }

  startingIn(pool: Ref): ListedRunner[] {
    return [...this.starting]
      .filter(([, runner]) => keyOf(runner.pool) === keyOf(pool))
      .map(([key, { templateHash }]) => ({ ...refOf(key), templateHash }));
  }

  /** The runners that belong to a pool, busy or free. It includes new ones that the launcher does not list yet. */
  runnersOf(pool: Ref): ListedRunner[] {
    const all = [...this.startingIn(pool), ...this.options.launcher.runnersOf(poolOwner(pool))];
    return [...new Map(all.map((runner) => [runner.name, runner])).values()];
  }

  freeIn(pool: Ref): ListedRunner[] {
    return this.runnersOf(pool).filter((runner) => this.isFree(runner));
  }

  /**
   * Returns the claimed runners that count against a pool's limit. These are the pool's own runners, and the runners
   * that were started from the pool's template for a single Run.
   */
  busyIn({ namespace, name }: Ref): Ref[] {
    return [...this.claims.values()]
      .filter(({ runner, pool }) => pool === name && runner.namespace === namespace)
      .map(({ runner }) => runner);
  }

  /**
   * Returns a free runner that could begin a job now. It chooses the most recently used runner, so that surplus runners
   * reach `idleTimeout` and are stopped.
   */
  warmRunnerIn(pool: Pool): Ref | undefined {
    const warm = this.freeIn(pool).flatMap((runner) => {
      const { connected, idle, runs = 0, pingedAt } = this.options.links.view(runner) ?? {};
      const usable = connected && pingedAt === undefined && idle && runs < pool.spec.maxRunsPerRunner;
      return usable && runner.templateHash === pool.templateHash ? [{ runner, idle }] : [];
    });
    return warm.sort((a, b) => b.idle.since - a.idle.since)[0]?.runner;
  }

  /**
   * Records a pool runner's first connection. That connection shows that the pool's pod template works, so the pool
   * stops backing off from earlier failures to start a runner.
   */
  private recordConnected(runner: Ref): void {
    const { pools, wake } = this.options;
    const started = this.starting.get(keyOf(runner));
    if (!started) return;
    this.starting.delete(keyOf(runner));
    const pool = pools.get(started.pool);
    if (pool?.templateHash === started.templateHash) pools.recordConnected(pool);
    wake(poolOwner(started.pool));
  }
}

export function ownerOf({ run, pool, shared }: Claim): Owner {
  return shared && pool !== undefined ? poolOwner({ namespace: run.namespace, name: pool }) : runOwner(run);
}
