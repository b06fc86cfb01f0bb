import fc from 'fast-check';
import { expect, it } from 'vitest';
import { startInStat } from './processes';

it("finds a process's start whatever it is called", () => {
  const names = fc.string({ unit: fc.constantFrom('(', ')', ' ', 'Z', '1', '\n') });
  fc.assert(
    fc.property(names, fc.constantFrom('R', 'S', 'T', 'Z'), fc.nat(), (name, state, start) => {
      const stat = `7 (${name}) ${state} ${'0 '.repeat(18)}${start} 0 0\n`;
      expect(startInStat(stat)).toBe(state === 'Z' ? undefined : String(start));
    }),
    { seed: 1 },
  );
});
