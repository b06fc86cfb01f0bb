import type { Progress, ResourceState as State } from '@terrapulse/engine';
import { ResourceState, type ResourceProgress } from '@terrapulse/protocol';

const WIRE_STATES: Record<State, ResourceState> = {
  pending: ResourceState.PENDING,
  running: ResourceState.RUNNING,
  applied: ResourceState.APPLIED,
  failed: ResourceState.FAILED,
  tainted: ResourceState.TAINTED,
};
const SAMPLE = 30;

/** Whole counts, and a sample of each state. While planning, only what is being refreshed or read is of interest. */
export function resourceProgress(
  progress: Progress,
  applying: boolean,
  mask: (address: string) => string,
): ResourceProgress {
  const running = progress.resources('running').slice(0, SAMPLE);
  const applied = applying ? progress.resources('applied') : [];
  const failed = applying ? progress.resources('failed', 'tainted') : [];
  const pending = applying ? progress.resources('pending') : [];
  const items = [...applied.slice(-2 * SAMPLE), ...failed.slice(0, SAMPLE), ...running, ...pending.slice(0, SAMPLE)];
  return {
    total: applying ? progress.resources().length : running.length,
    applied: applied.length,
    failed: failed.length,
    items: items.map((item) => ({ ...item, address: mask(item.address), state: WIRE_STATES[item.state] })),
  };
}
