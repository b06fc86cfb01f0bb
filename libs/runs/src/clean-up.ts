import {
  DESTROY_FINALIZER,
  ENDED_LABEL,
  hasBegunApply,
  hasConverged,
  hasFinalizer,
  isPreview,
  RUN_FINALIZER,
  RUNS,
  stackOf,
  STORED_BYTES_ANNOTATION,
  withFinalizer,
  type Run,
  type RunStatus,
  type Stack,
} from '@terrapulse/api';
import type { Cache } from '@terrapulse/controller';
import type { Failure } from '@terrapulse/failures';
import { unlessNamespaceGone, withAnnotations, withLabels, type Store } from '@terrapulse/platform';
import { saveRecoveryAnswers, recordRunEnd, type States } from '@terrapulse/state';
import { HAS_ARCHIVE_ANNOTATION, type RunFiles } from '@terrapulse/storage';

export interface CleanUpOptions {
  store: Store;
  stacks: Cache<Stack>;
  runs: Cache<Run>;
  states: States;
  files: RunFiles;
}

const WARNING_PREFIX = 'The Run has ended, but may still hold its runner or its lock: ';

/**
 * Adds a clean-up error (`obstacle`) to an ended Run's warnings, or removes that warning if there is no error now. The
 * error is only a warning because the Run's outcome is already final.
 */
export function withCleanUpWarning(status: RunStatus, obstacle: Failure | undefined): RunStatus {
  if (!obstacle && !status.warnings) return status;
  const others = status.warnings?.filter((warning) => !warning.startsWith(WARNING_PREFIX)) ?? [];
  const warnings = obstacle ? [...others, WARNING_PREFIX + obstacle.message] : others;
  return { ...status, warnings: warnings.length > 0 ? warnings : undefined };
}

/**
 * Cleans up after an ended Run. It records the end in the Stack's ledger (the Secret that tracks the Stack's applies),
 * releases the state's lock, and deletes the snapshot of the Run's inputs. The Run's finalizer is removed last, so
 * after a crash the whole clean-up is repeated. The caller must release the Run's runners first.
 */
export async function cleanUp(
  run: Run,
  status: RunStatus,
  obstacle: Failure | undefined,
  { store, stacks, runs, states, files }: CleanUpOptions,
): Promise<void> {
  if (!hasFinalizer(run, RUN_FINALIZER)) return;
  // Neither a preview nor a command on the state applies the Stack's inputs.
  const stack = isPreview(run) || status.options?.stateCommand ? undefined : stacks.get(stackOf(run));
  await saveRecoveryAnswers(states, run);
  await recordRunEnd(states, run);
  const applied = !status.destroy && (hasBegunApply(status) || (hasConverged(status) && status.trigger !== 'Drift'));
  // With `deletionPolicy: Destroy`, keep a copy of this snapshot, because a later destroy uses the inputs that were
  // last applied.
  if (applied && stack && hasFinalizer(stack, DESTROY_FINALIZER)) await unlessNamespaceGone(files.snapshots.keep(run));
  await files.snapshots.delete(run.metadata);
  const annotations = {
    [STORED_BYTES_ANNOTATION]: String(await files.readable.storedBytes(run)),
    ...(files.readable.archive.isWritable && { [HAS_ARCHIVE_ANNOTATION]: 'true' }),
  };
  const done = withFinalizer(withAnnotations(run, annotations), RUN_FINALIZER, false);
  // ENDED_LABEL takes the Run out of the cache, so that the Run is not reconciled again. A Run that shows a clean-up
  // warning does not get the label yet, because it needs one more reconcile to remove the warning.
  runs.recordWrite(await store.update(RUNS, obstacle ? done : withLabels(done, { [ENDED_LABEL]: run.metadata.uid })));
}
