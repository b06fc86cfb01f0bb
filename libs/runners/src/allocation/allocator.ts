import { randomBytes } from 'node:crypto';
import {
  DEFAULT_TIMEOUTS,
  keyOf,
  type Ref,
  type RunnerChoice,
  type RunnerRecord,
  type Timeouts,
} from '@terrapulse/api';
import { backoffMs } from '@terrapulse/controller';
import { FailureError } from '@terrapulse/failures';
import type { Job } from '@terrapulse/gateway';
import type { RunnerIdentity } from '@terrapulse/platform';
import { durationMs } from '@terrapulse/text';
import { ownerOf, poolOwner, runOwner, type Claim, type Fleet } from '../fleet';
import { assessRunner, type RunnerFacts } from '../health';
import { newRunnerName, type Placement } from '../pools/pools';
import type { Allocation, AssignedRunner, Offer } from './allocation';
import { whyQueued } from './queueing';
import { releaseRunners, type ReleaseOptions } from './release';
import type { Scheduler, Urgency } from './scheduler';

export interface RunnerDemand {
  run: Ref;
  /**
   * The runner that the Stack asks for. It is undefined if the Stack's spec is invalid. In that case the Run keeps the runner
   * that it has.
   */
  spec: RunnerChoice | undefined;
  urgency: Urgency;
  createdAt: number;
  /** The runner that the Run's status names, as `RunnerAllocator.track` returned it. */
  current: AssignedRunner | undefined;
}

const REJECTION_BACKOFF = { initialMs: 1000, maxMs: 10_000 };
const START_TIMEOUTS = ['schedule', 'start', 'handshake'] as const;

/** Gives Runs their runners, and takes them back. The Run controller reaches runners only through this class. */
export class RunnerAllocator {
  private readonly fleet: Fleet;
  private readonly scheduler: Scheduler;

  constructor(fleet: Fleet, scheduler: Scheduler) {
    this.fleet = fleet;
    this.scheduler = scheduler;
  }

  /** Records that a Run already has a runner, which an earlier leader gave it. */
  adopt(run: Ref, record: RunnerRecord): void {
    if (this.claim(run, record)) this.scheduler.adopt(run, record.pool);
  }

  /**
   * Returns the current state of the runner that a Run's status names, and allows that runner to connect to the control
   * plane.
   */
  async track(run: Ref, record: RunnerRecord, timeouts: Timeouts): Promise<AssignedRunner> {
    const facts = await this.inspect(run, record, timeouts);
    const health = assessRunner(facts, Date.now());
    const { jobId, report, transferProblem } = facts.link ?? {};
    this.scheduler.adopt(run, record.pool);
    // Only `maxRunners` Runs may work at once. A Run whose runner cannot start gives up its turn, so that another Run
    // can work. If the runner connects after all, its Run has to wait for a new turn.
    if (health.state === 'starting' && health.problem) this.scheduler.stall(run);
    return {
      key: facts.key,
      record: { ...record, uid: record.uid ?? facts.runner?.uid },
      health,
      wasWarm: facts.link?.hasConnected === true,
      awaitsPlace: health.state === 'alive' && !this.scheduler.resume(run),
      job: jobId === undefined ? undefined : { id: jobId, report },
      transferProblem,
    };
  }

  /**
   * Answers a Run's request for a runner. The Run keeps its current runner if it can. Otherwise the Run is queued, and
   * is offered a runner once its turn has come.
   */
  allocate({ run, spec, urgency, createdAt, current }: RunnerDemand): Allocation {
    const { scheduler } = this;
    const { pools, wake } = this.fleet.options;
    const placement = pools.place(run.namespace, spec);
    if (current) {
      const kept = { type: 'assigned', runner: current } as const;
      const { record, health } = current;
      if (record.connectedAt !== undefined || !spec) return kept;
      if (!this.mustBeReplaced(current, placement)) {
        const isStuck = health.state === 'starting' && health.problem !== undefined;
        const offer = isStuck ? this.offerWarm(run, placement) : undefined;
        return offer ? { type: 'offered', offer } : kept;
      }
    }
    const { poolRef } = placement;
    const ticket = { run, pool: poolRef?.name, urgency, priority: spec?.priority ?? 0, since: createdAt };
    if (scheduler.request(ticket))
      return { type: 'offered', offer: this.offerWarm(run, placement) ?? this.offerNew(run, placement) };
    if (poolRef) wake(poolOwner(poolRef));
    return { type: 'queued', reason: whyQueued(ticket, placement, { scheduler, pools }) };
  }

  /**
   * Starts a Run's runner. If the platform refuses to start the runner, `track` reports the refusal, and further calls
   * of this method do nothing until a backoff has passed.
   */
  async launch(
    run: Ref,
    record: RunnerRecord,
    { stack, spec, timeouts }: { stack: string; spec: RunnerChoice; timeouts: Timeouts },
  ): Promise<void> {
    const { pools, links, wake } = this.fleet.options;
    const claim = this.claim(run, record);
    if (!claim || links.view(claim.runner) || Date.now() < (claim.rejection?.retryAt ?? 0)) return;
    const { pool, templateHash } = pools.place(run.namespace, spec);
    if (templateHash !== record.templateHash) {
      // The pod template has changed since this runner was offered, so do not start the runner. The Run's next
      // reconcile asks for another one.
      claim.rejection = undefined;
      return;
    }
    try {
      await this.fleet.start({
        ...claim.runner,
        owner: claim.shared && pool ? { kind: 'RunnerPool', name: pool.name } : { kind: 'Run', name: run.name, stack },
        templateHash,
        spec,
        pool: pool?.spec,
        handshakeTimeoutMs: durationMs(timeouts.handshake),
      });
      claim.rejection = undefined;
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      const count = (claim.rejection?.count ?? 0) + 1;
      claim.rejection = { failure: error.failure, count, retryAt: Date.now() + backoffMs(REJECTION_BACKOFF, count) };
    }
    wake(runOwner(run));
  }

