import fc from 'fast-check';
import { expect, it } from 'vitest';
import { planSections } from './plan-sections';

const SEEDED = { seed: 7, numRuns: 500 };
const ENDINGS = {
  create: 'will be created',
  delete: 'will be destroyed',
  replace: 'must be replaced',
  update: 'will be updated in-place',
  move: 'has moved to a.c',
};

it('puts every non-empty line of any text in exactly one section', () => {
  const piece = fc.constantFrom('  # ', '  ', '(', 'a.b', ' will be destroyed', '-/+ ', 'resource "', '\n', '\n');
  fc.assert(
    fc.property(fc.string({ unit: piece, maxLength: 40, size: 'max' }), (text) => {
      const lines = planSections(text).flatMap((section) => section.lines);
      expect(lines.filter(Boolean).sort()).toEqual(text.split('\n').filter(Boolean).sort());
    }),
    SEEDED,
  );
});

it("finds each resource's action, even if its key or a value looks like a heading", () => {
  const misleading = fc.constantFrom('a', ...Object.values(ENDINGS).map((ending) => `# a.b ${ending}`));
  const resource = fc.tuple(fc.constantFrom(...Object.entries(ENDINGS)), misleading, misleading);
  fc.assert(
    fc.property(fc.array(resource), (resources) => {
      const diffs = resources.map(
        ([[, ending], key, value]) => `  # a.b["${key}"] ${ending}\n    resource "a" "b" {\n        ${value}\n    }\n`,
      );
      const found = planSections(diffs.join('\n')).map(({ action, title }) => `${action} ${title}`);
      expect(found.sort()).toEqual(resources.map(([[action], key]) => `${action} a.b["${key}"]`).sort());
    }),
    SEEDED,
  );
});
