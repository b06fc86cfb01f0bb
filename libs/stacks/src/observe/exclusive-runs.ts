import { isFinal, keyOf, readsState, RUNS, type Run, type Stack } from '@terrapulse/api';
import type { Cache } from '@terrapulse/controller';
import type { Store } from '@terrapulse/platform';

export interface ExclusiveRuns {
  /**
   * The Stack's Runs that are active, or that have ended but may still have a runner or the state's lock. The list also
   * has the Run that `status.lastRun` names, until the Stack's status has recorded that Run's end.
   */
  runs: Run[];
  /**
   * A Stack writes its next Run's name to `status.lastRun` before it creates that Run. If a Run of another Stack turns
   * out to have that name already, this field is set to the name, so that the Stack chooses another.
   */
  takenName?: string;
}

/**
 * Reads the Runs that a Stack has to consider before it starts another Run. They are called exclusive because a Stack
 * executes only one of them at a time.
 *
 * No other function selects these Runs. So a Run that is left out here is ignored when the Stack decides whether to
 * start, stop or wait for a Run, and whether its own deletion may finish.
 */
export async function readExclusiveRuns(
  { metadata, status }: Stack,
  { store, runs }: { store: Store; runs: Cache<Run> },
): Promise<ExclusiveRuns> {
  const cached = runs.group(keyOf(metadata)).filter((run) => !readsState(run.spec));
  const last = status?.lastRun;
  if (!last || isFinal(last.phase) || cached.some((run) => run.metadata.name === last.name)) return { runs: cached };
  // The cache holds only Runs that are under way, and it lacks the last Run. Either that Run has ended or the cache is
  // behind, so read the Run from the store.
  const fresh = await store.get(RUNS, { namespace: metadata.namespace, name: last.name });
  return fresh?.spec.stack === metadata.name
    ? { runs: [...cached, fresh] }
    : { runs: cached, takenName: fresh && last.name };
}
