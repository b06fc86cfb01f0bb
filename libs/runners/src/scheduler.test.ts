import { expect, it, vi } from 'vitest';
import { Scheduler } from './scheduler';

it('gives turns in order, and counts the runners that it found at its start', () => {
  const onTurn = vi.fn();
  const scheduler = new Scheduler({ maxRunners: 2, onTurn, telemetry: vi.fn() });
  scheduler.adopt('old');
  expect(['a', 'b', 'c', 'd', 'a'].map((run) => scheduler.request(run))).toEqual([true, false, false, false, true]);
  scheduler.release('b');
  scheduler.release('old');
  expect([onTurn.mock.calls, scheduler.request('c'), scheduler.request('d'), scheduler.depth]).toEqual([
    [['c']],
    true,
    false,
    1,
  ]);
});
