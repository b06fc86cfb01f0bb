import {
  describeProblem,
  failure,
  FailureError,
  fitName,
  isCleanedUp,
  isFinal,
  keyOf,
  messageOf,
  parseStackSpec,
  refOf,
  REQUESTED_AT_ANNOTATION,
  RUN_FINALIZER,
  RUNS,
  STACK_LABEL,
  STACKS,
  stateTargetOf,
  SUPERSEDED_ANNOTATION,
  type Failure,
  type Ref,
  type Run,
  type Stack,
  type StackSpec,
} from '@terrapulse/api';
import type { Inputs, Resolution } from '@terrapulse/inputs';
import { withAnnotations, type Cache, type Reconcile, type StatusWriter } from '@terrapulse/platform';
import type { Auditor, Ledger } from '@terrapulse/state';
import { decide, type StackAction, type StackFacts } from './decide';
import { Deletion, type DeletionOptions } from './deletion';
import { syncOutputsSecret } from './outputs-secret';
import { surplusRuns } from './run-history';

export interface StackControllerOptions extends DeletionOptions {
  /** Grouped by the key of their Stack. */
  runs: Cache<Run>;
  inputs: Pick<Inputs, 'resolve' | 'forget'>;
  auditor: Auditor;
  /** Why the Stack may not use its state, if another has it. */
  rivalOf: (stack: Stack) => Failure | undefined;
  writeStatus: StatusWriter<Stack>;
  retries: boolean;
  historyBytes: number;
}

interface Observed {
  facts: StackFacts;
  spec: StackSpec | undefined;
  ledger: Ledger;
}

const OUTPUTS_RETRY_MS = 10_000;

/** The shell around `decide`: it observes, stores the status, and only then acts. */
export class StackController {
  private readonly options: StackControllerOptions;
  private readonly deletion: Deletion;

  constructor(options: StackControllerOptions) {
    this.options = options;
    this.deletion = new Deletion(options);
  }

  readonly reconcile: Reconcile = async (key, obstacle) => {
    const { stacks, writeStatus, historyBytes } = this.options;
    const cached = stacks.get(refOf(key));
    if (!cached) return this.forget(refOf(key));
    const observed = await this.observe(cached, obstacle).catch(async (error: unknown) => {
      if (obstacle) await this.showOnly(cached, obstacle);
      throw error;
    });
    if (!observed) return {};
    const { facts, spec, ledger } = observed;
    let decision = decide(facts);
    // Ready promises that the outputs Secret is right, so that write comes before the status that says so.
    if (spec && facts.inputs.state === 'resolved' && decision.status.lastRun?.phase === 'Succeeded' && !facts.destroy) {
      const name = spec.outputs?.secret?.name;
      const problem = await this.writeOutputs(facts.stack, name);
      decision = problem
        ? { ...decide({ ...facts, obstacle: problem }), revisitAt: facts.now + OUTPUTS_RETRY_MS }
        : { ...decision, status: { ...decision.status, outputsSecret: name } };
    }
    const stack = await writeStatus(facts.stack, decision.status);
    if (decision.action) await this.perform(decision.action, stack, ledger);
    await this.deleteRuns(surplusRuns(facts.runs, stack.status?.lastRun?.name, historyBytes));
    return { revisitAt: decision.revisitAt };
  };

  /** Undefined if the Stack has been deleted, and nothing more is to be done for it. */
  private async observe(cached: Stack, obstacle: Failure | undefined): Promise<Observed | undefined> {
    const { auditor, rivalOf, retries } = this.options;
    const stack = await this.deletion.followPolicy(cached);
    if (!stack) return undefined;
    const { metadata } = stack;
    const runs = await this.runsOf(stack);
    const target = stateTargetOf(metadata.name, stack.spec);
    const { ledger, state, blocked: unsafe } = await auditor.audit(metadata, target, stack.status?.state);
    const destroy = metadata.deletionTimestamp === undefined ? undefined : true;
    const { released, blocked = rivalOf(stack) ?? unsafe } = destroy
      ? await this.deletion.releaseIfDone(stack, runs)
      : { released: false };
    if (released) return undefined;
    const { spec, inputs: current } = await this.resolve(stack);
    const found = destroy ? await this.deletion.inputsOf(stack, ledger, current) : current;
    // An edit of the state calls for a new plan as much as an edit of the source does.
    const suffix = `${destroy ? '/destroy' : ''}${ledger.replanSince === undefined ? '' : `/${ledger.replanSince}`}`;
    const inputs = found.state === 'resolved' ? { ...found, fingerprint: found.fingerprint + suffix } : found;
    return {
      spec,
      ledger,
      facts: {
        stack,
        inputs,
        runs,
        state,
        blocked,
        destroy,
        retries,
        obstacle,
        now: Date.now(),
        random: Math.random(),
      },
    };
  }

