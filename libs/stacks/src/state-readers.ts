import { isFinal, isLastRun, keyOf, nextOneOff, readsState, type LastRun, type Ref, type Run } from '@terrapulse/api';
import type { Cache } from '@terrapulse/controller';
import type { Failure } from '@terrapulse/failures';
import { admitOneOff } from './decide/start-run';
import type { Observed } from './observe/observe';
import { RunPreparer, type RunPreparerOptions } from './run-preparer';

export interface ReaderDecision {
  /** The value for the Stack's `status.stateReader`. */
  stateReader?: LastRun;
  revisitAt?: number;
}

/**
 * Admits the Runs of `terrapulse state list` and `show`, one at a time for each Stack. They work beside the Stack's
 * current Run, because people look at the state while a plan waits for them, and the look must not replace that plan.
 */
export class StateReaders {
  private readonly runs: Cache<Run>;
  private readonly preparer: RunPreparer;

  constructor(options: RunPreparerOptions & { runs: Cache<Run> }) {
    this.runs = options.runs;
    this.preparer = new RunPreparer(options);
  }

  isWaiting(stack: Ref): boolean {
    return nextOneOff(this.readersOf(stack)) !== undefined;
  }

  /** Returns why the inputs of the waiting Run could not be stored. */
  failureOf(stack: Ref): Failure | undefined {
    return this.isWaiting(stack) ? this.preparer.failureOf(stack) : undefined;
  }

  /** Returns the Run that may read now. A Run is returned only once its snapshot, which this starts, has been stored. */
  admit({ facts, ledger }: Observed): ReaderDecision {
    const { stack, inputs, destroy } = facts;
    const readers = this.readersOf(stack.metadata);
    const { stateReader } = stack.status ?? {};
    if (readers.some((run) => isLastRun(stateReader, run) && !isFinal(run.status?.phase))) return { stateReader };
    const next = nextOneOff(readers);
    if (!next) this.preparer.forget(stack.metadata);
    if (!next || destroy || inputs.state !== 'resolved' || this.preparer.isRunning(stack.metadata)) return {};
    // The preparer reads the Run from `lastRun`, so it gets a status that names the Run there. That status is not stored.
    const { status } = admitOneOff(stack.status ?? {}, next, { ...facts, inputs });
    const action = { type: 'admit-run', name: next.metadata.name, inputs } as const;
    const preparation = { action, stack: { ...stack, status }, ledger };
    if (!this.preparer.isDone(preparation)) return { revisitAt: this.preparer.start(preparation) };
    return { stateReader: status.lastRun && { ...status.lastRun, phase: undefined, basis: undefined } };
  }

  forget(stack: Ref): void {
    this.preparer.forget(stack);
  }

  stop(): Promise<void> {
    return this.preparer.stop();
  }

  private readersOf(stack: Ref): Run[] {
    return this.runs.group(keyOf(stack)).filter((run) => readsState(run.spec));
  }
}
