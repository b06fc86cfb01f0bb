import {
  fitName,
  hasBegunApply,
  hasFinalizer,
  isCleanedUp,
  isFinal,
  isPreview,
  refOf,
  RUN_FINALIZER,
  RUNS,
  STACK_LABEL,
  withFinalizer,
  type Ref,
  type Run,
  type RunStatus,
  type Trigger,
} from '@terrapulse/api';
import { earliest, type Reconcile, type StatusWriter } from '@terrapulse/controller';
import type { Failure } from '@terrapulse/failures';
import { withLabels, type StopReason } from '@terrapulse/platform';
import type { Allocation, AssignedRunner, RunnerAllocator, Urgency } from '@terrapulse/runners';
import { Applies } from '@terrapulse/state';
import { cleanUp, withCleanUpWarning, type CleanUpOptions } from './clean-up';
import { atCurrentStage, blockedBy, type Effect } from './machine/decision';
import { buildJob, jobId } from './jobs/build-job';
import { runnerFor } from './jobs/runner-choice';
import { decide } from './machine/decide';
import type { RunContext, RunState } from './machine/state';
import { observeApproval } from './observe/approval';
import { observeStack, type StackObservation } from './observe/stack';
import { observeState, type StateSources } from './observe/state';
import { PendingProgress } from './progress/pending-progress';
import { FailedRollouts } from './review/failed-rollouts';

export interface RunControllerOptions extends Omit<StateSources, 'failedRollouts'>, CleanUpOptions {
  allocator: RunnerAllocator;
  writeStatus: StatusWriter<Run>;
  /** When this control plane became the leader. */
  leaderSince: number;
  isUninstalling: () => boolean;
}

interface Facts {
  state: RunState;
  context: RunContext;
  runner: AssignedRunner | undefined;
}

const STOP_REASONS: Partial<Record<RunStatus['phase'], StopReason>> = {
  Succeeded: 'finished',
  Failed: 'failed',
  Cancelled: 'superseded',
  Superseded: 'superseded',
  AwaitingApproval: 'awaiting_approval',
};

const URGENCIES: Record<Trigger, Urgency> = {
  OneOff: 'person',
  Requested: 'person',
  Created: 'change',
  InputsChanged: 'change',
  Retry: 'change',
  Preview: 'preview',
  Drift: 'drift',
};

/**
 * Reconciles Runs. Each reconcile gathers facts, calls the pure `decide`, stores the status, and only then performs the
 * effects. So after a crash at any point, the status tells the next reconcile about every effect that may have
 * happened.
 */
export class RunController {
  private readonly options: RunControllerOptions & StateSources;
  private readonly progress = new PendingProgress();

  constructor(options: RunControllerOptions) {
    this.options = { ...options, failedRollouts: new FailedRollouts(options.runs) };
  }

  /**
   * Tells the allocator about the runners that an earlier leader gave to Runs. Call this before the first reconcile.
   */
  adoptRunners(): void {
    const { runs, allocator } = this.options;
    const unfinished = runs.all().filter((run) => !isCleanedUp(run));
    // Adopt the active Runs' runners first, because if two Runs name the same runner, the first Run keeps it. An ended
    // Run's status may still name a pool's runner that has since been lent to an active Run.
    unfinished.sort((a, b) => Number(isFinal(a.status?.phase)) - Number(isFinal(b.status?.phase)));
    for (const { metadata, status } of unfinished) if (status?.runner) allocator.adopt(metadata, status.runner);
  }

  readonly reconcile: Reconcile = async (key, obstacle) => {
    const { runs, allocator, writeStatus } = this.options;
    const cached = runs.get(refOf(key));
    if (!cached) return this.forget(refOf(key));
    if (cached.status && isFinal(cached.status.phase))
      return this.finish(
        await writeStatus(cached, withCleanUpWarning(cached.status, obstacle)),
        cached.status,
        obstacle,
      );

    const before = await this.ensureFinalizer(cached);
    const facts = await this.gatherFacts(this.progress.latest(before), obstacle).catch(async (error: unknown) => {
      // Nothing can be decided without the facts, but the last reconcile's error can still be shown.
      if (before.status && obstacle)
        await writeStatus(before, blockedBy(before.status, atCurrentStage(before.status, obstacle)));
      throw error;
    });
    const { status, effects, revisitAt } = decide(facts.state, facts.context);

    const writeAt = this.progress.defer(before, status, facts.context.now);
    const run = writeAt === undefined ? await writeStatus(before, status) : { ...before, status };
    if (writeAt === undefined) this.progress.forget(run.metadata);

    if (isFinal(status.phase)) return this.finish(run, status);
    const reason = STOP_REASONS[status.phase] ?? 'replaced';
    await this.releaseRunners(run.metadata, reason, before.status?.failure, status.runner?.name);
    if (status.phase === 'AwaitingApproval') allocator.releasePlace(run.metadata);
    for (const effect of effects) await this.perform(effect, run, status, facts);
    // After the `register` effect, reconcile again at once. That effect writes only the state's lock and the Stack's
    // ledger (the Secret that tracks its applies), and neither write triggers a reconcile of the Run.
    return { revisitAt: effects.includes('register') ? 0 : earliest(revisitAt, writeAt) };
  };

