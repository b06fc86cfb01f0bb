import { execFile } from 'node:child_process';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { contextOf, judgePlan, loadPolicy, Opa, Rego } from '@terrapulse/policies';
import { installConftest } from '@terrapulse/tools';
import { describe, expect, it } from 'vitest';
import { listen } from '../support/listen';
import { Machine } from '../support/machine';
import { opa } from '../support/opa';

const conftest = await installConftest();

const bucket = (name: string, acl: string, tags?: object) => ({
  address: `aws_s3_bucket.${name}`,
  type: 'aws_s3_bucket',
  change: { actions: ['create'], after: { acl, tags, key: 'hunter2-hunter2' } },
});
const PLAN = JSON.stringify({
  format_version: '1.2',
  resource_changes: [bucket('site', 'public-read'), bucket('logs', 'private', { team: 'a' })],
});

async function judge(files: Record<string, string>, { packages, plan = PLAN, ...limits }: any = {}) {
  const metadata = { namespace: 'team', name: 'p' };
  const loading = { systemNamespace: 'system', readConfigMap: async () => undefined };
  const policy = await loadPolicy({ metadata, spec: { rego: { inline: files, packages } } }, loading);
  const input = { secrets: ['hunter2-hunter2'], readable: [], removals: [], plan: () => Readable.from([plan]) };
  const context = contextOf({ namespace: 'team', name: 'app', labels: { env: 'prod' } }, undefined);
  const rego = new Rego(new Opa({ locate: async () => opa, ...limits }));
  const turn = { namespace: 'team', signal: new AbortController().signal };
  const { findings } = await judgePlan([policy], { input, context }, { rego, turn });
  return findings.map(({ effect, message }) => `${effect}: ${message}`).sort();
}

const main = (rules: string) => ({ 'main.rego': `package main\n${rules}` });
const PUBLIC = 'some r in input.resource_changes; r.change.after.acl == "public-read"';

const AS_CONFTEST: Record<string, [files: Record<string, string>, ...flags: string[]]> = {
  'suffixes, violations and objects with msg': [
    main(`deny_public contains r.address if { ${PUBLIC} }
      violation contains {"msg": "untagged", "at": r.address} if { some r in input.resource_changes; not r.change.after.tags.team }
      warn_no_cost_centre contains r.address if { some r in input.resource_changes; not r.change.after.tags.cost }
      denying contains "not a rule"
      deny_limit := 5`),
  ],
  exceptions: [
    main(`deny_public contains "public" if { ${PUBLIC} }
      deny contains "plain"
      violation_other contains "other"
      warn_public contains "warned"
      warn_rest contains "rest"
      exception contains ["public", ""] if count(input.resource_changes) == 2
      exception contains ["other"] if count(input.resource_changes) == 3`),
  ],
  'the syntax from before OPA 1.0, with an alias and a removed built-in': [
    main(`import input as tfplan
      deny[msg] { r := tfplan.resource_changes[_]; re_match("^public", r.change.after.acl); msg := r.address }`),
    '--rego-version=v0',
  ],
  'libraries, other packages, data files and tests': [
    {
      'lib/util.rego': 'package lib.util\nbuckets := [r | some r in input.resource_changes]',
      'aws/s3.rego': `package aws.s3\nimport data.lib.util\ndeny contains r.address if { some r in util.buckets; not r.change.after.acl in data.acls }`,
      'main.rego': `package main\nwarn contains data.conftest.file.name if print("noise")`,
      'main_test.rego': 'package main\ntest_it if { parse_config("json", "{}") == {} }',
      'acls.yaml': 'acls: [private]',
      'README.md': 'package main',
    },
  ],
};

it.each(Object.entries(AS_CONFTEST))('gives the verdict of real conftest for %s', async (_, [files, ...flags]) => {
  const machine = new Machine();
  for (const [name, text] of Object.entries(files)) machine.write(`policy/${name}`, text);
  machine.write('plan.json', PLAN);
  const args = ['test', '--all-namespaces', '--no-fail', '--data=policy', '--output=json', ...flags, 'plan.json'];
  const { stdout } = await promisify(execFile)(conftest, args, { cwd: machine.dir, env: { HOME: machine.dir } });
  const expected = JSON.parse(stdout).flatMap(({ failures = [], warnings = [] }: any) => [
    ...failures.map(({ msg }: any) => `Deny: ${msg}`),
    ...warnings.map(({ msg }: any) => `Warn: ${msg}`),
  ]);
  expect(expected.length).toBeGreaterThan(0);
  expect(await judge(files)).toEqual(expected.sort());
});

it('gives rules their context, knows hold, and masks what they quote', async () => {
  const rules = `hold_prod contains data.terrapulse.stack.name if data.terrapulse.stack.labels.env == "prod"
    warn contains sprintf("%v", [input.resource_changes[0].change.after])
    deny contains base64.encode(input.resource_changes[0].change.after.key)
    deny contains upper(input.resource_changes[0].change.after.key) if not data.optional`;
  expect(await judge(main(rules))).toEqual([
    'Deny: ***',
    'Deny: ***',
    'Hold: app',
    'Warn: {"acl": "public-read", "key": "***"}',
  ]);
});

