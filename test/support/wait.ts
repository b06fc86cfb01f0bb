import { setTimeout as delay } from 'node:timers/promises';
import { vi } from 'vitest';

/**
 * Repeats `check` until it returns something truthy without throwing. It rests ten times as long as a check took, up to
 * a second, so that waiting takes little from what it waits for, and less on a busy machine.
 */
export function until<T>(check: () => T | Promise<T>, timeout = 90_000): Promise<NonNullable<T>> {
  let restMs = 0;
  return vi.waitFor(
    async () => {
      if (restMs > 0) await delay(restMs);
      const since = performance.now();
      try {
        const result = await check();
        if (!result) throw new Error(`Still false: ${check.toString()}`);
        return result;
      } finally {
        restMs = Math.min(1000, 10 * (performance.now() - since));
      }
    },
    { timeout, interval: 100 },
  );
}
