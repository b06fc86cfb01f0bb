import { vi } from 'vitest';

/** Repeats `check` until it returns something truthy without throwing. */
export function until<T>(check: () => T | Promise<T>, timeout = 90_000): Promise<NonNullable<T>> {
  return vi.waitFor(
    async () => {
      const result = await check();
      if (!result) throw new Error(`Still false: ${check.toString()}`);
      return result;
    },
    { timeout, interval: 100 },
  );
}
