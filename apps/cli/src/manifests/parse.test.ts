import { expect, it } from 'vitest';
import { parseManifests } from './parse';

const STACK = `apiVersion: terrapulse.dev/v1alpha1
kind: Stack
metadata: {name: app}
spec:
  source: {inline: {main.tf: é}}
`;
const parse = (content: string | Buffer) => parseManifests(Buffer.from(content), 'f.yaml');
const [expected] = parse(STACK).stacks;

it.each([
  ['CRLF', STACK.replaceAll('\n', '\r\n')],
  ['CR', STACK.replaceAll('\n', '\r')],
  ['a byte-order mark', `\uFEFF${STACK}`],
  ['UTF-16', Buffer.from(`\uFEFF${STACK}`, 'utf16le')],
  ['empty documents and comments', `---\n# Nothing.\n---\n${STACK}---\n`],
  ['a JSON List', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [expected] })],
])('reads %s', (_form, content) => {
  expect(expected?.spec.source.inline).toEqual({ 'main.tf': 'é' });
  expect(parse(content)).toEqual({ stacks: [expected], inputs: [], problems: [] });
});

it.each([
  ['  aproval: {}', 'f.yaml:6: spec.aproval: is not a field; did you mean "approval"?'],
  ['  approval:\n    mode: auto', 'f.yaml:7: spec.approval.mode: cannot be "auto"; did you mean "Auto"?'],
  ['  timeouts: {plan: 10}', 'f.yaml:6: spec.timeouts.plan: must be a string, but is a number'],
  ['  timeouts: {plan: 1d}', 'f.yaml:6: spec.timeouts.plan: must be a duration such as 90s, 5m or 1h30m'],
  ['  vars: [a]', 'f.yaml:6: spec.vars: must be a map, but is a list'],
  [
    '  vars: {id: 12345678901234567890}',
    'f.yaml:6: spec.vars.id: is too large to keep every digit; put it in quotes, and the engine reads it exactly',
  ],
  ['  source: {}', 'f.yaml:6: Map keys must be unique'],
])('explains %j', (line, problem) => {
  expect(parse(`${STACK}${line}\n`)).toEqual({ stacks: [], inputs: [], problems: [problem] });
});

it.each(['no', 'On', '0755'])('does not guess what a bare %s means', (value) => {
  expect(parse(`${STACK}  vars: {v: ${value}}\n`).problems).toEqual([
    expect.stringContaining(`f.yaml:6: ${value} is read differently by kubectl`),
  ]);
  expect(parse(`${STACK}  vars: {n: '${value}'}\n`).stacks[0]?.spec.vars).toEqual({ n: value });
});

it('points out a no-break space, which cannot be seen', () => {
  expect(parse(STACK.replace(': ', ':\u00a0')).problems).toEqual([
    expect.stringMatching(/^f\.yaml:1: .*no-break space$/),
  ]);
});
