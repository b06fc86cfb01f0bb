// The types of the API's response for the Runners page.
import type { Ref, RunnerPoolStatus } from '@terrapulse/api';
import type { Heartbeat } from './common';
import type { RunRow } from './runs';

export interface RunnerRow extends Ref {
  run?: RunRow;
  /** True if the runner's Run reports a failure, such as a lost heartbeat. */
  hasFailure?: boolean;
  heartbeat?: Heartbeat;
}

export interface PoolRow extends Ref, Pick<RunnerPoolStatus, 'idle' | 'busy' | 'starting' | 'queued' | 'failure'> {
  minIdle: number;
  maxRunners: number;
}

export interface RunnersView {
  pools: PoolRow[];
  runners: RunnerRow[];
  hasHeartbeats: boolean;
  /** The oldest Runs that are waiting for a runner. `queued` is the total number of waiting Runs. */
  queue: RunRow[];
  queued: number;
}