  /**
   * If the Run lacks its finalizer, adds the finalizer and the label that names the Run's Stack. A Run that a user
   * creates starts with neither. A Run can also have lost its finalizer when Terrapulse was uninstalled.
   */
  private async ensureFinalizer(run: Run): Promise<Run> {
    const { store, runs } = this.options;
    if (!run.status || hasFinalizer(run, RUN_FINALIZER) || run.metadata.deletionTimestamp) return run;
    const labelled = isPreview(run) ? run : withLabels(run, { [STACK_LABEL]: fitName(run.spec.stack) });
    const updated = await store.update(RUNS, withFinalizer(labelled, RUN_FINALIZER, true));
    runs.recordWrite(updated);
    return updated;
  }

  /**
   * Gathers the facts for `decide`, and writes nothing to the store. The allocator does update its queue and its
   * reservations of runners, but those are only in memory.
   */
  private async gatherFacts(run: Run, obstacle: Failure | undefined): Promise<Facts> {
    const { options } = this;
    const { metadata, status } = run;
    const [seen, approval] = await Promise.all([observeStack(run, options), observeApproval(run, options)]);
    const { admission, timeouts } = seen;
    const runner = status?.runner && (await options.allocator.track(metadata, status.runner, timeouts));
    const now = Date.now();
    const allocation = this.allocate(run, seen, runner);
    const mustMakeWay = options.allocator.mustMakeWay(metadata);
    const state = await observeState(run, { admission, approval, allocation, mustMakeWay, now }, options);
    const context = {
      ...seen,
      run,
      isUninstalling: options.isUninstalling(),
      obstacle: obstacle ?? runner?.transferProblem,
      leaderSince: options.leaderSince,
      now,
    };
    return { state, context, runner };
  }

  /**
   * Asks the allocator for a runner. A Run asks only while it is its Stack's current Run (`admission`), and does not
   * ask while its plan waits for approval.
   */
  private allocate(
    { metadata: { namespace, name, creationTimestamp }, status }: Run,
    { admission, spec }: StackObservation,
    current: AssignedRunner | undefined,
  ): Allocation | undefined {
    if (status?.phase === 'AwaitingApproval') return undefined;
    if (!admission) return current && { type: 'assigned', runner: current };
    return this.options.allocator.allocate({
      run: { namespace, name },
      spec: spec && runnerFor({ ...admission, ...status }, spec),
      urgency: status?.phase === 'Applying' ? 'apply' : URGENCIES[admission.trigger],
      createdAt: Date.parse(creationTimestamp),
      current,
    });
  }

  private async perform(effect: Effect, run: Run, status: RunStatus, facts: Facts): Promise<void> {
    const { allocator, states } = this.options;
    const { context } = facts;
    // Every effect needs the Run's runner. `decide` returns no effects if the status has no runner, so this check only
    // narrows the type.
    if (!status.runner) return;
    const runner = { namespace: run.metadata.namespace, name: status.runner.name, uid: status.runner.uid ?? '' };
    switch (effect) {
      case 'launch': {
        const { spec, timeouts } = context;
        return allocator.launch(run.metadata, status.runner, {
          stack: run.spec.stack,
          spec: spec ? runnerFor(status, spec) : {},
          timeouts,
        });
      }
      case 'register':
        return new Applies(states).register(run);
      case 'interrupt':
        allocator.interrupt(runner);
        return;
      case 'assign':
        if (!status.job || facts.runner?.job?.id === jobId(run, status.job.kind)) return;
        allocator.assign(run.metadata, runner, await buildJob(run, status, context, this.options));
        if (hasBegunApply(status)) await allocator.shield(runner);
    }
  }

  private async finish(run: Run, status: RunStatus, obstacle?: Failure): Promise<object> {
    const cause = status.phase === 'Failed' ? status.failure : undefined;
    await this.releaseRunners(run.metadata, STOP_REASONS[status.phase] ?? 'finished', cause);
    this.options.allocator.releasePlace(run.metadata);
    await cleanUp(run, status, obstacle, this.options);
    return {};
  }

  /**
   * Releases the runners and the turn in the queue that a Run may still have after it has left the cache. A Run leaves
   * the cache when it is deleted, or when it has ended and been cleaned up.
   */
  private async forget(run: Ref): Promise<object> {
    const { store, allocator } = this.options;
    if (allocator.hasRunners(run)) {
      const found = await store.get(RUNS, run);
      if (found && !isCleanedUp(found)) return {};
      await this.releaseRunners(run, found ? 'finished' : 'orphaned');
    }
    this.progress.forget(run);
    allocator.releasePlace(run);
    return {};
  }

  private releaseRunners(run: Ref, reason: StopReason, failure?: Failure, keep?: string): Promise<void> {
    const readCurrentRunner = async (): Promise<string | undefined> => {
      const status = (await this.options.store.get(RUNS, run))?.status;
      return isFinal(status?.phase) ? undefined : status?.runner?.name;
    };
    return this.options.allocator.releaseRunners(run, { reason, failure, keep, readCurrentRunner });
  }
}
