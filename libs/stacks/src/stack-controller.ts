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
  runNumber,
  RUNS,
  STACK_LABEL,
  STACKS,
  SUPERSEDED_ANNOTATION,
  type Failure,
  type Ref,
  type Run,
  type Stack,
  type StackSpec,
} from '@terrapulse/api';
import type { Inputs, Resolution } from '@terrapulse/inputs';
import type { Cache, Reconcile, RunFiles, StatusWriter, Store } from '@terrapulse/platform';
import { decide, type StackAction } from './decide';
import { syncOutputsSecret } from './outputs-secret';

export interface StackControllerOptions {
  store: Store;
  stacks: Cache<Stack>;
  /** Grouped by the key of their Stack. */
  runs: Cache<Run>;
  inputs: Inputs;
  files: RunFiles;
  writeStatus: StatusWriter<Stack>;
  retries: boolean;
}

/** How many ended Runs a Stack keeps, with their logs and readable plans. */
export const RUN_HISTORY = 10;
const OUTPUTS_RETRY_MS = 10_000;

/** The shell around `decide`: it observes, stores the status, and only then acts. */
export class StackController {
  private readonly options: StackControllerOptions;

  constructor(options: StackControllerOptions) {
    this.options = options;
  }

  readonly reconcile: Reconcile = async (key, obstacle) => {
    const { stacks, writeStatus, retries } = this.options;
    const cached = stacks.get(refOf(key));
    if (!cached) return this.forget(refOf(key));
    if (cached.metadata.deletionTimestamp) return {};
    const runs = await this.runsOf(cached);
    const { spec, inputs } = this.resolve(cached);
    const facts = { stack: cached, inputs, runs, retries, obstacle, now: Date.now(), random: Math.random() };
    let decision = decide(facts);
    // Ready promises that the outputs Secret is right, so that write comes before the status that says so.
    if (spec && inputs.state === 'resolved' && decision.status.lastRun?.phase === 'Succeeded') {
      const name = spec.outputs?.secret?.name;
      const problem = await this.writeOutputs(cached, name);
      decision = problem
        ? { ...decide({ ...facts, obstacle: problem }), revisitAt: facts.now + OUTPUTS_RETRY_MS }
        : { ...decision, status: { ...decision.status, outputsSecret: name } };
    }
    const stack = await writeStatus(cached, decision.status);
    if (decision.action) await this.perform(decision.action, stack);
    const ended = runs.filter(isCleanedUp).sort((a, b) => runNumber(b.metadata.name) - runNumber(a.metadata.name));
    await this.deleteRuns(ended.slice(RUN_HISTORY).filter((run) => run.metadata.name !== stack.status?.lastRun?.name));
    return { revisitAt: decision.revisitAt };
  };

  private async runsOf({ metadata, status }: Stack): Promise<Run[]> {
    const { store, runs } = this.options;
    const cached = runs.group(keyOf(metadata));
    const last = status?.lastRun;
    if (!last || isFinal(last.phase) || cached.some((run) => run.metadata.name === last.name)) return cached;
    // The cache may only be behind.
    const fresh = await store.get(RUNS, { namespace: metadata.namespace, name: last.name });
    return fresh ? [...cached, fresh] : cached;
  }

  private resolve({ metadata, spec }: Stack): { spec?: StackSpec; inputs: Resolution } {
    const parsed = parseStackSpec(spec);
    if (parsed.valid) {
      const request = metadata.annotations?.[REQUESTED_AT_ANNOTATION];
      return { spec: parsed.value, inputs: this.options.inputs.resolve(metadata, parsed.value, request) };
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

  private async perform(action: StackAction, stack: Stack): Promise<void> {
    const { store, runs, files } = this.options;
    if (action.type === 'supersede') {
      // The Run's step into its apply writes the same object, so only one of the two can win.
      const { metadata } = action.run;
      const annotations = { ...metadata.annotations, [SUPERSEDED_ANNOTATION]: 'true' };
      runs.absorb(await store.update(RUNS, { ...action.run, metadata: { ...metadata, annotations } }));
      return;
    }
    const run = { namespace: stack.metadata.namespace, name: action.name };
    try {
      const snapshot = await action.inputs.snapshot();
      await files.putSnapshot(run, { ...snapshot, engine: snapshot.engine ?? stack.status?.engine?.name });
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
    const { store, runs, inputs, files } = this.options;
    inputs.forget(ref);
    if (await store.get(STACKS, ref)) return {};
    const left = runs.group(keyOf(ref));
    if (left.every(isCleanedUp)) await files.deleteOutputs(ref);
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
