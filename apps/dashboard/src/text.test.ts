import fc from 'fast-check';
import { expect, it } from 'vitest';
import { toRows, visible } from './text';

const SEEDED = { seed: 7 };

it('cuts a long line only between characters, and loses none', () => {
  const run = fc.tuple(fc.constantFrom('a', 'é', '😀', '\r'), fc.nat(700)).map(([unit, count]) => unit.repeat(count));
  fc.assert(
    fc.property(fc.string({ unit: run }), (line) => {
      const rows = toRows(line);
      expect([rows.join(''), rows.length > 0]).toEqual([line, true]);
      expect(rows.filter((row) => [...row].length > 1000 || /\p{Surrogate}/u.test(row))).toEqual([]);
    }),
    SEEDED,
  );
});

it('leaves nothing in any text that could hide or reorder the rest', () => {
  const unit = fc
    .oneof(fc.nat(0xa0), fc.integer({ min: 0x2000, max: 0x2070 }))
    .map((code) => String.fromCodePoint(code));
  fc.assert(
    fc.property(fc.string({ unit }), (text) => {
      expect(visible(text).replace(/[\n\t]/g, '')).not.toMatch(/\p{Cc}|\p{Bidi_Control}/u);
      expect(visible(text).length).toBeGreaterThanOrEqual(text.length);
    }),
    SEEDED,
  );
});
