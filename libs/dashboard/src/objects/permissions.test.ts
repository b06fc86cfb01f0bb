import { RUNS } from '@terrapulse/api';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { KEEP_REFUSED_MS, MAX_NAMES_PER_USER, NameQuota } from './name-quota';
import { MAX_EXPIRING, Permissions } from './permissions';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const named = (name: string) => ({ verb: 'get', type: RUNS, namespace: 'dev', name }) as const;

it("caps a user's refused names across sessions, without asking, until they expire", async () => {
  const [quota, may] = [new NameQuota(), vi.fn(async ({ name }) => name?.startsWith('own') === true)];
  const sessionOf = (user: string) => new Permissions({ may }, user, quota);
  const ann = sessionOf('ann');
  for (let at = 0; at <= MAX_NAMES_PER_USER; at++) expect(await ann.may(named(`own-${at}`))).toBe(true);
  for (let at = 0; at < MAX_NAMES_PER_USER; at++) expect(await ann.may(named(`other-${at}`))).toBe(false);
  await expect(sessionOf('ann').may(named('more'))).rejects.toThrow('50 objects that you may not read');
  expect(may).not.toHaveBeenCalledWith(named('more'));
  expect(await ann.may(named('own-1'))).toBe(true);
  expect(await sessionOf('bob').may(named('more'))).toBe(false);
  vi.advanceTimersByTime(KEEP_REFUSED_MS);
  expect(await ann.may(named('more'))).toBe(false);
});

it('stops asking refused questions that no request needs, and still notices what an idle page relies on', async () => {
  const granted = new Set(['dev/own']);
  const may = vi.fn(async ({ namespace, name = '' }) => granted.has(`${namespace}/${name}`));
  const permissions = new Permissions({ may }, 'ann', new NameQuota());
  await permissions.namespacesFor({ verb: 'list', type: RUNS }, ['prod']);
  await permissions.may({ verb: 'list', type: RUNS, namespace: 'prod' });
  for (const name of ['own', 'made-up']) await permissions.may(named(name));
  for (const ms of [KEEP_REFUSED_MS / 2, KEEP_REFUSED_MS / 2]) {
    may.mockClear();
    vi.advanceTimersByTime(ms);
    await permissions.recheck();
  }
  expect(may.mock.calls.flatMap(([{ name }]) => name ?? [])).toEqual(['own']);
  expect(permissions.version).toBe(0);
  granted.add('prod/').delete('dev/own');
  vi.advanceTimersByTime(KEEP_REFUSED_MS);
  await permissions.recheck();
  expect(permissions.version).toBe(2);
});

it('remembers only so many made-up namespaces', async () => {
  const may = vi.fn(async () => false);
  const permissions = new Permissions({ may }, 'ann', new NameQuota());
  for (let at = 0; at < 2 * MAX_EXPIRING; at++)
    await permissions.may({ verb: 'list', type: RUNS, namespace: `n${at}` });
  may.mockClear();
  await permissions.recheck();
  expect(may).toHaveBeenCalledTimes(MAX_EXPIRING + 1);
});
