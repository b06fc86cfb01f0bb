import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { ChangeFeed } from '../changes/change-feed';
import { SharedReads } from './shared-reads';

const [ANN, BOB] = [{}, {}];

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

it("never gives one person the error of another's read", async () => {
  const reads = new SharedReads(new ChangeFeed());
  const results = await Promise.allSettled([
    reads.get(ANN, { key: 'plan', read: () => Promise.reject(new Error('ann is forbidden')) }),
    reads.get(BOB, { key: 'plan', read: async () => 'text' }),
  ]);
  expect(results).toMatchObject([{ reason: { message: 'ann is forbidden' } }, { value: 'text' }]);
});

it('announces a followed read only when it differs, and stops reading once no page asks', async () => {
  const [feed, announce, read] = [new ChangeFeed(), vi.fn(), vi.fn(async () => 1)];
  feed.subscribe(announce, new AbortController().signal);
  const reads = new SharedReads(feed);
  const get = (who: object) =>
    reads.get(who, { key: 'log', read, follow: { everyMs: 1000, change: { topics: ['a'] } } });
  const counts = () => ({ reads: read.mock.calls.length, announced: announce.mock.calls.length });
  await Promise.all([get(ANN), get(BOB)]);
  await vi.advanceTimersByTimeAsync(3000);
  expect(counts()).toEqual({ reads: 4, announced: 0 });
  read.mockResolvedValue(2);
  await vi.advanceTimersByTimeAsync(1000);
  expect({ value: await get(BOB), ...counts() }).toEqual({ value: 2, reads: 5, announced: 1 });
  // The last announcement asks any page that is still open to renew its interest.
  await vi.advanceTimersByTimeAsync(600_000);
  expect(counts()).toEqual({ reads: 15, announced: 2 });
});

it('drops the result that was asked for longest ago when memory is short', async () => {
  const reads = new SharedReads(new ChangeFeed());
  const made: string[] = [];
  const large = 'x'.repeat(30 * 2 ** 20);
  for (const key of ['a', 'b', 'a', 'c', 'a', 'b'])
    await reads.get(ANN, { key, read: async () => (made.push(key), large) });
  expect(made).toEqual(['a', 'b', 'c', 'b']);
});