  /** Nothing can be decided, but what stands in the way can be shown. */
  private async showOnly(stack: Stack, obstacle: Failure): Promise<void> {
    const { runs, retries, writeStatus } = this.options;
    const { status } = decide({
      stack: { ...stack, status: { ...stack.status, lastRun: undefined } },
      inputs: { state: 'failed', failure: obstacle },
      runs: runs.group(keyOf(stack.metadata)),
      destroy: stack.metadata.deletionTimestamp === undefined ? undefined : true,
      retries,
      now: Date.now(),
      random: 0,
    });
    const { conditions, failure: shown, observedGeneration } = status;
    await writeStatus(stack, { ...stack.status, conditions, failure: shown, observedGeneration });
  }

  private async runsOf({ metadata, status }: Stack): Promise<Run[]> {
    const { store, runs } = this.options;
    const cached = runs.group(keyOf(metadata));
    const last = status?.lastRun;
    if (!last || isFinal(last.phase) || cached.some((run) => run.metadata.name === last.name)) return cached;
    // The cache may only be behind.
    const fresh = await store.get(RUNS, { namespace: metadata.namespace, name: last.name });
    return fresh ? [...cached, fresh] : cached;
  }

  private async resolve({ metadata, spec }: Stack): Promise<{ spec?: StackSpec; inputs: Resolution }> {
    const parsed = parseStackSpec(spec);
    if (parsed.valid) {
      const request = metadata.annotations?.[REQUESTED_AT_ANNOTATION];
      return { spec: parsed.value, inputs: await this.options.inputs.resolve(metadata, parsed.value, request) };
    }
    const message = parsed.problems.map(describeProblem).join('; ');
    return { inputs: { state: 'failed', failure: failure('InvalidSpec', { message }) } };
  }

  private async writeOutputs(stack: Stack, name: string | undefined): Promise<Failure | undefined> {
    try {
      return await syncOutputsSecret(this.options.store, this.options.files, stack, name);
    } catch (error) {
      return failure('StoreFailed', { stage: 'outputs', message: messageOf(error) });
    }
  }

  private async perform(action: StackAction, stack: Stack, ledger: Ledger): Promise<void> {
    const { store, runs, files, states } = this.options;
    if (action.type === 'supersede') {
      // The Run's step into its apply writes the same object, so only one of the two can win.
      runs.absorb(await store.update(RUNS, withAnnotations(action.run, { [SUPERSEDED_ANNOTATION]: 'true' })));
      return;
    }
    const run = { namespace: stack.metadata.namespace, name: action.name };
    try {
      if (action.replaces !== undefined) await files.deleteSecretFiles({ ...run, name: action.replaces });
      const snapshot = await action.inputs.snapshot();
      const engine = snapshot.engine ?? (ledger.engine ?? stack.status?.engine)?.name;
      const state = { namespace: run.namespace, ...action.inputs.target };
      await states.history.makingRoom(state, files.putSnapshot(run, { ...snapshot, engine }));
      // No owner: a cascading delete of the Stack must not take an apply with it.
      const metadata = { ...run, labels: { [STACK_LABEL]: fitName(stack.metadata.name) }, finalizers: [RUN_FINALIZER] };
      await store.create(RUNS, { metadata, spec: { stack: stack.metadata.name } });
    } catch (cause) {
      if (cause instanceof FailureError) throw cause;
      throw new FailureError('StoreFailed', { stage: 'inputs', message: messageOf(cause) }, { cause });
    }
  }

  /** Clears up after a Stack that is gone. Its state stays. */
  private async forget(ref: Ref): Promise<object> {
    const { store, runs, inputs, auditor, files } = this.options;
    inputs.forget(ref);
    auditor.forget(ref);
    if (await store.get(STACKS, ref)) return {};
    await auditor.accountForApply(ref);
    const left = runs.group(keyOf(ref));
    if (left.every(isCleanedUp)) await Promise.all([files.deleteOutputs(ref), files.deleteKeptSnapshot(ref)]);
    await this.deleteRuns(left.filter((run) => isCleanedUp(run) && run.status?.trigger));
    return {};
  }

  private async deleteRuns(runs: Run[]): Promise<void> {
    for (const run of runs) {
      await this.options.files.deleteReadableFiles(run);
      await this.options.store.delete(RUNS, run.metadata);
    }
  }
}
