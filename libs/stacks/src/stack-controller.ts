import {
  refOf,
  RUNS,
  stateTargetOf,
  SUPERSEDED_ANNOTATION,
  type Ref,
  type Stack,
  type StackStatus,
} from '@terrapulse/api';
import { earliest, type Reconcile, type StatusWriter } from '@terrapulse/controller';
import { failure, type Failure } from '@terrapulse/failures';
import { withAnnotations } from '@terrapulse/platform';
import { messageOf } from '@terrapulse/text';
import { decide, statusWithObstacle } from './decide/decide';
import type { StackDecision, StackFacts, SupersedeAction } from './decide/decision';
import { deferStatusUntil } from './decide/defer-status';
import { cleanUpAfterStack, type CleanUpOptions } from './deletion/clean-up';
import { decideDeletion, decideDestroy } from './deletion/decide';
import { releaseStack, syncFinalizer, type FinalizerOptions } from './deletion/finalizer';
import { observeDestroy, observeCascadingDeletion, type DeletionObserveOptions } from './deletion/observe';
import { EditBursts } from './observe/edit-bursts';
import { readExclusiveRuns } from './observe/exclusive-runs';
import { observe, type Observed, type ObserveOptions } from './observe/observe';
import { decideOutputs } from './outputs/decide';
import { syncOutputsSecret } from './outputs/secret';
import { RunPreparer, type RunPreparation, type RunPreparerOptions } from './run-preparer';
import { StateReaders } from './state-readers';

export interface StackControllerOptions
  extends ObserveOptions, DeletionObserveOptions, FinalizerOptions, CleanUpOptions, RunPreparerOptions {
  writeStatus: StatusWriter<Stack>;
  /** Returns the value for a Stack's `status.previews`. */
  previewsOf: (stack: Stack) => StackStatus['previews'];
}

type Result = Awaited<ReturnType<Reconcile>>;

const OUTPUTS_RETRY_MS = 10_000;

/**
 * Reconciles Stacks. This class does the reading and writing, and leaves each decision to a pure function. A pass (one
 * reconcile) calls `prepareAndObserve`, then `decide`, and then `act`. To see the checks of `decide` in order, read
 * `nextStep`.
 */
export class StackController {
  private readonly options: StackControllerOptions;
  private readonly preparer: RunPreparer;
  private readonly readers: StateReaders;
  private readonly bursts = new EditBursts();

  constructor(options: StackControllerOptions) {
    this.options = options;
    this.preparer = new RunPreparer(options);
    this.readers = new StateReaders(options);
  }

  readonly reconcile: Reconcile = async (key, lastError) => {
    const cached = this.options.stacks.get(refOf(key));
    if (!cached) return this.cleanUp(refOf(key));
    // A preparation stores a snapshot of the inputs for the next Run, in the background. Check whether one is running
    // before reading anything else. If it ends during this pass, what this pass has read may not show the result, so
    // this pass must not start a second preparation. The end of a preparation triggers a new pass anyway.
    const wasPreparing = this.preparer.isRunning(cached.metadata);
    const obstacle = lastError ?? this.preparer.failureOf(cached.metadata) ?? this.readers.failureOf(cached.metadata);

    const found = await this.prepareAndObserve(cached).catch(async (error: unknown) => {
      await this.showObstacle(cached, obstacle);
      throw error;
    });
    if (!found) return {};
    const hasWaitingReader = this.readers.isWaiting(cached.metadata);
    const observed = {
      ...found,
      facts: { ...found.facts, obstacle, hasWaitingReader, quietAt: this.quietAt(found.facts) },
    };
    const decision = await this.decideWithFreeName(observed);
    const { stateReader, revisitAt } = this.readers.admit(observed);
    const status = { ...decision.status, stateReader };
    return this.act(
      { ...decision, status, revisitAt: earliest(decision.revisitAt, revisitAt) },
      observed,
      wasPreparing,
    );
  };

