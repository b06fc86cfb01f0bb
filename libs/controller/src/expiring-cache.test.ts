import { expect, it, onTestFinished, vi } from 'vitest';
import { ExpiringCache } from './expiring-cache';

it('shares a call until it is too old, counting from its start, and forgets a failure', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const cache = new ExpiringCache<string>(1000);
  const slow = cache.get('a', () => new Promise((resolve) => setTimeout(resolve, 999, 'first')));
  expect(cache.get('a', async () => 'shared')).toBe(slow);
  vi.advanceTimersByTime(999);
  expect(await cache.get('a', async () => 'second')).toBe('first');
  vi.advanceTimersByTime(1);
  expect(await cache.get('a', async () => 'second')).toBe('second');
  await expect(cache.get('b', () => Promise.reject(new Error('down')))).rejects.toThrow('down');
  expect(await cache.get('b', async () => 'up')).toBe('up');
});