  /** Whether a preview has to stop, because another Run of its namespace is waiting for the preview's place. */
  mustMakeWay(run: Ref): boolean {
    return this.scheduler.mustMakeWay(run);
  }

  assign(run: Ref, runner: Ref, job: Job): void {
    for (const claim of this.fleet.claimsOf(run)) claim.hasRunPreview ||= job.settings.preview;
    this.fleet.options.links.assign(runner, job);
  }

  /**
   * Protects an applying runner from eviction. If the protection cannot be set up, the error is only logged, because an
   * evicted agent still saves its state.
   */
  async shield(runner: RunnerIdentity): Promise<void> {
    const { launcher, logger } = this.fleet.options;
    await launcher
      .shield?.(runner)
      .catch((err: unknown) => logger.warn({ err }, 'could not shield a runner from drains'));
  }

  interrupt(runner: Ref): void {
    this.fleet.options.links.cancel(runner);
  }

  hasRunners(run: Ref): boolean {
    return this.fleet.claimsOf(run).length > 0 || this.fleet.options.launcher.runnersOf(runOwner(run)).length > 0;
  }

  releaseRunners(run: Ref, options: ReleaseOptions): Promise<void> {
    return releaseRunners(this.fleet, run, options);
  }

  /** Takes the Run out of the queue. If the Run had one of the `maxRunners` turns, the next Run gets that turn. */
  releasePlace(run: Ref): void {
    this.scheduler.release(run);
  }

  /**
   * Reserves the runner for the Run. Returns undefined if another Run has the runner, which happens only if two leaders
   * were active at the same time.
   */
  private claim(run: Ref, { name, pool, shared }: Offer): Claim | undefined {
    return this.fleet.claim({ runner: { namespace: run.namespace, name }, run, pool, shared: shared === true });
  }

  private async inspect(run: Ref, record: RunnerRecord, timeouts: Timeouts): Promise<RunnerFacts> {
    const ref = { namespace: run.namespace, name: record.name };
    const recorded = { key: keyOf(ref), hasConnected: record.connectedAt !== undefined };
    const claim = this.claim(run, record);
    if (!claim) return { ...recorded, launched: true, runner: undefined, link: undefined };
    const { links, telemetry } = this.fleet.options;
    if (claim.offeredFor !== undefined) telemetry({ type: 'runner-taken', warm: links.view(ref)?.connected === true });
    claim.offeredFor = undefined;
    claim.hasShortTimeouts = START_TIMEOUTS.some(
      (name) => durationMs(timeouts[name]) < durationMs(DEFAULT_TIMEOUTS[name]),
    );
    if (!recorded.hasConnected && claim.shared) links.setHeartbeatTimeout(ref, durationMs(timeouts.heartbeat));
    const tracked = await this.fleet.track({ ...ref, uid: record.uid }, ownerOf(claim), timeouts);
    return { ...recorded, ...tracked, launched: record.uid !== undefined, rejection: claim.rejection?.failure };
  }

  /** Whether the Run needs a different runner. This is asked only before the Run has given this runner a job. */
  private mustBeReplaced({ record, health, wasWarm }: AssignedRunner, placement: Placement): boolean {
    // If a pool's runner had connected earlier and turns out to be dead, that is not the Run's fault. The Run gets
    // another runner and does not fail.
    if (record.shared && wasWarm && health.state !== 'alive') return true;
    // To see whether the runner is outdated, compare the hash of the template that it was made from with the current
    // hash. The live pod cannot be compared with the template, because an admission webhook may have changed the pod.
    const isOutdated = record.templateHash !== placement.templateHash || record.pool !== placement.poolRef?.name;
    return health.state === 'starting' && isOutdated;
  }

  /**
   * Offers the Run a connected runner from the pool. If the Run was offered a runner earlier, that same runner is
   * offered again, because the Run may have failed to store the offer in its status.
   */
  private offerWarm(run: Ref, placement: Placement): Offer | undefined {
    const { pool, shared, templateHash } = placement;
    const earlier = this.fleet.claimsOf(run).find(({ offeredFor }) => offeredFor === templateHash)?.runner;
    const runner = earlier ?? (pool && shared ? this.fleet.warmRunnerIn(pool) : undefined);
    return runner && this.reserve(run, runner.name, placement);
  }

  /** Offers a runner that the pool is already starting. If there is none, it offers the name for a new runner. */
  private offerNew(run: Ref, placement: Placement): Offer {
    const { pool, shared, templateHash } = placement;
    if (!pool || !shared)
      return this.reserve(run, `${run.name.replaceAll('.', '-')}-${randomBytes(2).toString('hex')}`, placement);
    const starting = this.fleet
      .startingIn(pool)
      .find((runner) => runner.templateHash === templateHash && this.fleet.isFree(runner));
    return this.reserve(run, starting?.name ?? newRunnerName(pool), placement);
  }

  private reserve(run: Ref, name: string, { poolRef, shared, templateHash }: Placement): Offer {
    const { links, wake } = this.fleet.options;
    const offer = { name, templateHash, pool: poolRef?.name, shared: shared || undefined };
    const claim = this.claim(run, offer);
    if (claim) claim.offeredFor = templateHash;
    links.ping({ namespace: run.namespace, name });
    if (poolRef) wake(poolOwner(poolRef));
    return offer;
  }
}
