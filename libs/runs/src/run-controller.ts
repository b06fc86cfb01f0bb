import {
  DESTROY_FINALIZER,
  durationMs,
  fitName,
  hasBegunApply,
  hasConverged,
  hasFinalizer,
  isFinal,
  keyOf,
  refOf,
  RUN_FINALIZER,
  RUNS,
  STACK_LABEL,
  stackOf,
  STORED_BYTES_ANNOTATION,
  withFinalizer,
  type Ref,
  type Run,
  type RunStatus,
} from '@terrapulse/api';
import {
  unlessNamespaceGone,
  withAnnotations,
  type Cache,
  type Reconcile,
  type StatusWriter,
  type StopReason,
} from '@terrapulse/platform';
import { Applies, settleRun, writerOf } from '@terrapulse/state';
import { decide } from './decide';
import { during, heldUp, withCleanUpTrouble, type Effect, type RunFacts } from './decision';
import { buildJob, jobId } from './jobs';
import { observe, type Surroundings } from './observe';

export interface RunControllerOptions extends Surroundings {
  runs: Cache<Run>;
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
    const { store, runs, scheduler, writeStatus } = this.options;
    let cached = runs.get(refOf(key));
    if (!cached) return this.stopOrphans(refOf(key));
    if (cached.status && isFinal(cached.status.phase)) {
      return this.cleanUp(await writeStatus(cached, withCleanUpTrouble(cached.status, obstacle)), cached.status);
    }
    if (cached.status && !hasFinalizer(cached, RUN_FINALIZER) && !cached.metadata.deletionTimestamp) {
      // A one-off Run comes without it, and an uninstall takes it off.
      const metadata = {
        ...cached.metadata,
        labels: { ...cached.metadata.labels, [STACK_LABEL]: fitName(cached.spec.stack) },
      };
      runs.absorb((cached = await store.update(RUNS, withFinalizer({ ...cached, metadata }, RUN_FINALIZER, true))));
    }
    const before = cached;
    const facts = await observe(before, obstacle, this.options).catch(async (error: unknown) => {
      // Nothing can be decided, but what stands in the way can be shown.
      if (before.status && obstacle) await writeStatus(before, heldUp(before.status, during(before.status, obstacle)));
      throw error;
    });
    const { status, effects, revisitAt } = decide(facts);
    const run = await writeStatus(before, status);
    if (isFinal(status.phase)) return this.cleanUp(run, status);
    await this.stopRunners(run.metadata, STOP_REASONS[status.phase] ?? 'replaced', status.runner?.name);
    if (status.phase === 'AwaitingApproval') scheduler.release(key);
    for (const effect of effects) await this.perform(effect, run, status, facts);
    // The ledger and the lock send the Run no event.
    return { revisitAt: effects.includes('admit') ? 0 : revisitAt };
  };

  private async perform(effect: Effect, run: Run, status: RunStatus, facts: RunFacts): Promise<void> {
    const { runners, states } = this.options;
    const runner = {
      namespace: run.metadata.namespace,
      name: status.runner?.name ?? '',
      uid: status.runner?.uid ?? '',
    };
    switch (effect) {
      case 'launch': {
        const handshakeTimeoutMs = durationMs(facts.timeouts.handshake);
        const { namespace, name } = runner;
        const spec = facts.spec?.runner ?? {};
        return runners.launch({
          namespace,
          name,
          run: run.metadata.name,
          stack: run.spec.stack,
          spec,
          handshakeTimeoutMs,
        });
      }
      case 'admit':
        return new Applies(states).admit(run);
      case 'interrupt':
        runners.interrupt(runner);
        return;
      case 'assign':
        if (!status.job || facts.runner?.jobId === jobId(run, status.job.kind)) return;
        runners.assign(runner, await buildJob(run, status, facts.spec, this.options));
        if (hasBegunApply(status)) await runners.shield(runner);
    }
  }

  private async cleanUp(run: Run, status: RunStatus): Promise<object> {
    const { store, stacks, runs, scheduler, states, files } = this.options;
    const { metadata } = run;
    await this.stopRunners(metadata, STOP_REASONS[status.phase] ?? 'finished');
    scheduler.release(keyOf(metadata));
    if (!hasFinalizer(run, RUN_FINALIZER)) return {};
    await settleRun(states, run);
    const stack = stacks.get(stackOf(run));
    const applied = !status.destroy && (hasBegunApply(status) || (hasConverged(status) && status.trigger !== 'Drift'));
    if (applied && stack && hasFinalizer(stack, DESTROY_FINALIZER))
      await unlessNamespaceGone(states.history.makingRoom(writerOf(run).state, files.keepSnapshot(run)));
    await files.deleteSecretFiles(metadata);
    const measured = withAnnotations(run, { [STORED_BYTES_ANNOTATION]: String(await files.readableBytes(run)) });
    runs.absorb(await store.update(RUNS, withFinalizer(measured, RUN_FINALIZER, false)));
    return {};
  }

  private async stopOrphans(run: Ref): Promise<object> {
    if (await this.options.store.get(RUNS, run)) return {};
    await this.stopRunners(run, 'orphaned');
    this.options.scheduler.release(keyOf(run));
    return {};
  }

  private stopRunners(run: Ref, reason: StopReason, keep?: string): Promise<void> {
    return this.options.runners.stop(run, reason, keep, async () => {
      const status = (await this.options.store.get(RUNS, run))?.status;
      return isFinal(status?.phase) ? undefined : status?.runner?.name;
    });
  }
}
