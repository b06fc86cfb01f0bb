import {
  keyOf,
  latestRecovery,
  objectName,
  RUNS,
  STACKS,
  suggest,
  type Resource,
  type ResourceType,
  type Run,
  type Stack,
} from '@terrapulse/api';
import { listRuns, ReadableFiles } from '@terrapulse/storage';
import { sanitize } from '../io/terminal';
import type { Connection } from '../connection/connection';
import { unlessForbidden } from './forbidden';

export function requireValidStackName(name: string): void {
  const problem = objectName.safeParse(name).error?.issues[0];
  if (problem) throw new Error(`"${name}" cannot be the name of a Stack: it ${problem.message}.`);
}

export const readableFilesOf = ({ store, bucket }: Pick<Connection, 'store' | 'bucket'>): ReadableFiles =>
  new ReadableFiles(store, bucket);

/**
 * Returns `runs` plus the older Runs that the control plane has archived to its S3 bucket. If the archive cannot be
 * read, prints a warning and leaves those Runs out.
 */
export function withArchived(connection: Connection, runs: Run[]): Promise<Run[]> {
  return readableFilesOf(connection).archive.withArchived(runs, (why) =>
    console.error(sanitize(`Older Runs are left out. ${why}`)),
  );
}

/**
 * Returns the named object. If a Run is not in the store, the archive of older Runs is searched too. If nothing is
 * found, throws an error that suggests a similar name.
 */
export async function findObject<T extends Resource>(
  connection: Connection,
  type: ResourceType<T>,
  name: string,
): Promise<T> {
  const ref = { namespace: connection.namespace, name };
  const found =
    (await connection.store.get(type, ref)) ??
    (type.kind === RUNS.kind ? ((await findArchived(connection, name)) as T | undefined) : undefined);
  if (found) return found;
  const others = await connection.store.list(type, { namespace: connection.namespace }).catch(() => []);
  const meant = suggest(
    name,
    others.map(({ metadata }) => metadata.name),
  );
  const advice = meant === undefined ? `\`terrapulse get ${type.plural} -A\` lists them.` : `Did you mean "${meant}"?`;
  throw new Error(
    `There is no ${type.kind} "${name}" in namespace ${connection.namespace} (${connection.description}). ${advice}`,
  );
}

/** Returns the Stack with this name, or else the Run with this name. Throws if there is neither. */
export async function findStackOrRun(connection: Connection, name: string): Promise<Stack | Run> {
  const { store, namespace } = connection;
  const found = (await store.get(STACKS, { namespace, name })) ?? (await store.get(RUNS, { namespace, name }));
  return found ?? (await findArchived(connection, name)) ?? findObject(connection, STACKS, name);
}

/** Like `findStackOrRun`, but if there is no such Stack or Run, returns the first of `others` that has this name. */
export function findStackRunOr<T extends Resource>(
  connection: Connection,
  name: string,
  others: ResourceType<T>[],
): Promise<Stack | Run | T> {
  return findStackOrRun(connection, name).catch(async (error: unknown) => {
    for (const type of others) {
      const found = await unlessForbidden(connection.store.get(type, { namespace: connection.namespace, name }));
      if (found) return found;
    }
    throw error;
  });
}

/**
 * Returns the archived Run with this name. Returns undefined if there is none, or if the user may not read the
 * ConfigMaps that index the archive.
 */
function findArchived(connection: Connection, name: string): Promise<Run | undefined> {
  return unlessForbidden(readableFilesOf(connection).archive.find({ namespace: connection.namespace, name }));
}

/** Returns the newest Run of the Stack called `name`, or else the Run called `name`. */
export async function findRun(connection: Connection, name: string): Promise<Run> {
  const object = await findStackOrRun(connection, name);
  if (object.kind === 'Run') return object;
  const run = await lastRunOf(connection, object);
  if (!run) throw new Error(noRunYet(object));
  return run;
}

export async function lastRunOf({ store }: Connection, { metadata, status }: Stack): Promise<Run | undefined> {
  return status?.lastRun && store.get(RUNS, { namespace: metadata.namespace, name: status.lastRun.name });
}

/**
 * Returns the newest Run that tried to recover from the Stack's last killed apply. Returns undefined unless the Stack
 * still reports `ApplyOutcomeUnknown`, the failure that a killed apply causes.
 */
export async function latestRecoveryOf(connection: Connection, stack: Stack): Promise<Run | undefined> {
  if (stack.status?.failure?.reason !== 'ApplyOutcomeUnknown') return undefined;
  return latestRecovery(await withArchived(connection, await listRuns(connection.store, stack.metadata)));
}

function noRunYet({ metadata, status }: Stack): string {
  const why = status?.failure ? `${status.failure.reason}: ${status.failure.message}` : 'Is the control plane running?';
  return `Stack ${keyOf(metadata)} has no Run yet. ${why}`;
}
