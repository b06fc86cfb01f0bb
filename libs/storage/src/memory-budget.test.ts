import { MIB } from '@terrapulse/text';
import { expect, it } from 'vitest';
import { MemoryBudget, shareOfMemoryLimit, type Reservation } from './memory-budget';

function setUp(limit: number) {
  const budget = new MemoryBudget(limit);
  const held = new Map<string, () => void>();
  const ask = async (name: string, bytes: number, more: Partial<Reservation> = {}) => {
    budget.reserve({ namespace: name[0]!, bytes, ...more }).then(
      (release) => held.set(name, release),
      () => undefined,
    );
    await new Promise(setImmediate);
  };
  const release = async (name: string) => {
    held.get(name)!();
    held.delete(name);
    await new Promise(setImmediate);
  };
  return { budget, ask, release, holders: () => [...held.keys()] };
}

it('limits one namespace to half the budget, and reserves a quarter for state', async () => {
  const { ask, holders } = setUp(8);
  for (const name of ['a1', 'a2', 'a3', 'b1', 'b2']) await ask(name, 2);
  await ask('a-state', 2, { isState: true });
  expect(holders()).toEqual(['a1', 'a2', 'b1', 'a-state']);
});

it('caps a huge request at half the budget, lets no smaller one overtake it, and drops an aborted one', async () => {
  const { budget, ask, release, holders } = setUp(8);
  const impatient = new AbortController();
  await ask('a', 3);
  await ask('b', 100);
  await ask('c', 1, { signal: impatient.signal });
  await ask('d', 1);
  await ask('e', 100);
  impatient.abort();
  expect(holders()).toEqual(['a']);
  await release('a');
  await ask('a-state', 2, { isState: true });
  expect({ holders: holders(), used: budget.usedBytes, waiting: budget.waiting }).toEqual({
    holders: ['b', 'd', 'a-state'],
    used: 7,
    waiting: 1,
  });
});

it('takes a share of the memory limit, and knows both ways in which Node reports that there is none', () => {
  const quarterOf = (limitBytes: number) => shareOfMemoryLimit(1 / 4, limitBytes);
  expect({ limited: quarterOf(1024 * MIB), zero: quarterOf(0), huge: quarterOf(2 ** 64) }).toEqual({
    limited: 256 * MIB,
    zero: undefined,
    huge: undefined,
  });
});
