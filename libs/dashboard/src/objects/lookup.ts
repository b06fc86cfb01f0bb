import { isPreview, RUNS, type Ref, type Resource, type ResourceType, type Run } from '@terrapulse/api';
import { listRuns, ReadableFiles } from '@terrapulse/storage';
import type { Caller } from '../caller';
import { ProblemError } from '../problem';

export async function find<T extends Resource>({ store }: Caller, type: ResourceType<T>, ref: Ref): Promise<T> {
  const found = await store.get(type, ref);
  if (found) return found;
  throw new ProblemError('missing', `There is no ${type.kind} ${ref.name} in namespace ${ref.namespace}.`);
}

export const readableFilesOf = ({ store, bucket }: Caller): ReadableFiles => new ReadableFiles(store, bucket);

/**
 * Returns a Run from the store or, for an older Run, from the archive in the S3 bucket. Throws if there is no such Run.
 */
export async function findRun(caller: Caller, ref: Ref): Promise<Run> {
  return (
    (await caller.store.get(RUNS, ref)) ?? (await readableFilesOf(caller).archive.find(ref)) ?? find(caller, RUNS, ref)
  );
}

/** Returns a Stack's Runs, including archived Runs but no previews. */
export async function runsOf(caller: Caller, stack: Ref): Promise<Run[]> {
  const objects = await listRuns(caller.store, stack);
  // Ignore errors from the archive's bucket, so that a Stack's page works while the bucket is down. The Stack's status
  // already reports the outage.
  return readableFilesOf(caller).archive.withArchived(
    objects.filter((run) => !isPreview(run)),
    () => undefined,
  );
}
