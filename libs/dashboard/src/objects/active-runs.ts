import { ENDED_LABEL, isMarkedEnded, keyOf, RUNS, stackOf, type Ref, type Run } from '@terrapulse/api';
import type { CacheOptions } from '@terrapulse/controller';
import type { Store, WatchEvent } from '@terrapulse/platform';

export interface EndedRunListener {
  /** A Run has ended, or has been changed or deleted since. `stack` is unset if the store does not tell. */
  onChange: (run: Ref, stack: Ref | undefined) => void;
  /** Such changes may have been missed. */
  onGap: () => void;
}

/**
 * Returns the options for a cache of only the Runs that are under way. There are about ten ended Runs for each Stack,
 * which is too many to keep in memory. A cache reports nothing about what it does not hold, so `listener` is told.
 */
export function activeRuns(
  store: Pick<Store, 'watch'>,
  listener: EndedRunListener,
): Pick<CacheOptions<Run>, 'store' | 'type' | 'snapshotLabel' | 'filter' | 'groupBy'> {
  const tell = (event: WatchEvent<Run>): void => {
    if (event.type === 'snapshot') listener.onGap();
    else if (event.type === 'deleted') listener.onChange(event.ref, event.last && stackOf(event.last));
    else if (isMarkedEnded(event.object)) listener.onChange(event.object.metadata, stackOf(event.object));
  };
  const watch: Store['watch'] = (type, options) =>
    store.watch(type, {
      ...options,
      onEvent: (event) => {
        tell(event as unknown as WatchEvent<Run>);
        options.onEvent(event);
      },
    });
  return {
    store: { watch },
    type: RUNS,
    snapshotLabel: `!${ENDED_LABEL}`,
    filter: (run) => !isMarkedEnded(run),
    groupBy: (run) => keyOf(stackOf(run)),
  };
}
