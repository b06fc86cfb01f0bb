import { isPreview, keyOf, RUNS, type Ref, type Resource, type ResourceType, type Run } from '@terrapulse/api';
import { CONFIG_MAPS, type Store } from '@terrapulse/platform';
import { HAS_ARCHIVE_ANNOTATION, ReadableFiles } from '@terrapulse/storage';
import type { Access, Caller } from '../caller';
import { ProblemError } from '../problem';
import type { Reader } from './reader';

/** The permission to read a namespace's logs, plans, archived Runs and history, all of which hang on ConfigMaps. */
export const filesIn = ({ namespace }: Ref): Access => ({ verb: 'get', type: CONFIG_MAPS, namespace });

export const readableFilesOf = ({ store, bucket }: Caller): ReadableFiles => new ReadableFiles(store, bucket);

export async function find<T extends Resource>(from: Pick<Store, 'get'>, type: ResourceType<T>, ref: Ref): Promise<T> {
  return (await from.get(type, ref)) ?? throwMissing(type, ref);
}

function throwMissing({ kind }: ResourceType, ref: Ref): never {
  throw new ProblemError('missing', `There is no ${kind} ${ref.name} in namespace ${ref.namespace}.`);
}

/** Returns a Run to show. An older Run comes from the archive in the S3 bucket. Throws if there is no such Run. */
export async function findRun(reader: Reader, ref: Ref): Promise<Run> {
  const read = (): Promise<Run | undefined> => readableFilesOf(reader.caller).archive.find(ref);
  return (
    (await reader.get(RUNS, ref)) ??
    (await reader.shared(filesIn(ref), { key: `archived-run ${keyOf(ref)}`, read })) ??
    throwMissing(RUNS, ref)
  );
}

/** Like `findRun`, for an action. An action must not rely on the cache, which may lag. */
export async function findCurrentRun(caller: Caller, ref: Ref): Promise<Run> {
  return (
    (await caller.store.get(RUNS, ref)) ?? (await readableFilesOf(caller).archive.find(ref)) ?? throwMissing(RUNS, ref)
  );
}

/** Returns a Stack's Runs, including archived Runs but no previews. */
export async function runsOf(reader: Reader, stack: Ref): Promise<Run[]> {
  const objects = (await reader.runsOf(stack)).filter((run) => !isPreview(run));
  const hasArchive = objects.some(({ metadata }) => metadata.annotations?.[HAS_ARCHIVE_ANNOTATION]);
  if (!hasArchive || !(await reader.may(filesIn(stack)))) return objects;
  const archived = await reader.shared(filesIn(stack), {
    // A Run enters the archive just before it leaves the store.
    key: `archive ${stack.name} ${objects.map(({ metadata }) => metadata.uid).join()}`,
    // Ignore errors from the archive's bucket, so that a Stack's page works while the bucket is down. The Stack's
    // status already reports the outage.
    read: async () => {
      const gaps: string[] = [];
      const all = await readableFilesOf(reader.caller).archive.withArchived(objects, (why) => gaps.push(why));
      return gaps.length > 0 ? undefined : all.filter((run) => !objects.includes(run));
    },
  });
  return [...objects, ...(archived ?? [])];
}
