import {
  findCondition,
  hasScanned,
  isSuspendedBySet,
  keyOf,
  STACK_SET_LABEL,
  STACK_SETS,
  STACKS,
  type Ref,
  type StackSet,
} from '@terrapulse/api';
import { Cache } from '@terrapulse/controller';
import { messageOf } from '@terrapulse/text';
import type { Connection } from '../connection/connection';
import { withConnectionFlags } from '../connection/suggested-commands';
import { explainSet } from '../format/stack-set';
import { print, sanitize } from '../io/terminal';
import { REMIND_AFTER_MS } from './follow-run';
import { waitUntilSettled } from './follow-stacks';

interface SetReportOptions {
  /** The sets to report on. Unset means every set. */
  only?: Ref[];
  signal: AbortSignal;
  log: (text: string) => void;
}

/**
 * Logs what each StackSet has found, and again whenever that changes, until `signal` aborts. Resolves once every set has
 * been scanned: to 0 if all are Ready, and otherwise to 1.
 */
export async function reportSets(connection: Connection, { only, signal, log }: SetReportOptions): Promise<number> {
  const namespaces = new Set(only?.map(({ namespace }) => namespace));
  const cache = new Cache({
    store: connection.store,
    type: STACK_SETS,
    namespace: namespaces.size === 1 ? [...namespaces][0] : undefined,
    filter: ({ metadata }: StackSet) => only?.some((ref) => keyOf(ref) === keyOf(metadata)) ?? true,
    onError: (error) => log(sanitize(messageOf(error))),
  });
  await cache.start(signal);
  const reported = new Map<string, string>();
  return new Promise((resolve) => {
    const check = (): void => {
      for (const set of cache.all().filter(hasScanned)) {
        const news = explainSet({ ...set, status: { ...set.status, revision: undefined } });
        if (news !== reported.get(set.metadata.uid)) log(withConnectionFlags(news, connection));
        reported.set(set.metadata.uid, news);
      }
      const isReady = ({ status }: StackSet): boolean => findCondition(status, 'Ready')?.status === 'True';
      if (cache.all().every(hasScanned)) resolve(cache.all().every(isReady) ? 0 : 1);
    };
    cache.onChange(check);
    check();
  });
}

/** Waits for sets to be scanned, and then for their Stacks and for `others` to settle. Returns the exit code. */
export async function waitForSets(connection: Connection, sets: Ref[], others: Ref[] = []): Promise<number> {
  const { store } = connection;
  // List the sets once, to fail at once if the user may not. The watch would retry forever.
  await store.list(STACK_SETS, { namespace: sets[0]?.namespace });
  const stopping = new AbortController();
  const reminder = setTimeout(
    () => print('Waiting for the source to be scanned. `terrapulse get stacksets` says more.'),
    REMIND_AFTER_MS,
  );
  const ofSets = await reportSets(connection, { only: sets, signal: stopping.signal, log: print }).finally(() => {
    clearTimeout(reminder);
    stopping.abort();
  });
  const stacks = [...others];
  for (const set of sets) {
    if ((await store.get(STACK_SETS, set))?.spec.dryRun) continue;
    const owned = await store.list(STACKS, { namespace: set.namespace, withLabel: `${STACK_SET_LABEL}=${set.name}` });
    stacks.push(...owned.filter((stack) => !isSuspendedBySet(stack)).map(({ metadata }) => metadata));
  }
  const ofStacks = stacks.length > 0 ? await waitUntilSettled(connection, stacks) : 0;
  return ofSets || ofStacks;
}
