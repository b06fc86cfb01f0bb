import { expect, it } from 'vitest';
import { parseManifests } from './parse';

const STACK = `apiVersion: terrapulse.dev/v1alpha1
kind: Stack
metadata: {name: app}
spec:
  source: {inline: {main.tf: é}}
`;
const parse = (content: string | Buffer) => parseManifests(Buffer.from(content), 'f.yaml');
const listOf = (item: string) => `{"kind": "List", "items": [${item}]}`;
const [expected] = parse(STACK).stacks;

it.each([
  ['CRLF', STACK.replaceAll('\n', '\r\n')],
  ['CR', STACK.replaceAll('\n', '\r')],
  ['a byte-order mark', `\uFEFF${STACK}`],
  ['UTF-16', Buffer.from(`\uFEFF${STACK}`, 'utf16le')],
  ['big-endian UTF-16', Buffer.from(`\uFEFF${STACK}`, 'utf16le').swap16()],
  ['UTF-16 without a byte-order mark', Buffer.from(STACK, 'utf16le')],
  ['concatenated files with byte-order marks', `\uFEFF# First.\n---\n\uFEFF${STACK}`],
  ['maps and lists with nothing left in them', `${STACK}  vars:\n    # region: x\n  env:\n  approval:\n`],
  ['an empty List and a nested List', `kind: List\nitems:\n---\n${listOf(listOf(JSON.stringify(expected)))}`],
  ['JSON with tabs and escapes', JSON.stringify(expected, null, '\t').replace('é', '\\u00e9')],
  ['empty documents and comments', `---\n# Nothing.\n---\n${STACK}---\n`],
  ['a JSON List', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [expected] })],
])('reads %s', (_form, content) => {
  expect(expected?.spec.source.inline).toEqual({ 'main.tf': 'é' });
  expect(parse(content)).toEqual({ stacks: [expected], inputs: [], problems: [] });
});

it.each([
  ['  aproval: {}', 'f.yaml:6: spec.aproval: is not a field; did you mean "approval"?'],
  ['  approval:\n    mode: auto', 'f.yaml:7: spec.approval.mode: cannot be "auto"; did you mean "Auto"?'],
  ['  timeouts: {plan: 10}', 'f.yaml:6: spec.timeouts.plan: must be a duration such as 90s, 5m or 1h30m'],
  ['  timeouts: {plan: 1d}', 'f.yaml:6: spec.timeouts.plan: must be a duration such as 90s, 5m or 1h30m'],
  [
    '  vars: [a]',
    'f.yaml:6: spec.vars: must be a map, but is a list; write each entry as "key: value", indented on a line of its own',
  ],
  [
    '  watchPaths: modules',
    'f.yaml:6: spec.watchPaths: must be a list, but is a string; start each entry with "- " on a line of its own',
  ],
  [
    '  env:\n  - {name: A, value: a}\n  - {name: B, value: 1}',
    'f.yaml:8: spec.env.1.value: must be a string, but is a number; put it in quotes',
  ],
  [
    `  targets: ${'a'.repeat(101)}`,
    'f.yaml:6: spec.targets: must be a list, but is a string; start each entry with "- " on a line of its own',
  ],
  ['  dependsOn:\n  - {name: a}\n  - {namespace: b}', 'f.yaml:8: spec.dependsOn.1.name: is required'],
  [
    '  suspend: "true"',
    'f.yaml:6: spec.suspend: must be a boolean, but is a string; write true or false, without quotes',
  ],
  [
    '  engine: {parallelism: "4"}',
    'f.yaml:6: spec.engine.parallelism: must be a number, but is a string; write a whole number, without quotes',
  ],
  ['  path:', 'f.yaml:6: spec.path: must be a string, but is empty; give it a value, or leave it out'],
  ['  path: [a]', 'f.yaml:6: spec.path: must be a string, but is a list; write one value, in quotes'],
  [
    '  vars: *common',
    'f.yaml:6: this alias has no anchor before it in the same document; put text that starts with * in quotes',
  ],
  ['  vars: {password: !secret1 }', 'f.yaml:6: a value that starts with ! is read as a tag; put it in quotes'],
  ['  vars: &v {again: *v}', 'f.yaml:6: the alias *v is inside its own anchor'],
  [
    '  vars: {id: 12345678901234567890}',
    'f.yaml:6: spec.vars.id: is too large to keep every digit; put it in quotes, and the engine reads it exactly',
  ],
  ['  source: {}', 'f.yaml:6: source is given twice; keep one'],
])('explains %j', (line, problem) => {
  expect(parse(`${STACK}${line}\n`)).toEqual({ stacks: [], inputs: [], problems: [problem] });
});

