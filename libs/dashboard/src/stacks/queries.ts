import {
  accountOf,
  DEFAULT_SCHEDULING,
  describeRecovery,
  isFinal,
  isLastRun,
  latestRecovery,
  maskedJsonOf,
  RUNS,
  STACKS,
  type Ref,
  type Run,
  type Stack,
} from '@terrapulse/api';
import { isStoreError } from '@terrapulse/platform';
import { RunFiles, outputsForDisplay } from '@terrapulse/storage';
import { find, runsOf } from '../objects/lookup';
import { describeSource, runRow, stackRow } from '../objects/rows';
import type { Reader } from '../objects/reader';
import { objectionsTo } from '../policies/queries';
import { previewsOfStack } from '../pull-requests/queries';
import { isRecoverable } from '../runs/recovery';
import { ProblemError } from '../problem';
import type { OutputRow, StackView } from '../views';
import { outputText } from './output-text';

export async function stackView(reader: Reader, ref: Ref): Promise<StackView> {
  const [stack, unsorted, previews, mayRun] = await Promise.all([
    find(reader, STACKS, ref),
    runsOf(reader, ref),
    previewsOfStack(reader, ref),
    reader.may({ verb: 'create', type: RUNS, namespace: ref.namespace }),
  ]);
  const { metadata, spec, status } = stack;
  const { settled, lastRun, engine } = status ?? {};
  const { action, interval } = { ...DEFAULT_SCHEDULING.drift, ...spec.drift };
  const account = accountOf(stack);
  const { failure } = account;
  const runs = unsorted.toSorted((a, b) => startOf(b).localeCompare(startOf(a)));
  // Find the Run that caused the Stack's failure. The Stack copies the Run's failure message, but adds a prefix while
  // it is being deleted, so compare with `includes`.
  const failedRun = runs.find((run) => run.status?.failure && failure?.message.includes(run.status.failure.message));
  const isRecoveryWaiting = runs.some((run) => run.spec.recover && run.metadata.name === account.plan?.run);
  return {
    row: stackRow(stack, account),
    account,
    failedRun: failedRun?.metadata.name,
    lastRun: lastRun?.name,
    objections: objectionsTo(runs.find((run) => isLastRun(lastRun, run))),
    isBlocked: status?.blocked === true,
    isRecoverable: isRecoverable(stack),
    recovery: isRecoverable(stack) || isRecoveryWaiting ? recoverySummary(runs) : undefined,
    createdAt: metadata.creationTimestamp,
    source: describeSource(stack),
    path: spec.path,
    revision: settled?.revision ?? lastRun?.revision,
    appliedRevision: status?.lastAppliedRevision,
    engine: engine && `${engine.name} ${engine.version}`,
    approval: spec.approval?.mode ?? DEFAULT_SCHEDULING.approval.mode,
    driftPolicy: { action, interval },
    outputsStamp: outputsStampOf(stack),
    runs: runs.map(runRow),
    previews: spec.previews || previews.length > 0 ? { rows: previews, failure: status?.previews?.failure } : undefined,
    mayRun,
  };
}

/** Returns a Stack's outputs. A sensitive output has no value, and secret inputs are masked in the other outputs. */
export async function outputsView(reader: Reader, ref: Ref): Promise<OutputRow[]> {
  const stack = await find(reader, STACKS, ref);
  const { store } = reader.caller;
  // The masks depend on which other Stacks' outputs the person may read, so people do not share this read.
  const outputs = await reader
    .personal({
      key: `outputs ${outputsStampOf(stack)}`,
      keepMs: 1000,
      read: async () =>
        (await new RunFiles(store).hasOutputsOfEarlierStack(stack)) ? [] : outputsForDisplay(store, ref),
    })
    .catch((error: unknown): never => {
      if (!isStoreError(error, 'Forbidden')) throw error;
      throw new ProblemError(
        'forbidden',
        `Outputs may be secret, so you need \`get\` on Secrets in namespace ${ref.namespace}.`,
      );
    });
  return outputs.map((output) => {
    const json = maskedJsonOf(output);
    return { name: output.name, text: json && outputText(json) };
  });
}

/**
 * Returns a string that changes whenever the outputs may have changed. It includes the uid, because a Stack that is
 * deleted and created again reuses the names of its Runs.
 */
function outputsStampOf({ metadata, status }: Stack): string {
  return JSON.stringify([metadata.uid, status?.lastRun?.name, isFinal(status?.lastRun?.phase), status?.dependencies]);
}

function recoverySummary(runs: Run[]): StackView['recovery'] {
  const run = latestRecovery(runs);
  return run?.status?.recovery && { run: run.metadata.name, summary: describeRecovery(run.status.recovery) };
}

function startOf({ metadata, status }: Run): string {
  return status?.startedAt ?? metadata.creationTimestamp;
}