  /** Waits for the snapshots that are being stored in the background. */
  async stop(): Promise<void> {
    await Promise.all([this.preparer.stop(), this.readers.stop()]);
  }

  /** Runs the steps that come before `decide`. Returns undefined for a deleted Stack that needs nothing more. */
  private async prepareAndObserve(cached: Stack): Promise<Observed | undefined> {
    const { options } = this;
    const isDeleted = cached.metadata.deletionTimestamp !== undefined;

    // 1. Deletion: remove a deleted Stack's finalizer, unless its resources are to be destroyed.
    if (isDeleted) {
      const deletion = decideDeletion(cached, await observeCascadingDeletion(cached, options));
      if (deletion.type === 'release') await releaseStack(cached, deletion, options);
      if (deletion.type !== 'destroy') return undefined;
    }

    // 2. Finalizer: add or remove it to match `deletionPolicy`, before any Run can apply.
    const stack = isDeleted ? cached : await syncFinalizer(cached, options);
    const { metadata, spec, status } = stack;
    const { runs, takenName } = await readExclusiveRuns(stack, options);

    // 3. State: check that the Terraform state is the one that the Stack last used, according to the Stack's ledger (a
    // Secret that tracks its applies). `verify` may also write. If the ledger still shows an apply whose Run has ended
    // or is gone, `verify` records that apply's end. It also protects the state's Secret from deletion.
    const audit = await options.verifier.verify(metadata, stateTargetOf(metadata.name, spec), status?.state);
    const { ledger, state, blocked: stateProblem } = audit;

    // 4. Destroy: remove a deleted Stack's finalizer once the Stack has nothing left to destroy.
    let blocked = stateProblem;
    if (isDeleted) {
      const destroy = decideDestroy({ stack, stateProblem, runs: await observeDestroy(stack, runs, options) });
      if (destroy.type === 'release') {
        await releaseStack(stack, destroy, options);
        return undefined;
      }
      blocked = destroy.blocked;
    }

    // 5. Validation, source, inputs and dependencies. This step only reads.
    const observed = await observe({ stack, runs, takenName, ledger, state, blocked }, options);

    // 6. Migration: if release 0.1.0 wrote the ledger, add the fields that it lacks. They are needed to check new
    // plans.
    if (!stateProblem && spec.approval?.mode !== 'PlanOnly') await this.migrateLedger(observed);
    return observed;
  }

  /** Stores the status and performs the action, in an order that lets the next pass carry on after a crash. */
  private async act(decision: StackDecision, { facts, ledger }: Observed, wasPreparing: boolean): Promise<Result> {
    const { writeStatus } = this.options;
    const { action, revisitAt } = decision;
    const { stack } = facts;
    const status = { ...decision.status, previews: this.options.previewsOf(stack) };
    const prepare = (preparation: RunPreparation): number | undefined =>
      wasPreparing ? undefined : this.preparer.start(preparation);
    switch (action?.type) {
      case 'create-run':
        // The status names the Run before the Run is created, so that no crash or race can create two.
        await writeStatus(stack, status);
        return { revisitAt: earliest(revisitAt, prepare({ action, stack: { ...stack, status }, ledger })) };
      case 'admit-run': {
        // A one-off Run was created by a user, and starts as soon as the status names it. So the Run's snapshot has to
        // be stored before the status is written.
        const preparation = { action, stack: { ...stack, status }, ledger };
        if (!this.preparer.isDone(preparation)) {
          await this.showObstacle(stack, facts.obstacle);
          return { revisitAt: prepare(preparation) };
        }
        await writeStatus(stack, status);
        this.forgetPreparation(stack);
        return { revisitAt };
      }
      case 'supersede':
        await writeStatus(stack, status);
        this.forgetPreparation(stack);
        await this.supersede(action);
        return { revisitAt };
      case undefined: {
        const writeAt = deferStatusUntil(facts, status);
        if (writeAt === undefined) await writeStatus(stack, status);
        this.forgetPreparation(stack);
        return { revisitAt: earliest(revisitAt, writeAt) };
      }
    }
  }