it.each(['no', 'On', '0755', '-0755', '1_000'])('refuses an unquoted %s, which kubectl reads differently', (value) => {
  expect(parse(`${STACK}  vars: {v: [a, ${value}]}\n`).problems).toEqual([
    expect.stringContaining(`f.yaml:6: spec.vars.v.1: is read differently by kubectl`),
  ]);
  expect(parse(`${STACK}  vars: {n: '${value}'}\n`).stacks[0]?.spec.vars).toEqual({ n: value });
});

it('refuses an unquoted number that would lose its leading zero', () => {
  expect(parse(`${STACK}  vars: {account: 012345678901}\n`).problems).toEqual([
    'f.yaml:6: spec.vars.account: would lose its leading zero; put it in quotes, or write a plain number',
  ]);
});

it('accepts an ambiguous value that has an explicit tag', () => {
  expect(parse(`${STACK}  vars: {country: !!str no}\n`).stacks[0]?.spec.vars).toEqual({ country: 'no' });
});

it('names a misspelt `kind`', () => {
  expect(parse(STACK.replace('kind', 'Kind')).problems).toContain(
    'f.yaml:2: Kind: is not a field; did you mean "kind"?',
  );
  expect(parse(STACK.replace('Stack', 'stack')).problems).toEqual([
    'f.yaml:2: kind: cannot be "stack"; did you mean "Stack"?',
  ]);
});

it('follows anchors and merge keys, through a List of hundreds of Stacks', () => {
  const item = (name: string, spec: string) =>
    `- {apiVersion: terrapulse.dev/v1alpha1, kind: Stack, metadata: {name: ${name}}, spec: ${spec}}\n`;
  const first = item('first', '&base {source: {directory: .}, path: a, workspace: w}');
  const rest = Array.from({ length: 300 }, (_, index) => item(`s${index}`, '{path: b, <<: *base}'));
  const { stacks, problems } = parse(`kind: List\nitems:\n${first}${rest.join('')}`);
  expect({ problems, count: stacks.length }).toEqual({ problems: [], count: 301 });
  expect(stacks[300]?.spec).toMatchObject({ source: { directory: '.' }, path: 'b', workspace: 'w' });
});

it('refuses nested aliases that expand exponentially', () => {
  const levels = Array.from(
    { length: 12 },
    (_, n) => `    v${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`).join()}]\n`,
  );
  expect(parse(`${STACK}  vars:\n    v0: &a0 [x]\n${levels.join('')}`).problems).toEqual([
    expect.stringMatching(/^f\.yaml:1: Excessive alias count/),
  ]);
});

it('keeps a null in vars, even when an alias shares it with an empty field that is dropped', () => {
  const { stacks } = parse(`${STACK}  runner: &r {podTemplate: }\n  vars: {a: null, b: *r}\n`);
  const { runner, vars } = stacks[0]?.spec ?? {};
  expect({ runner, vars }).toEqual({ runner: {}, vars: { a: null, b: { podTemplate: null } } });
});

it('accepts the output of `get -o yaml`', () => {
  const metadata = {
    name: 'app',
    uid: 'u',
    generation: 2,
    finalizers: ['terrapulse.dev/destroy'],
    ownerReferences: [],
  };
  expect(parse(JSON.stringify({ ...expected, metadata, status: { conditions: [] } })).problems).toEqual([]);
});

it.each([
  [JSON.stringify([expected]), 'f.yaml:1: is a bare list; put it under "items" of a "kind: List"'],
  [
    `${JSON.stringify(expected)}\n`.repeat(2),
    'f.yaml:2: a second object starts here; put a line with --- between them',
  ],
])('explains how to put several JSON objects in one file (case %#)', (content, problem) => {
  expect(parse(content).problems).toEqual([problem]);
});

it('points out an invisible no-break space', () => {
  expect(parse(STACK.replace(': ', ':\u00a0')).problems).toEqual([
    expect.stringMatching(/^f\.yaml:1: .*no-break space$/),
  ]);
});

it.each([
  [`\`\`\`yaml\n${STACK}\`\`\`\n`, 'take away the Markdown fence'],
  [`// Exported.\n${JSON.stringify(expected, null, 2)}`, 'a comment starts with #'],
])('points out pasted text that is neither YAML nor JSON (case %#)', (content, remark) => {
  expect(parse(content).problems).toEqual([expect.stringMatching(`^f.yaml:1: .*; ${remark}$`)]);
});
