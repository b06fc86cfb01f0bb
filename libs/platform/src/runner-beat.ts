import { keyOf, sha256, type Ref } from '@terrapulse/api';

/** A runner's last heartbeat. Only the leader knows it, because heartbeats are never stored. */
export interface RunnerBeat {
  runner: Ref;
  connected: boolean;
  silentMs: number;
  /** After this long a silence, a heartbeat has been missed. A control plane of the last release leaves it out. */
  lateAfterMs?: number;
  /** It got its job from an earlier control plane, and has not connected to this one, whose start `silentMs` counts from. */
  unheard?: boolean;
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
