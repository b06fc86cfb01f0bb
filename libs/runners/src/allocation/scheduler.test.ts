import { keyOf, refOf } from '@terrapulse/api';
import fc from 'fast-check';
import { afterEach, expect, it, vi } from 'vitest';
import { Scheduler, type Ticket } from './scheduler';

afterEach(() => vi.useRealTimers());

function setUp(maxRunners: number, limits: Record<string, number> = {}) {
  const turns: string[] = [];
  let since = 0;
  const scheduler = new Scheduler({
    maxRunners,
    limitOf: (pool) => limits[keyOf(pool)] ?? 0,
    onTurn: (run) => turns.push(keyOf(run)),
    telemetry: () => undefined,
  });
  const ask = (key: string, more: Partial<Ticket> = {}) => {
    const ticket = {
      run: refOf(key),
      pool: undefined,
      urgency: 'change' as const,
      priority: 0,
      since: since++,
      ...more,
    };
    if (scheduler.request(ticket)) turns.push(key);
    return ticket;
  };
  /** Ends the Runs one by one, in the order in which they got their turns. */
  const drain = () => {
    for (const key of turns) scheduler.release(refOf(key));
    return turns;
  };
  return { scheduler, turns, ask, drain };
}

it('gives turns in order of arrival, and counts an adopted Run against the limit', () => {
  const { scheduler, turns, ask } = setUp(2);
  scheduler.adopt(refOf('ns/old'), undefined);
  const [a, , c, d] = ['a', 'b', 'c', 'd'].map((name) => ask(`ns/${name}`));
  scheduler.release(refOf('ns/b'));
  scheduler.release(refOf('ns/old'));
  expect(turns).toEqual(['ns/a', 'ns/c']);
  expect([a, c, d].map((ticket) => scheduler.request(ticket!))).toEqual([true, true, false]);
  expect(scheduler.depth).toBe(1);
});

it.each([1, 4, 20])(
  'gives the next free place to a second namespace although the first has queued 500 Runs (limit %i)',
  (limit) => {
    const { ask, drain } = setUp(limit);
    for (let n = 0; n < 500; n++) ask(`busy/${n}`, { urgency: 'apply', priority: 1000 });
    ask('quiet/one');
    expect(drain().indexOf('quiet/one')).toBe(limit);
    expect(new Set(drain()).size).toBe(501);
  },
);

it('shares the places evenly between namespaces that all have a queue', () => {
  const { ask, drain } = setUp(6);
  for (const namespace of ['a', 'b', 'c']) for (let n = 0; n < 100; n++) ask(`${namespace}/${n}`);
  const window = drain().slice(30, 90);
  expect(['a', 'b', 'c'].map((name) => window.filter((key) => key.startsWith(name)).length)).toEqual([20, 20, 20]);
});

it('orders a namespace: applies, requested Runs, changes by priority, and then drift checks', () => {
  const { ask, drain } = setUp(1);
  ask('ns/running');
  ask('ns/drift', { urgency: 'drift', priority: 9 });
  ask('ns/low', { priority: -1 });
  ask('ns/plain');
  ask('ns/high', { priority: 1 });
  ask('ns/person', { urgency: 'person' });
  ask('ns/apply', { urgency: 'apply' });
  expect(drain().join().replaceAll('ns/', '')).toBe('running,apply,person,high,plain,low,drift');
});

it("lets another namespace's changes go before a drift check for at most five minutes", () => {
  vi.useFakeTimers();
  const { scheduler, turns, ask } = setUp(1);
  for (let n = 0; n < 9; n++) ask(`busy/${n}`);
  ask('quiet/check', { urgency: 'drift' });
  scheduler.release(refOf('busy/0'));
  vi.advanceTimersByTime(5 * 60_000);
  scheduler.release(refOf('busy/1'));
  expect(turns).toEqual(['busy/0', 'busy/1', 'quiet/check']);
});

it('skips the Runs of a full pool until the pool limit rises', () => {
  const limits = { 'ns/small': 1 };
  const { scheduler, turns, ask } = setUp(9, limits);
  for (const name of ['a', 'b']) ask(`ns/${name}`, { pool: 'small' });
  ask('ns/c');
  expect([turns, scheduler.isFull(refOf('ns/small'))]).toEqual([['ns/a', 'ns/c'], true]);
  limits['ns/small'] = 2;
  scheduler.reconsider();
  expect(turns.at(-1)).toBe('ns/b');
});

it('exceeds no limit, and leaves no place free while an eligible Run waits', () => {
  const step = fc.record({
    ns: fc.nat(1),
    run: fc.nat(7),
    pool: fc.constantFrom(undefined, 'p', 'q'),
    ends: fc.boolean(),
  });
  const limits: Record<string, number> = { '0/p': 1, '0/q': 2, '1/p': 3, '1/q': 0 };
  const property = fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
    const { scheduler, ask } = setUp(4, limits);
    const tickets = new Map<string, Ticket>();
    for (const { ns, run, pool, ends } of steps) {
      const key = `${ns}/${run}`;
      if (ends) scheduler.release(refOf(key));
      if (ends) tickets.delete(key);
      else tickets.set(key, ask(key, { pool }));
      const running = [...tickets.values()].filter((ticket) => scheduler.request(ticket));
      const roomFor = ({ run: { namespace }, pool: name }: Ticket) =>
        (limits[`${namespace}/${name}`] ?? Infinity) -
        running.filter((other) => other.run.namespace === namespace && other.pool === name).length;
      expect(running.length).toBeLessThanOrEqual(4);
      expect(running.filter((ticket) => roomFor(ticket) < 0)).toEqual([]);
      const waiting = [...tickets.values()].filter((ticket) => !running.includes(ticket));
      expect(waiting.filter((ticket) => running.length < 4 && roomFor(ticket) > 0)).toEqual([]);
    }
  });
  fc.assert(property, { seed: 1 });
});

it('gives the places of stalled Runs to other namespaces, and serves a resumed Run before a queued one', () => {
  const { scheduler, turns, ask } = setUp(2);
  for (const key of ['quota/1', 'quota/2', 'quota/3', 'other/1', 'third/1', 'third/2']) ask(key);
  for (const key of ['quota/1', 'quota/2']) scheduler.stall(refOf(key));
  expect(turns).toEqual(['quota/1', 'quota/2', 'other/1', 'third/1']);
  expect(scheduler.resume(refOf('quota/2'))).toBe(false);
  scheduler.release(refOf('other/1'));
  expect({ next: turns.slice(4), resumes: scheduler.resume(refOf('quota/2')) }).toEqual({
    next: ['quota/2'],
    resumes: true,
  });
});

it("makes one preview give way for each of its namespace's Runs that could have its place", () => {
  const { scheduler, ask } = setUp(4, { 'ns/readers': 1 });
  const previews = ['other/p', 'ns/pooled', 'ns/old', 'ns/new'];
  for (const key of previews) ask(key, { urgency: 'preview', pool: key === 'ns/pooled' ? 'readers' : undefined });
  const givingWay = () => previews.filter((key) => scheduler.mustMakeWay(refOf(key)));
  ask('ns/check', { urgency: 'drift' });
  ask('ns/another-preview', { urgency: 'preview' });
  ask('third/change');
  expect(givingWay()).toEqual([]);
  ask('ns/change');
  expect(givingWay()).toEqual(['ns/new']);
  ask('ns/in-pool', { pool: 'readers' });
  expect(givingWay()).toEqual(['ns/pooled', 'ns/new']);
  scheduler.release(refOf('ns/change'));
  expect(givingWay()).toEqual(['ns/pooled']);
});
