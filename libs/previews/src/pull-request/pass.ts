import type { PullRequest, PullRequestStatus } from '@terrapulse/api';
import type { Connection } from '../repository/connection';
import type { OutputGraph } from './output-graph';

/** What one reconcile of a pull request works with. */
export interface Pass {
  object: PullRequest;
  connection: Connection;
  graph: OutputGraph;
  /** Stores a status before the reconcile ends. */
  write: (status: PullRequestStatus) => Promise<void>;
  /** Returns undefined if the forge fails. The failure is shown in the status, and the next poll tries again. */
  fromForge: <T>(read: () => Promise<T>) => Promise<T | undefined>;
}

/** The status to store at the end of a reconcile, and when to reconcile again. */
export interface Step {
  status: PullRequestStatus;
  revisitAt?: number;
}
