import { MIB } from '@terrapulse/text';
import { expect, it, onTestFinished, vi } from 'vitest';
import { MemoryBudget, type Reservation } from './memory-budget';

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

it('sets the budget to a quarter of the memory limit, or to 512 MiB without a limit', () => {
  const constrainedMemory = vi.spyOn(process, 'constrainedMemory');
  onTestFinished(() => constrainedMemory.mockRestore());
  const budgetWithin = (bytes: number) => {
    constrainedMemory.mockReturnValue(bytes);
    return new MemoryBudget().limitBytes;
  };
  expect([1024 * MIB, 0, 2 ** 64].map(budgetWithin)).toEqual([256 * MIB, 512 * MIB, 512 * MIB]);
});