  /**
   * Calls `decide`, and calls it again if the store already has a Run with the name that was chosen for a new Run. The
   * store has to be checked because ended Runs are not in the cache. An ended Run with that name would be mistaken for
   * the new Run.
   */
  private async decideWithFreeName(observed: Observed): Promise<StackDecision> {
    const decision = await this.decideAndSyncOutputs(observed);
    const { stack, isTaken } = observed.facts;
    const name = decision.action?.type === 'create-run' ? decision.action.name : undefined;
    if (name === undefined || name === stack.status?.lastRun?.name) return decision;
    if (!(await this.options.store.get(RUNS, { namespace: stack.metadata.namespace, name }))) return decision;
    const facts = { ...observed.facts, isTaken: (other: string) => other === name || isTaken(other) };
    return this.decideWithFreeName({ ...observed, facts });
  }

  /**
   * Calls `decide`, and writes the outputs Secret. The Ready condition promises that the Secret is up to date, so the
   * Secret is written before the status. If that write fails, `decide` is called again, so that the status shows the
   * failure.
   */
  private async decideAndSyncOutputs({ facts, spec }: Observed): Promise<StackDecision> {
    const decision = decide(facts);
    const outputs = decideOutputs(spec, decision.status, facts);
    if (outputs.type === 'skip') return decision;
    const { wanted, declaredOutputs } = outputs;
    const problem = await syncOutputsSecret(facts.stack, wanted, { ...this.options, declaredOutputs }).catch(
      (error: unknown) => failure('StoreFailed', { stage: 'outputs', message: messageOf(error) }),
    );
    if (!problem) return { ...decision, status: { ...decision.status, outputsSecret: wanted?.name } };
    const failed = decide({ ...facts, obstacle: problem });
    return { ...failed, revisitAt: earliest(failed.revisitAt, facts.now + OUTPUTS_RETRY_MS) };
  }

  /**
   * Adds the missing fields to a ledger that release 0.1.0 wrote. One such field is the basis, which records the module
   * and variable sources of the last apply. If the inputs have not changed since that apply, the basis is taken from
   * the current inputs.
   */
  private migrateLedger({ facts: { stack, inputs, basis }, ledger }: Observed): Promise<void> {
    const { settled, lastRun } = stack.status ?? {};
    const isSettled = inputs.state === 'resolved' && inputs.fingerprint === settled?.fingerprint;
    const applied = isSettled && lastRun?.basis === undefined ? basis : undefined;
    return this.options.verifier.migrateLedger(stack.metadata, ledger, applied);
  }

  private quietAt({ stack, inputs, now }: StackFacts): number | undefined {
    return inputs.state === 'resolved' ? this.bursts.quietAt(stack, inputs.fingerprint, now) : undefined;
  }

  /**
   * Supersedes a Run, which means telling it to stop, by annotating it. This update and the start of the Run's apply
   * are each a compare-and-swap on the Run. So a Run is either superseded or applied, and never both.
   */
  private async supersede({ run, why = 'true' }: SupersedeAction): Promise<void> {
    const { store, runs } = this.options;
    runs.recordWrite(await store.update(RUNS, withAnnotations(run, { [SUPERSEDED_ANNOTATION]: why })));
  }

  private async showObstacle(stack: Stack, obstacle: Failure | undefined): Promise<void> {
    if (obstacle) await this.options.writeStatus(stack, statusWithObstacle(stack, obstacle, Date.now()));
  }

  /**
   * Forgets the last preparation. If it had failed, the status still shows that failure, so trigger another pass to
   * remove the failure.
   */
  private forgetPreparation({ metadata }: Stack): void {
    if (this.preparer.forget(metadata)) this.options.wake(metadata);
  }

  private async cleanUp(ref: Ref): Promise<Result> {
    this.options.inputs.forget(ref);
    this.options.verifier.forget(ref);
    this.preparer.forget(ref);
    this.readers.forget(ref);
    await cleanUpAfterStack(ref, this.options);
    return {};
  }
}
