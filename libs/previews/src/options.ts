import type { PullRequest, Ref, Run, Stack } from '@terrapulse/api';
import type { Cache, StatusWriter } from '@terrapulse/controller';
import type { Inputs, Merge } from '@terrapulse/inputs';
import type { Logger, Network, Store, Telemetry } from '@terrapulse/platform';
import type { RunFiles, StorageBudget } from '@terrapulse/storage';

export interface PreviewsOptions {
  store: Store;
  stacks: Cache<Stack>;
  /** The Runs that are under way, grouped by `groupOfRun`. */
  runs: Cache<Run>;
  /** Grouped by namespace. */
  pullRequests: Cache<PullRequest>;
  writeStatus: StatusWriter<PullRequest>;
  inputs: Inputs;
  files: RunFiles;
  budget: StorageBudget;
  network: Network;
  /** The namespaces that the control plane serves. Undefined means all. */
  namespaces: string[] | undefined;
  /** Tells this installation's comments from those of another installation that uses the same account on the forge. */
  installationId: string;
  wakeStack: (stack: Ref) => void;
  /** Has a StackSet make Stacks for the roots that a pull request adds. Resolves to whether any Stack was changed. */
  proposeStacks: (set: Ref, pullRequest: string, merge: Merge) => Promise<boolean>;
  logger: Logger;
  telemetry: Telemetry;
}
