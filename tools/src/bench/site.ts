import {
  findCondition,
  isCleanedUp,
  isObserved,
  keyOf,
  RUNNER_POOLS,
  RUNS,
  STACKS,
  type RunnerPool,
  type Stack,
} from '@terrapulse/api';
import type { Store } from '@terrapulse/platform';
import { until, verify } from './figure';
import type { Watches } from './watches';

/** A running Terrapulse, and a shell with the same engine and providers as its runners have. */
export interface Site {
  name: 'local' | 'cluster';
  store: Store;
  watches: Watches;
  /** The command that starts the agent's Node in `shell`. */
  node: string;
  newNamespace(stem: string): Promise<string>;
  shell(script: string): Promise<string>;
  /** The resident bytes of each agent in the namespace. */
  agentMemory(namespace: string): Promise<number[]>;
  /** How many runners the namespace has, in any state. */
  runners(namespace: string): Promise<number>;
}

export type PoolSpec = RunnerPool['spec'] & { minIdle: number };

/** More than any measure gives one runner. */
export const REUSE = 1000;

/** Waits until `stack`, as it was written, is Ready through a Run that it had not had then. */
export function readyAgain(site: Site, { metadata, status }: Stack): Promise<Stack> {
  return site.watches.until(STACKS, metadata, (stack) => {
    const { retry, settled, failure } = stack.status ?? {};
    verify(!retry && !failure?.terminal, `Stack ${keyOf(metadata)} does not fail (${failure?.message ?? ''})`);
    return (
      stack.metadata.generation === metadata.generation &&
      isObserved(stack) &&
      findCondition(stack.status, 'Ready')?.status === 'True' &&
      settled?.run !== status?.settled?.run
    );
  });
}

/** Waits for what follows Ready, such as the start of a spare runner, so that none of it slows the next sample. */
export async function atRest(site: Site, namespace: string, pool?: PoolSpec): Promise<void> {
  const { store } = site;
  await until('Runs to be cleared up', async () => (await store.list(RUNS, { namespace })).every(isCleanedUp), 100);
  await until(`the runners of namespace ${namespace} to be idle`, async () => {
    const idle = (pool && (await store.get(RUNNER_POOLS, { namespace, name: 'default' }))?.status?.idle) ?? 0;
    return idle >= (pool?.minIdle ?? 0) && idle === (await site.runners(namespace));
  });
}

/** Gives `work` a namespace with that pool, already warm, and leaves no Stack and no runner behind. */
export async function inNamespace<T>(
  site: Site,
  { stem, pool }: { stem: string; pool?: PoolSpec },
  work: (namespace: string) => Promise<T>,
): Promise<T> {
  const { store } = site;
  const namespace = await site.newNamespace(stem);
  const metadata = { namespace, name: 'default' };
  if (pool) await store.create(RUNNER_POOLS, { metadata, spec: pool });
  try {
    await atRest(site, namespace, pool);
    return await work(namespace);
  } finally {
    site.watches.close();
    for (const stack of await store.list(STACKS, { namespace })) await store.delete(STACKS, stack.metadata);
    if (pool) await store.delete(RUNNER_POOLS, metadata);
    await until('Runs to be deleted', async () => (await store.list(RUNS, { namespace })).length === 0, 200);
    await atRest(site, namespace);
  }
}

/** The largest value of a field such as `VmRSS` in the text of any number of /proc/PID/status files, in bytes. */
export function largest(field: string, statuses: string): number {
  const found = [...statuses.matchAll(new RegExp(`^${field}:\\s+(\\d+) kB`, 'gm'))];
  verify(found.length > 0, `a process reports its ${field}`);
  return Math.max(...found.map(([, kib]) => Number(kib))) * 1024;
}
