import { randomBytes } from 'node:crypto';
import {
  canonicalJson,
  DEFAULT_TIMEOUTS,
  durationMs,
  hasBegunApply,
  isFinal,
  keyOf,
  MANAGED_BACKEND,
  parseStackSpec,
  refOf,
  RUN_FINALIZER,
  RUNS,
  sha256,
  stackOf,
  STACKS,
  type Failure,
  type Ref,
  type Run,
  type RunStatus,
  type Stack,
} from '@terrapulse/api';
import type { Cache, Reconcile, StatusWriter, StopReason, Store } from '@terrapulse/platform';
import { assessRunner, type Runners, type Scheduler } from '@terrapulse/runners';
import { decide } from './decide';
import { during, heldUp, withCleanUpTrouble, type Effect, type RunFacts } from './decision';
import { buildJob, jobId, type JobResources } from './jobs';

export interface RunControllerOptions extends JobResources {
  store: Store;
  stacks: Cache<Stack>;
  runs: Cache<Run>;
  runners: Runners;
  scheduler: Scheduler;
  writeStatus: StatusWriter<Run>;
}

const STOP_REASONS: Partial<Record<RunStatus['phase'], StopReason>> = {
  Succeeded: 'finished',
  Failed: 'failed',
  Cancelled: 'superseded',
  Superseded: 'superseded',
  AwaitingApproval: 'awaiting_approval',
};

/** The shell around `decide`: it observes, stores the status, and only then acts. */
export class RunController {
  private readonly options: RunControllerOptions;
  private readonly listeningSince = Date.now();

  constructor(options: RunControllerOptions) {
    this.options = options;
  }

  /** Counts the runners that an earlier control plane left, before any new one is allowed. */
  adoptRunners(): void {
    for (const { metadata, status } of this.options.runs.all()) {
      if (status?.runner && !isFinal(status.phase)) this.options.scheduler.adopt(keyOf(metadata));
    }
  }

  readonly reconcile: Reconcile = async (key, obstacle) => {
    const { runs, writeStatus } = this.options;
    const cached = runs.get(refOf(key));
    if (!cached) return this.stopOrphans(refOf(key));
    if (cached.status && isFinal(cached.status.phase)) {
      return this.cleanUp(await writeStatus(cached, withCleanUpTrouble(cached.status, obstacle)), cached.status);
    }
    const facts = await this.observe(cached, obstacle).catch(async (error: unknown) => {
      // Nothing can be decided, but what stands in the way can be shown.
      if (cached.status && obstacle) await writeStatus(cached, heldUp(cached.status, during(cached.status, obstacle)));
      throw error;
    });
    const { status, effects, revisitAt } = decide(facts);
    const run = await writeStatus(cached, status);
    if (isFinal(status.phase)) return this.cleanUp(run, status);
    await this.options.runners.stop(run.metadata, STOP_REASONS[status.phase] ?? 'replaced', status.runner?.name);
    if (status.phase === 'AwaitingApproval') this.options.scheduler.release(key);
    for (const effect of effects) if (await this.perform(effect, run, status, facts)) return { revisitAt: 0 };
    return { revisitAt };
  };

  private async observe(run: Run, obstacle: Failure | undefined): Promise<RunFacts> {
    const { store, stacks, runners, scheduler, states } = this.options;
    const { metadata, status } = run;
    const admits = (stack: Stack | undefined): boolean => stack?.status?.lastRun?.name === metadata.name;
    const known = stacks.get(stackOf(run));
    // Ending a Run is not done on the word of a cache.
    const stack = admits(known) || hasBegunApply(status) ? known : await store.get(STACKS, stackOf(run));
    const parsed = stack && parseStackSpec(stack.spec);
    const spec = parsed?.valid ? parsed.value : undefined;
    const timeouts = spec?.timeouts ?? DEFAULT_TIMEOUTS;
    const seen = status?.runner && (await runners.observe(metadata, status.runner, timeouts));
    const aboutToApply = status?.phase === 'Applying' && !status.job && status.backend === MANAGED_BACKEND;
    const lock = aboutToApply ? await states.lockHolder(stackOf(run)) : undefined;
    const now = Date.now();
    const report = status?.job && seen?.link?.jobId === jobId(run, status.job.kind) ? seen.link.report : undefined;
    return {
      run,
      stack,
      now,
      listeningSince: this.listeningSince,
      admission: admits(stack) && !stack?.metadata.deletionTimestamp ? stack?.status?.lastRun : undefined,
      spec,
      timeouts,
      nextRunner: {
        name: `${metadata.name.replaceAll('.', '-')}-${randomBytes(2).toString('hex')}`,
        templateHash: sha256(canonicalJson(spec?.runner ?? {})).slice(0, 12),
      },
      turn: {
        granted: status?.phase !== 'AwaitingApproval' && scheduler.request(keyOf(metadata)),
        limit: scheduler.limit,
      },
      runner: seen && {
        key: seen.key,
        uid: seen.runner?.uid,
        health: assessRunner(seen, now),
        report,
        jobId: seen.link?.jobId,
      },
      lock,
      obstacle: obstacle ?? seen?.link?.transferProblem,
    };
  }

  /** Returns whether it changed something that sends no event, so that the Run must be looked at again now. */
  private async perform(effect: Effect, run: Run, status: RunStatus, facts: RunFacts): Promise<boolean> {
    const { runners, states } = this.options;
    const runner = { namespace: run.metadata.namespace, name: status.runner?.name ?? '' };
    switch (effect) {
      case 'launch': {
        const handshakeTimeoutMs = durationMs(facts.timeouts.handshake);
        const spec = facts.spec?.runner ?? {};
        await runners.launch({ ...runner, run: run.metadata.name, stack: run.spec.stack, spec, handshakeTimeoutMs });
        return false;
      }
      case 'lock':
        await states.lock(run);
        return true;
      case 'unlock':
        await states.unlock(run);
        return false;
      case 'interrupt':
        runners.interrupt(runner);
        return false;
      case 'assign':
        if (!status.job || facts.runner?.jobId === jobId(run, status.job.kind)) return false;
        runners.assign(runner, await buildJob(run, status, status.job.kind, this.options));
        return false;
    }
  }

  private async cleanUp(run: Run, status: RunStatus): Promise<object> {
    const { store, runs, runners, scheduler, states, files } = this.options;
    const { metadata } = run;
    await runners.stop(metadata, STOP_REASONS[status.phase] ?? 'finished');
    scheduler.release(keyOf(metadata));
    if (!metadata.finalizers?.includes(RUN_FINALIZER)) return {};
    if (status.plan && !status.job?.keepsLock) await states.unlock(run);
    await files.deleteSecretFiles(metadata);
    const finalizers = metadata.finalizers.filter((finalizer) => finalizer !== RUN_FINALIZER);
    runs.absorb(await store.update(RUNS, { ...run, metadata: { ...metadata, finalizers } }));
    return {};
  }

  private async stopOrphans(run: Ref): Promise<object> {
    const { store, runners, scheduler } = this.options;
    if (await store.get(RUNS, run)) return {};
    await runners.stop(run, 'orphaned');
    scheduler.release(keyOf(run));
    return {};
  }
}
