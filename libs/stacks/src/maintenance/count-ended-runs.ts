import {
  ENDED_LABEL,
  isMarkedEnded,
  keyOf,
  PULL_REQUEST_LABEL,
  refOf,
  RUNS,
  STACK_LABEL,
  stackOf,
  type Ref,
  type Run,
} from '@terrapulse/api';
import { pause } from '@terrapulse/controller';
import type { MaintenanceOptions } from './options';
import { fileBytesOf, RUN_HISTORY, storedBytesOf } from './run-history';

/**
 * The scan pauses after each page, so that it does not slow other work. The pause is the time that the page took,
 * multiplied by this factor.
 */
const REST_FACTOR = 2;
/**
 * How many ended Runs a Stack normally has: the newest RUN_HISTORY Runs, and a few older Runs that are kept because
 * something still refers to them.
 */
const USUAL_RUNS = RUN_HISTORY + 3;

interface Count {
  runs: number;
  fileBytes: number;
  storedBytes: number;
  hasCopy: boolean;
}

/**
 * Scans the metadata of every ended Run once, a page at a time, and records the Runs' size in the storage budget.
 *
 * `prune` deletes a Stack's surplus Runs. It is called for each Stack whose Runs are too many or too large, or that has
 * a Run restored from a backup. A Stack that has Runs but no longer exists is queued for a reconcile, which deletes
 * those Runs.
 */
export async function countEndedRuns(
  options: MaintenanceOptions,
  prune: (stack: Ref) => void,
  signal: AbortSignal,
): Promise<void> {
  const { store, stacks, budget, historyBytes, wakeStack } = options;
  const counts = new Map<string, Count>();
  // The scan reads only metadata, where a label names each Run's Stack. A long name is shortened in that label, so the
  // full name has to be read from a Run's spec. This map remembers the result, so that the spec of only one Run is read
  // for each such Stack.
  const stackByLabel = new Map<string, Ref>();
  const stackOfRun = async ({ metadata }: Run): Promise<Ref | undefined> => {
    const labelled = { namespace: metadata.namespace, name: metadata.labels?.[STACK_LABEL] ?? '' };
    const known = stacks.get(labelled) ? labelled : stackByLabel.get(keyOf(labelled));
    const whole = known ? undefined : await store.get(RUNS, metadata);
    if (whole) stackByLabel.set(keyOf(labelled), stackOf(whole));
    return known ?? (whole && stackOf(whole));
  };
  let since = performance.now();
  for await (const page of store.scan(RUNS, { withLabel: ENDED_LABEL, metadataOnly: true })) {
    for (const run of page) {
      const stack = run.metadata.labels?.[PULL_REQUEST_LABEL] === undefined && (await stackOfRun(run));
      if (!stack) continue;
      const count = counts.get(keyOf(stack)) ?? { runs: 0, fileBytes: 0, storedBytes: 0, hasCopy: false };
      count.runs++;
      count.fileBytes += fileBytesOf(run);
      count.storedBytes += storedBytesOf(run);
      count.hasCopy ||= !isMarkedEnded(run);
      counts.set(keyOf(stack), count);
    }
    await pause((performance.now() - since) * REST_FACTOR, signal);
    if (signal.aborted) return;
    since = performance.now();
  }
  for (const [key, { runs, fileBytes, storedBytes, hasCopy }] of counts) {
    const stack = refOf(key);
    if (budget.bytesRecorded('runs', stack) === undefined) budget.record('runs', stack, storedBytes);
    if (!stacks.get(stack)) wakeStack(stack);
    if (hasCopy || runs > USUAL_RUNS || fileBytes > historyBytes) prune(stack);
  }
}
