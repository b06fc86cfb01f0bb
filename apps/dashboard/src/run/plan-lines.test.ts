import { expect, it } from 'vitest';
import { planLines } from './plan-lines';

it("takes no dash of a multi-line string's own for a change", () => {
  const lines = [
    '      ~ input  = <<-EOT',
    '            - keep',
    '          - - old',
    '          + - new',
    '            EOT',
    '            + keep',
    '        EOT',
    '      - id     = "a" -> null',
  ];
  expect(
    planLines(lines)
      .map(({ kind }) => kind ?? '')
      .join(),
  ).toBe('changed,,removed,added,,,,removed');
});