it('counts the rules that conftest would pass because they are not sets', async () => {
  const rules = `deny if { ${PUBLIC} }\nviolation[r.address] if { ${PUBLIC} }\nwarn := "text" if { ${PUBLIC} }\ndefault hold := false\nhold if input.errored`;
  expect(await judge(main(rules))).toEqual([
    'Deny: The rule main.deny matches.',
    'Deny: aws_s3_bucket.site',
    'Warn: text',
  ]);
});

it('counts a rule with no condition, but not a setting', async () => {
  const rules = 'hold if true\ndeny := "frozen"\nhold_days := 7\nwarn_prefix := "a"\nwarn contains "set"';
  expect(await judge(main(rules))).toEqual(['Deny: frozen', 'Hold: The rule main.hold matches.', 'Warn: set']);
});

it('warns of a function that failed, unless a value only had the wrong type', async () => {
  const rules = `after := input.resource_changes[0].change.after
    deny contains "a" if to_number(after.key) > 5
    deny contains "b" if startswith(after, "a")`;
  expect(await judge(main(rules))).toEqual([
    expect.stringMatching(/^Warn: A rule may have missed something: main.rego:3: to_number.*"\*\*\*"/),
  ]);
});

it('reads files as Windows saves them, and only the packages that are named', async () => {
  const files = { ...main('deny contains "main"'), 'b.rego': '\ufeffpackage b\r\ndeny contains "b"\r\n' };
  expect(await judge(files, { packages: ['b'] })).toEqual(['Deny: b']);
});

describe('is an error, and never a pass,', () => {
  it.each<[string, Record<string, string>, string | RegExp, object?]>([
    ['with a syntax error', main('deny contains m if {\n m := \n}'), /does not compile: main\.rego:4: /],
    ['with a misspelt function', main('deny contains m if m := sprint("a")'), 'main.rego:2: undefined function sprint'],
    ['with an error in the old syntax', main('deny[m] { m := nope("a") }'), 'main.rego:2: undefined function nope'],
    ['with no rule', main('denny contains "a"\ndefault deny := false'), 'no rule named deny, violation, warn or hold'],
    ['that is given no plan', main('deny contains input.errored'), 'is not a plan', { plan: '{}' }],
    ['with a function for a rule', main('warn contains "a"\ndeny(x) if x'), 'Its deny is a function'],
    [
      'with one file for Scalr',
      { ...main('deny contains input.errored'), 'b.rego': 'package main\ndeny contains input.tfplan.x' },
      'input.tfplan',
    ],
    [
      'whose data has lost its folder',
      { ...main('deny contains x if some x in data.lists.banned'), 'd.json': '{"banned":["a"]}' },
      'data.lists, which none',
    ],
    [
      'that lacks a library',
      { ...main('import data.lib.s3\ndeny contains s3.x'), 'b.rego': 'package lib.ec2' },
      'data.lib.s3, which none',
    ],
    ['with a misspelt context', main('deny contains data.terrapulse.stack.label.env'), 'data.terrapulse.stack.label,'],
    ['with only tests', { 'a_test.rego': 'package main' }, 'no .rego file other than tests'],
    ['with a misspelt package', main('deny contains "a"'), 'in package mian', { packages: ['main', 'mian'] }],
    [
      'for HCP Terraform',
      main('deny contains r.address if some r in input.plan.resource_changes'),
      'It reads input.plan',
    ],
    ['for Scalr', main('import input.tfplan as p\ndeny contains r if some r in p.resource_changes'), 'input.tfplan'],
    ['with Rego in a file of another name', { ...main('deny contains "a"'), s3: 'package s3' }, 'must end in .rego'],
    ['with a file outside its folder', { '../a.rego': 'package main' }, 'needs a name of letters'],
    ['with broken data', { ...main('deny contains "a"'), 'data.json': '{' }, /does not compile: .*data\.json/s],
    [
      'with a conflict',
      main('x := r.address if some r in input.resource_changes\ndeny contains x'),
      'could not be evaluated',
    ],
    ['that reads the environment', main('deny contains opa.runtime().env.HOME'), 'opa.runtime is not available'],
    ['that reads a file', main('deny contains json.match_schema({}, {"$ref": "file:///a"})'), 'is not available'],
    [
      'that takes too long',
      main('r := numbers.range(1, 9999)\ndeny contains a if { some a in r; some b in r; some c in r; a + b + c < 0 }'),
      'did not finish within 2s',
      { timeoutMs: 2000 },
    ],
    [
      'that takes too much memory',
      main('deny contains count(numbers.range(1, 1e9))'),
      'more than its 128 MiB',
      { memoryBytes: 2 ** 27 },
    ],
  ])('a Policy %s', async (_, files, message, options) => {
    await expect(judge(files, options)).rejects.toThrow(message);
  });

  it('a Policy that would use the network', async () => {
    let requests = 0;
    const address = await listen(createServer((_, response) => response.end(String(++requests))));
    const rules = `deny contains "a" if http.send({"method": "GET", "url": "http://${address}"}).status_code == 500`;
    await expect(judge(main(rules))).rejects.toThrow('http.send is not available');
    expect(requests).toBe(0);
  });
});
