import { canonicalJson, keyOf, messageOf } from '@terrapulse/api';
import { pause, type Store } from '@terrapulse/platform';
import { loadStacks, type Destination, type LoadedStack } from './load';
import { storeStack } from './store';

export interface FollowFilesOptions {
  store: Store;
  paths: string[];
  destination: Destination;
  /** As they were first read and stored. */
  loaded: LoadedStack[];
  signal: AbortSignal;
  onProblem: (message: string) => void;
}

const INTERVAL_MS = 1000;

/** Stores a Stack again whenever its manifest is edited. One whose manifest goes away is left as it is. */
export async function followFiles({
  store,
  paths,
  destination,
  loaded,
  signal,
  onProblem,
}: FollowFilesOptions): Promise<void> {
  const files = paths.filter((path) => path !== '-');
  const stored = new Map(loaded.map((stack) => [keyOf(stack.metadata), canonicalJson(stack)]));
  let lastProblem = '';
  for (;;) {
    await pause(INTERVAL_MS, signal);
    if (signal.aborted) return;
    try {
      // A folder whose manifest is missing for a moment, as while an editor saves it, must not become a second Stack.
      for (const stack of (await loadStacks(files, destination)).filter(({ implicit }) => !implicit)) {
        if (stored.get(keyOf(stack.metadata)) !== canonicalJson(stack)) await storeStack(store, stack);
        stored.set(keyOf(stack.metadata), canonicalJson(stack));
      }
      lastProblem = '';
    } catch (error) {
      if (messageOf(error) !== lastProblem) onProblem(messageOf(error));
      lastProblem = messageOf(error);
    }
  }
}
