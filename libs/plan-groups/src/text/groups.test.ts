import { expect, it } from 'vitest';
import { groupByShape, varyingValues } from './groups';
import { outlineOf } from './outline';

const NONE = { create: 0, update: 0, replace: 0, delete: 0, import: 0, move: 0, forget: 0, outputs: 0 };
const UPDATE = { ...NONE, update: 1 };

const resource = (body: string, heading = 'will be updated in-place', mark = '~') =>
  `  # a.b ${heading}\n  ${mark} resource "a" "b" {\n${body.replace(/^/gm, '      ')}\n    }\n`;
const plan = (...diffs: string[]) =>
  `\nOpenTofu will perform the following actions:\n\n${diffs.join('\n')}\nPlan: 0 to add, 1 to change, 0 to destroy.\n`;
const shaped = (texts: string[], changes = UPDATE) =>
  texts.map((text, index) => ({ stack: `s${index}`, outline: outlineOf(text, changes) }));

/** Returns the attributes that vary between updates with these bodies, which must form one group. */
function varying(...bodies: string[]) {
  const groups = groupByShape(shaped(bodies.map((body) => plan(resource(body)))));
  expect(groups).toHaveLength(1);
  return Object.fromEntries(
    varyingValues(groups[0]!).map(({ attribute, values }) => [attribute, values.map(({ value }) => value)]),
  );
}

it('shows each changed value that varies, the rarest first, and ignores unchanged ones', () => {
  const tagged = (id: string, team: string) =>
    `  id   = "${id}"\n~ tags = {\n      "${id}" = "x"\n    + "team" = "${team}"\n    + "same" = 1\n  }\n  # (${id.length} unchanged attributes hidden)`;
  expect(varying(tagged('a', 'red'), tagged('bb', 'red'), tagged('c', 'blue'))).toEqual({
    '+ tags."team"': ['"blue"', '"red"'],
  });
});

it('compares heredocs, jsonencode, lists and blocks', () => {
  const heredoc = (line: string) => `~ text = <<-EOT\n      - context ${line}\n      EOT\n    + ${line}\n  EOT`;
  expect(varying(heredoc('x = {'), heredoc('}'))).toEqual({
    '~ text': ['after line 2, EOT:\n+ x = {', 'after line 2, EOT:\n+ }'],
  });
  const json = (to: number) => `~ policy = jsonencode(\n    ~ {\n        ~ a = 1 -> ${to}\n      }\n  )`;
  expect(varying(json(2), json(3))).toEqual({ '~ policy.a': ['1 -> 2', '1 -> 3'] });
  const cidrs = (...added: string[]) =>
    `~ cidrs = [\n      "old",\n${added.map((one) => `    + "${one}",\n`).join('')}  ]`;
  expect(varying(cidrs('a'), cidrs('a', 'b'))).toEqual({ '+ cidrs': ['"a",', '"a", "b",'] });
  const block = (name: string) => `~ setting {\n      name  = "${name}"\n    ~ value = 1 -> 2\n  }`;
  expect(varying(block('size'), block('count'))).toEqual({ 'setting.name': ['"size"', '"count"'] });
  const retyped = (to: number) => `~ v = <<-EOT\n      a\n  EOT -> {\n    + n = ${to}\n  }`;
  expect(Object.keys(varying(retyped(1), retyped(2)))).toEqual(['~ v']);
});

it('shows that the same line or element is added at different places, but not the old values of unknowns', () => {
  const text = (...lines: string[]) => `~ text = <<-EOT\n${lines.map((line) => `    ${line}\n`).join('')}  EOT`;
  expect(varying(text('  [deny]', '+ guest', '  [allow]'), text('  [deny]', '  [allow]', '+ guest'))).toEqual({
    '~ text': ['after line 1, [deny]:\n+ guest', 'after line 2, [allow]:\n+ guest'],
  });
  const rules = (...lines: string[]) => `~ rules = [\n${lines.map((line) => `    ${line}\n`).join('')}  ]`;
  expect(varying(rules('  "deny",', '+ "allow",'), rules('+ "allow",', '  "deny",'))).toEqual({
    'rules (place)': ['after element 1', 'at the start'],
  });
  expect(varying('~ id = "a" -> (known after apply)', '~ id = "b" -> (known after apply)')).toEqual({});
});

it.each([
  ['another attribute', '~ a = 1 -> 2', '~ b = 1 -> 2'],
  ['a removed key', '~ m = {\n    + a = 1\n  }', '~ m = {\n    + a = 1\n    - b = 1 -> null\n  }'],
  ['a removed element', '~ l = [\n    + 1,\n  ]', '~ l = [\n    + 1,\n    - 2,\n  ]'],
  ['one more removed block', '- r {\n    - a = 1\n  }', '- r {\n    - a = 1\n  }\n- r {\n    - a = 2\n  }'],
  ['a warning', '~ a = 1 -> 2', '# Warning: this attribute value will no longer be marked as sensitive\n~ a = 1 -> 2'],
])('does not group plans that differ in %s', (_, one, other) => {
  const plans = shaped([plan(resource(one)), plan(resource(other)), plan(resource(one))]);
  expect(groupByShape(plans).map((group) => group.map(({ stack }) => stack))).toEqual([['s0', 's2'], ['s1']]);
});

it('keeps apart a plan with changes made outside, with an unknown remark, or with a caution', () => {
  const usual = plan(resource('~ a = 1 -> 2'));
  const drift = `Note: Objects have changed outside of OpenTofu\n\n${resource('~ c = 1 -> 2', 'has changed')}`;
  const plans = shaped([usual, drift + usual, drift + usual, `${usual}\nIt will also invoke an action.\n`]);
  const groups = groupByShape([...plans, { ...plans[0]!, cautions: ['Held'] }]);
  expect(groups.map((group) => group.length)).toEqual([1, 2, 1, 1]);
});

it('understands no plan that is cut short, wherever the cut hides a change', () => {
  const whole = `${plan(resource('~ a = 1 -> 2'), resource('- id = "x" -> null', 'will be destroyed', '-'))}\nChanges to Outputs:\n  + o = {\n      + a = 1\n    }\n`;
  const changes = { ...UPDATE, delete: 1, outputs: 1 };
  expect(outlineOf(whole, changes).type).toBe('understood');
  for (let length = 0; length < whole.length; length++)
    expect(outlineOf(whole.slice(0, length), changes).type, whole.slice(0, length)).toBe('opaque');
});

it.each([
  ['is empty', '', NONE],
  ['lacks a deletion of the saved plan', plan(resource('~ a = 1 -> 2')), { ...UPDATE, delete: 1 }],
  ['has an unknown action', plan(resource('~ a = 1 -> 2'), resource('  a = 1', 'will be frozen', '?')), UPDATE],
  ['has an unknown mark', plan(resource('! a = 1')), UPDATE],
])('never groups a plan whose text %s', (_, text, changes) => {
  expect(groupByShape(shaped([text, text], changes))).toHaveLength(2);
});
