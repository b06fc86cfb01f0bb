import { failure } from '@terrapulse/failures';
import { outlineOf } from '@terrapulse/plan-groups';
import fc from 'fast-check';
import { fromMarkdown } from 'mdast-util-from-markdown';
import { expect, it } from 'vitest';
import { renderComment } from './comment';

const changes = { create: 0, update: 0, replace: 1, delete: 0, import: 0, move: 0, forget: 0, outputs: 0 };
const row = (name: string, text: string, more: object = {}): any => ({
  namespace: 'ns',
  name,
  uid: name,
  run: `${name}-pr1`,
  cause: 'Source',
  state: 'Planned',
  changes,
  details: { plan: text, destructive: [{ action: 'replace', address: text }] },
  ...more,
});
/** Returns the row of a preview that replaces a resource, with this value for its attribute. */
function rowWithValue(name: string, value: string, attribute = 'size') {
  const plan = `  # a.b must be replaced\n-/+ resource "a" "b" {\n      ~ ${attribute} = ${value}\n    }\n`;
  return row(name, '', { details: { plan, destructive: [], outline: outlineOf(plan, changes) } });
}
const render = (rows: any[], maxBytes = 65_000, more: object = {}) =>
  renderComment(
    [
      {
        phase: 'Planned',
        head: 'a'.repeat(40),
        base: 'b'.repeat(40),
        baseBranch: 'main',
        examined: 'x',
        stacks: rows,
        ...more,
      } as any,
    ],
    rows,
    maxBytes,
  );

const nodesOf = (node: any): any[] => [node, ...(node.children ?? []).flatMap(nodesOf)];

const PIECES = [
  '`',
  '```',
  '````',
  '~~~',
  '\n',
  '\r',
  '\r\n',
  ' ',
  '    ',
  '\\',
  '|',
  '</details>',
  '<img src=x>',
  '<!--',
  '@team',
  '#1',
  '/merge',
  '# ',
  '[a](b)',
  '![a](b)',
  '*',
  '\u202e',
  '\u2028',
  'é',
  'x',
];
const hostile = fc
  .array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 20 })
  .map((pieces) => `q${pieces.join('')}q`);

it('keeps any plan, address, branch or error as text, with a Markdown parser as the judge', () => {
  const commentWith = (text: string) => {
    const cause = failure('PlanFailed', { message: text, hint: text, evidence: [`${text}!`] });
    const outcome = { state: 'AwaitingApproval', message: text, differences: [text] };
    const rows = [
      row('a', text, { message: text, unknownOutputs: [text] }),
      row('b', '', { state: 'Failed', changes: undefined, details: { destructive: [], failure: cause } }),
      row('c', 'plain', { outcome }),
      rowWithValue('d', 'plain'),
      rowWithValue('e', `${text.replaceAll('\n', '\r')}!`),
    ];
    return render(rows, 65_000, { baseBranch: text, notice: text });
  };
  const structureOf = (comment: string) =>
    nodesOf(fromMarkdown(comment))
      .filter(({ type }) => type !== 'text' && type !== 'inlineCode')
      .map(({ type, value }) => (type === 'html' ? value : type));
  const expected = structureOf(commentWith('plain'));
  const property = fc.property(hostile, (text) => {
    const comment = commentWith(text);
    expect(structureOf(comment)).toEqual(expected);
    const prose = nodesOf(fromMarkdown(comment)).flatMap(({ type, value }) => (type === 'text' ? value : []));
    expect(prose.join(' ')).not.toMatch(/@\w|#\d/);
    expect(comment).not.toMatch(/^\/|[\r\u202e\u2028]/m);
  });
  fc.assert(property, { seed: 20, numRuns: 1000 });
});

it('fits the limit however many Stacks there are, and says what it left out', () => {
  const sizes = fc.array(fc.constantFrom(1, 100, 5000, 200_000), { minLength: 1, maxLength: 4 });
  const property = fc.property(
    fc.constantFrom(1, 3, 100, 1000),
    sizes,
    fc.constantFrom('+ é\n', '`\n', '\0'),
    (count, lengths, unit) => {
      const rows = Array.from({ length: count }, (_, index) =>
        row(`stack-${index}`, unit.repeat(Math.min(lengths[index % lengths.length]!, 400_000 / count)), {
          message: `note ${index}`,
        }),
      );
      const comment = render(rows);
      expect(Buffer.byteLength(comment)).toBeLessThanOrEqual(65_000);
      const leftOut = Number(/The diffs of (\d+) more/.exec(comment)?.[1] ?? 0);
      expect((comment.match(/^<details>/gm)?.length ?? 0) + leftOut).toBe(count);
    },
  );
  fc.assert(property, { seed: 20, numRuns: 40 });
});

it('shows a short diff whole beside a long one, and marks the long one as cut', () => {
  const comment = render([row('long', '  + line\n'.repeat(50_000)), row('short', '  - the only line')]);
  expect(comment).toContain('-   the only line\n```\n\n</details>');
  expect(comment.match(/cut short. `terrapulse plan ([\w-]+)/g)).toEqual(['cut short. `terrapulse plan long-pr1']);
  expect(Buffer.byteLength(comment)).toBeGreaterThan(55_000);
});

it('shows one diff for the Stacks that do the same, with the values that differ', () => {
  const comment = render([
    rowWithValue('a', '1'),
    rowWithValue('b', '1'),
    rowWithValue('c', '9'),
    rowWithValue('d', '1', 'zone'),
  ]);
  expect(comment.match(/(?<=<summary>).*(?=<\/summary>)/g)).toEqual([
    '3 plans, each with 1 to replace, such as <code>ns/a</code>',
    '<code>ns/d</code>: 1 to replace',
  ]);
  expect(comment).toContain('a.b: ~ size\n    ns/c: 9\n    ns/a, ns/b: 1\nStacks: ns/a, ns/b, ns/c');
});

it('shows the diffs of denied previews apart from those that passed', () => {
  const denial = { state: 'Failed', changes: undefined, failure: failure('PlanRejected', { message: 'Too large.' }) };
  const denied = ['b', 'c'].map((name) => ({ ...rowWithValue(name, '9'), ...denial }));
  expect(render([rowWithValue('a', '1'), ...denied]).match(/(?<=<summary>).*(?=<\/summary>)/g)).toEqual([
    '<code>ns/a</code>: 1 to replace',
    '2 denied Stacks, such as <code>ns/b</code>',
  ]);
});

it('fits the values of a large group into the limit, and says that it cut them', () => {
  const comment = render(Array.from({ length: 1000 }, (_, index) => rowWithValue(`s${index}`, `${index}`.repeat(50))));
  expect(Buffer.byteLength(comment)).toBeLessThanOrEqual(65_000);
  expect(comment).toContain('The list of values and Stacks is cut short.');
});
