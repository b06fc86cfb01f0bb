import { setTimeout as delay } from 'node:timers/promises';

/** Waits, and returns early rather than throwing when `signal` aborts. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(ms, undefined, { signal }).catch(() => undefined);
}

/** From 100 ms up to 2 s. A control plane that is back should not wait long for its agents. */
export function retryDelayMs(failures: number): number {
  return Math.min(2000, 100 * 2 ** failures) * (0.8 + Math.random() / 5);
}
