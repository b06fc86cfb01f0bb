import { keyOf, sha256, type Ref } from '@terrapulse/api';

/** A runner's last heartbeat. Only the leader knows it, because heartbeats are never stored. */
export interface RunnerBeat {
  runner: Ref;
  connected: boolean;
  silentMs: number;
  /** Empty while it has no job. */
  stage: string;
  memoryBytes?: number;
}

/** As `/heartbeats` gives them, by `beatId`. */
export type PublishedBeats = Record<string, Omit<RunnerBeat, 'runner'> | undefined>;

/** Anyone who can reach `/metrics` can read those, so only someone who knows a runner's name can tell which is its. */
export function beatId(runner: Ref): string {
  return sha256(keyOf(runner)).slice(0, 16);
}
