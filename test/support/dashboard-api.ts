import { RUNS, type Ref } from '@terrapulse/api';
import type { Store } from '@terrapulse/platform';

/**
 * Returns a Caller whose roles a test can change. `grants` has entries such as `team` (everything in that namespace),
 * `team:stacks`, `team:stacks:app` and `*`. The Caller's store checks nothing, so whatever is kept from the person is
 * kept by the dashboard.
 */
export function person(name: string, store: Store, ...given: string[]) {
  const grants = new Set(given);
  const session = new AbortController();
  const may = async ({ type, namespace = '*', name }: any) =>
    [namespace, `${namespace}:${type.plural}`, `${namespace}:${type.plural}:${name}`].some((one) => grants.has(one));
  const caller: any = { whoAmI: async () => name, store: { ...methodsOf(store) }, may, signal: session.signal };
  return { caller, grants, session };
}

/** Returns a store that records each read in `requests`, such as `get configmaps NAME`. */
export function recorded(store: Store, requests: string[]): Store {
  const record =
    (verb: 'get' | 'list' | 'watch') =>
    (type = RUNS, where?: Partial<Ref>) => {
      requests.push(`${verb} ${type.plural} ${where?.name ?? ''}`.trim());
      return (store[verb] as any)(type, where);
    };
  return { ...methodsOf(store), get: record('get'), list: record('list'), watch: record('watch') };
}

const methodsOf = (store: any): any =>
  Object.fromEntries(
    ['get', 'list', 'scan', 'watch', 'create', 'update', 'updateStatus', 'delete'].map((verb) => [
      verb,
      store[verb].bind(store),
    ]),
  );
