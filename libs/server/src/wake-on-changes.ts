import {
  awaitsAdmission,
  groupOfPreviews,
  isCleanedUp,
  isFinal,
  isFinalOutcome,
  isPreview,
  keyOf,
  OUTPUTS_LABEL,
  stackOf,
  waveOf,
  type Run,
  type Stack,
  type StackPreview,
} from '@terrapulse/api';
import type { Cache, Change, WorkQueue } from '@terrapulse/controller';
import type { Caches } from './caches';

/**
 * The longest delay before a Run's progress is copied to its Stack's status. A Run's steps come in bursts, and updating
 * the Stack for each step would slow the Run down.
 */
const PROGRESS_DELAY_MS = 150;

/** Subscribes to the caches, and queues a reconcile for every object that a change affects. */
export function wakeOnChanges(
  { stacks, runs, pools, pullRequests, outputSecrets }: Caches,
  queues: Record<'stacks' | 'runs' | 'pools', WorkQueue>,
): void {
  stacks.onChange(({ object, previous, deleted }) => {
    queues.stacks.add(keyOf(object.metadata));
    const changed = deleted || fieldsReadByRuns(object) !== fieldsReadByRuns(previous);
    for (const run of runs.group(keyOf(object.metadata)))
      if (changed || awaitsAdmission(run)) queues.runs.add(keyOf(run.metadata));
  });
  runs.onChange((change) => {
    const { object, previous, deleted } = change;
    // Ignore the deletion of a Run that ended and left the cache earlier, because nothing depends on that Run now.
    if (deleted && !previous && isCleanedUp(object)) return;
    queues.runs.add(keyOf(object.metadata));
    if (isPreview(object)) return;
    for (const { metadata } of laterWavesToWake(change, runs)) queues.runs.add(keyOf(metadata));
    if (isOnlyProgress(change)) queues.stacks.addWithin(keyOf(stackOf(object)), PROGRESS_DELAY_MS);
    else queues.stacks.add(keyOf(stackOf(object)));
  });
  pullRequests.onChange(({ object, previous, deleted }) => {
    const [before, after] = [previous?.status?.stacks ?? [], deleted ? [] : (object.status?.stacks ?? [])];
    // A preview that the PullRequest no longer waits for has to stop.
    const wanted = new Set(after.map(({ state, run }) => state === 'Planning' && run));
    for (const { metadata } of runs.group(groupOfPreviews(object.metadata)))
      if (!wanted.has(metadata.name)) queues.runs.add(keyOf(metadata));
    // After a merge, the PullRequest decides whether a review approves a Stack's plan.
    const basisOf = ({ uid, outcome, shownAt }: StackPreview): string =>
      JSON.stringify([uid, outcome?.revision, isFinalOutcome(outcome), shownAt]);
    const [was, is] = [new Set(before.map(basisOf)), new Set(after.map(basisOf))];
    for (const preview of [...before, ...after].filter(({ outcome }) => outcome))
      if (was.has(basisOf(preview)) !== is.has(basisOf(preview)))
        for (const { metadata } of runs.group(keyOf(preview))) queues.runs.add(keyOf(metadata));
  });
  pools.onChange(({ object }) => queues.pools.add(keyOf(object.metadata)));
  outputSecrets.onChange(({ object: { metadata } }) => {
    const name =
      metadata.ownerReferences?.find(({ kind }) => kind === 'Stack')?.name ?? metadata.labels?.[OUTPUTS_LABEL];
    if (name) queues.stacks.add(keyOf({ namespace: metadata.namespace, name }));
  });
}

/**
 * Returns the Runs of later waves whose wait a change of a Run may end. While a wave goes well, the next wave is woken
 * only at its end, because each of those Runs has to read the wave's ended Runs from the store.
 */
function laterWavesToWake({ object, previous, deleted }: Change<Run>, runs: Cache<Run>): Run[] {
  const rollouts = [object, previous].flatMap((run) => run?.spec.approval?.wave?.rollout ?? []);
  const { metadata, status } = object;
  if (rollouts.length === 0 || (status?.phase === 'Applying' && !deleted && isSameGeneration(object, previous)))
    return [];
  return runs.all().filter((run) => {
    const { rollout = '', after = [] } = run.spec.approval?.wave ?? {};
    if (!rollouts.includes(rollout) || waveOf(run, run.status?.plan)?.state !== 'Waiting') return false;
    const awaited = after.map(({ namespace, run: name }) => ({ namespace, name }));
    const mayStop = status?.phase !== 'Succeeded' && awaited.some((ref) => keyOf(ref) === keyOf(metadata));
    return mayStop || awaited.every((ref) => isFinal(runs.get(ref)?.status?.phase ?? 'Succeeded'));
  });
}

function isSameGeneration({ metadata }: Run, previous: Run | undefined): boolean {
  return previous?.metadata.generation === metadata.generation;
}

/** Returns the fields of a Stack that its active Run depends on, as one string that can be compared. */
function fieldsReadByRuns(stack: Stack | undefined): string {
  const { generation, confirmedPlan } = stack?.status?.lastRun ?? {};
  return JSON.stringify([stack?.metadata.generation, generation, confirmedPlan]);
}

/** True if a change of a Run only reports progress. The Run's Stack shows progress, but need not act on it. */
function isOnlyProgress({ object, previous, deleted }: Change<Run>): boolean {
  const { status } = object;
  const isRunning = status && ['Starting', 'Planning', 'Applying'].includes(status.phase) && !status.failure;
  return isRunning === true && !deleted && isSameGeneration(object, previous);
}
