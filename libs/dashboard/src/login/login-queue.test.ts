import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { LoginQueue, MIN_TURN_MS, PLACES } from './login-queue';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Queues 100 logins that the provider refuses at once. */
function flood(from: (at: number) => object) {
  const [queue, redeem] = [new LoginQueue(), vi.fn(() => Promise.reject(new Error('invalid_grant')))];
  const attempts = Array.from({ length: 100 }, (_, at): any => ({ state: `s${at}`, peer: 'proxy', ...from(at) }));
  const results = Promise.all(attempts.map((attempt) => queue.run(attempt, redeem).catch(({ message }) => message)));
  return { queue, redeem, results };
}

it.each([
  ['one client', PLACES.client, (at) => ({ forwardedFor: `forged-${at}, 192.0.2.1:${at}` })],
  ['one peer', PLACES.peer, (at) => ({ forwardedFor: `forged-${at}` })],
  ['everybody', PLACES.all, (at) => ({ peer: `peer-${at}` })],
])('limits the rate of %s', async (_who, places, from) => {
  const { redeem } = flood(from);
  await vi.advanceTimersByTimeAsync(3 * MIN_TURN_MS - 1);
  expect(redeem).toHaveBeenCalledTimes(3 * places);
});

it("lets another client pass a flood, and gives up on the flood's backlog", async () => {
  const { queue, results } = flood(() => ({ forwardedFor: '192.0.2.1' }));
  expect(await queue.run({ state: 'ann', peer: 'proxy', forwardedFor: '192.0.2.2' }, async () => 'in')).toBe('in');
  await vi.advanceTimersByTimeAsync(10_000);
  expect((await results).at(-1)).toBe('Too many logins are waiting.');
});

it('gives a replayed cookie one place, so that a client at the same address still gets in', async () => {
  const { queue, redeem, results } = flood(() => ({ state: 'same' }));
  expect(await queue.run({ state: 'ann', peer: 'proxy', forwardedFor: undefined }, async () => 'in')).toBe('in');
  expect((await results).at(-1)).toBe('This login is already being completed.');
  expect(redeem).toHaveBeenCalledOnce();
});
