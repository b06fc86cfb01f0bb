import {
  ENDED_LABEL,
  groupOfRun,
  isCleanedUp,
  isMarkedEnded,
  NOTIFIERS,
  OUTPUTS_LABEL,
  PULL_REQUESTS,
  RUNNER_POOLS,
  RUNS,
  STACK_SETS,
  STACKS,
  type Notifier,
  type PullRequest,
  type Resource,
  type Run,
  type RunnerPool,
  type Stack,
  type StackSet,
} from '@terrapulse/api';
import { Cache } from '@terrapulse/controller';
import { SECRETS, type Secret, type Store } from '@terrapulse/platform';

/** The objects that the leader's reconcilers share in memory. */
export interface Caches {
  stacks: Cache<Stack>;
  runs: Cache<Run>;
  pools: Cache<RunnerPool>;
  pullRequests: Cache<PullRequest>;
  sets: Cache<StackSet>;
  notifiers: Cache<Notifier>;
  outputSecrets: Cache<Secret>;
}

/** Returns caches that have not been started. */
export function createCaches(store: Store, onError: (error: unknown) => void): Caches {
  const watching = { store, onError };
  const byNamespace = { ...watching, groupBy: ({ metadata }: Resource): string => metadata.namespace };
  return {
    stacks: new Cache<Stack>({ ...byNamespace, type: STACKS }),
    runs: new Cache({
      ...watching,
      type: RUNS,
      groupBy: groupOfRun,
      // A Run gets ENDED_LABEL once it has ended and been cleaned up. Skip such Runs in the initial list, but not in the
      // watch. A Run that is restored from a backup has the label too, and the watch must see that Run so that it can be
      // cancelled.
      snapshotLabel: `!${ENDED_LABEL}`,
      filter: (run) => !(isMarkedEnded(run) && isCleanedUp(run)),
    }),
    pools: new Cache({ ...watching, type: RUNNER_POOLS }),
    pullRequests: new Cache<PullRequest>({ ...byNamespace, type: PULL_REQUESTS }),
    sets: new Cache<StackSet>({ ...byNamespace, type: STACK_SETS }),
    notifiers: new Cache<Notifier>({ ...byNamespace, type: NOTIFIERS }),
    outputSecrets: new Cache({
      ...watching,
      type: SECRETS,
      withLabel: OUTPUTS_LABEL,
      metadataOnly: true,
      cached: true,
    }),
  };
}
