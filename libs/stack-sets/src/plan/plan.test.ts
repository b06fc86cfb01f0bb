import { checkTemplate, describeProblem, stackSetSpec } from '@terrapulse/api';
import { Inputs, versionOfFiles } from '@terrapulse/inputs';
import { DEFAULT_LIMITS } from '@terrapulse/platform';
import { afterAll, describe, expect, it } from 'vitest';
import { Roots } from '../scan/roots';
import { scanSource } from '../scan/scan';
import { newStack, updatedStack, suspendedStack } from './generated';
import { planSet } from './plan';

const inputs = new Inputs({ limits: DEFAULT_LIMITS } as any);
afterAll(() => inputs.stop());

const ROOT = 'resource "terraform_data" "a" {}';
const calls = (...sources: string[]) =>
  sources.map((source, index) => `module "m${index}" {\n  source = "${source}"\n}\n`).join('');
const source = { git: { url: 'https://git.example.com/infra.git' } };

/** A namespace with one StackSet, whose plans are carried out in memory. */
class World {
  stacks: any[] = [];
  status: object = {};
  constructor(public spec: object = {}) {}

  async sync(files: Record<string, string>, units: any[] = []) {
    const version = await versionOfFiles(
      'the source',
      Object.entries(files).map(([path, text]) => ({ path, kind: 'file', content: Buffer.from(text) })),
    );
    const set: any = {
      metadata: { namespace: 'ns', name: 'set' },
      spec: stackSetSpec.parse({ source, ...this.spec }),
      status: this.status,
    };
    const listed = new Map(units.map((unit) => [unit.path, { dependencies: [], includes: [], reading: [], ...unit }]));
    const plan = await planSet(set, await scanSource(await Roots.find(set.spec, version, inputs), listed), this.stacks);
    this.status = { keptNames: plan.keptNames };
    const holds: Record<string, string> = {};
    for (const action of plan.actions) {
      if (action.type === 'create') {
        const stack: any = newStack({ namespace: 'ns', name: action.member.name }, action.generated);
        this.stacks.push(stack);
        if (action.hold) holds[action.member.name] = action.hold;
      } else {
        const changed =
          action.type === 'update'
            ? updatedStack(action.stack, action.generated)
            : suspendedStack(action.stack, action.why);
        this.stacks[this.stacks.indexOf(action.stack)] = changed;
      }
    }
    const problems = Object.fromEntries(
      plan.problems.map(({ path, reason, message }) => [path, `${reason}: ${message}`]),
    );
    return { ...plan, holds, problems };
  }

  each(pick: (spec: any, metadata: any) => unknown) {
    return Object.fromEntries(this.stacks.map(({ metadata, spec }) => [metadata.name, pick(spec, metadata)]));
  }

  paths() {
    return this.each(({ path, suspend }) => (suspend ? `${path} suspended` : path));
  }
}

describe('folders that may be modules', () => {
  it('makes a Stack for each root, and lists the folders that it skipped', async () => {
    const world = new World();
    const { skipped } = await world.sync({ 'envs/Prod_EU/main.tf': calls('../../net'), 'net/main.tf': ROOT });
    expect(world.each(({ path, watchPaths }) => ({ path, watchPaths }))).toEqual({
      'set-envs-prod-eu': { path: 'envs/Prod_EU', watchPaths: ['net'] },
    });
    expect(skipped.map(({ path }) => path)).toEqual(['net']);
  });

  it('does not take a module for a root while its only caller has a syntax error', async () => {
    const world = new World();
    const files = { 'app/main.tf': calls('../net'), 'net/main.tf': ROOT };
    await world.sync(files);
    const { problems } = await world.sync({ ...files, 'app/main.tf': `${calls('../net')}}`, 'new/main.tf': ROOT });
    expect(world.each(({ watchPaths }) => watchPaths)).toEqual({ 'set-app': undefined, 'set-new': [] });
    expect(problems).toEqual({ net: expect.stringContaining('may be a module of app/main.tf') });
  });

  it('holds the first plan of a module that nothing calls any more', async () => {
    const world = new World();
    const modules = { 'app/inner/main.tf': ROOT, 'net/main.tf': calls('./sub'), 'net/sub/main.tf': ROOT };
    await world.sync({ ...modules, 'app/main.tf': calls('../net', './inner') });
    const { holds } = await world.sync({ ...modules, 'app/main.tf': ROOT, 'net/main.tf': ROOT, 'new/main.tf': ROOT });
    const held = expect.stringContaining('was a module');
    expect(holds).toEqual({ 'set-app-inner': held, 'set-net': held, 'set-net-sub': held });
  });
});

describe('templates', () => {
  it('fills in placeholders and overrides, and leaves the templates of a Run alone', async () => {
    const world = new World({
      template: {
        metadata: {
          name: '${{ .folder.name }}-${{ index .folder.parts 1 }}',
          labels: { env: '${{ index .folder.parts 1 }}' },
        },
        spec: {
          approval: { mode: 'Auto', expiresAfter: '1h' },
          healthChecks: [{ name: 'up', http: 'http://${{ .host }}/${{ .folder.slug }}' }],
        },
      },
      overrides: [{ paths: ['envs/prod'], spec: { approval: { mode: 'Manual' } } }],
    });
    const { problems } = await world.sync({
      'envs/dev/app/main.tf': ROOT,
      'envs/prod/app/main.tf': ROOT,
      'top/main.tf': ROOT,
    });
    expect(world.each(({ approval }, { labels }) => ({ ...approval, env: labels.env }))).toEqual({
      'app-dev': { mode: 'Auto', expiresAfter: '1h', env: 'dev' },
      'app-prod': { mode: 'Manual', expiresAfter: '1h', env: 'prod' },
    });
    expect(world.stacks[0].spec.healthChecks[0].http).toBe('http://${{ .host }}/envs-dev-app');
    expect(Object.keys(problems)).toEqual(['top']);
  });

  it('names the mistakes that every folder would have', () => {
    const spec = stackSetSpec.parse({
      source,
      template: { spec: { aproval: {}, path: 'a', vars: { a: '${{ .path }}' }, workspace: '${{ .variant }}' } },
      overrides: [{ paths: ['a'], spec: { approval: { mode: 'auto' } } }],
    });
    expect(checkTemplate(spec).map(describeProblem)).toEqual([
      expect.stringContaining('spec.template.spec.vars.a: ${{ .path }} has no value'),
      expect.stringContaining('spec.template.spec.path: is chosen by the StackSet'),
      'spec.template.spec.aproval: is not a field; did you mean "approval"?',
      'spec.overrides.0.spec.approval.mode: cannot be "auto"; did you mean "Auto"?',
    ]);
  });

  it('leaves a destroy to a person, in every mode', async () => {
    const overrides = [{ paths: ['net'], spec: { destroy: true } }];
    const world = new World({ template: { spec: { approval: { mode: 'Auto' } } }, overrides });
    await world.sync({ 'app/main.tf': ROOT, 'net/main.tf': ROOT });
    expect(world.each(({ approval }) => approval.mode)).toEqual({ 'set-app': 'Auto', 'set-net': 'Manual' });
  });

  it('makes a Stack for each workspace or variables file', async () => {
    const world = new World({
      variants: [
        { paths: ['a'], workspaces: ['dev', 'prod'] },
        { paths: ['b', 'c'], varFiles: '*.tfvars' },
      ],
      overrides: [{ paths: ['**'], variants: ['prod'], spec: { vars: { size: 3 } } }],
    });
    const { problems } = await world.sync({
      'a/main.tf': ROOT,
      'b/main.tf': ROOT,
      'b/eu.tfvars': '',
      'b/terraform.tfvars': '',
      'c/main.tf': ROOT,
    });
    expect(world.each(({ workspace, varsFrom, vars }) => ({ workspace, varsFrom, vars }))).toEqual({
      'set-a-dev': { workspace: 'dev' },
      'set-a-prod': { workspace: 'prod', vars: { size: 3 } },
      'set-b-eu': { varsFrom: [{ file: 'b/eu.tfvars' }] },
    });
    expect(problems).toEqual({ c: expect.stringContaining('No file matches varFiles') });
  });

  it("keeps a Stack's name, and a person's suspension and labels, when the template changes", async () => {
    const world = new World({ template: { metadata: { labels: { old: 'x' } } } });
    await world.sync({ 'a/main.tf': ROOT });
    Object.assign(world.stacks[0].spec, { suspend: true });
    world.stacks[0].metadata.labels.mine = 'y';
    expect((await world.sync({ 'a/main.tf': ROOT })).actions).toEqual([]);
    world.spec = { template: { metadata: { name: 'other', labels: { new: 'z' } }, spec: { suspend: false } } };
    await world.sync({ 'a/main.tf': ROOT });
    expect(world.each(({ suspend }, { labels }) => ({ suspend, labels: Object.keys(labels).sort() }))).toEqual({
      'set-a': { suspend: true, labels: ['mine', 'new', 'terrapulse.dev/stack-set'] },
    });
  });
});

describe('names and owners', () => {
  it('refuses colliding names, but lets an existing Stack keep its own', async () => {
    const world = new World();
    await world.sync({ 'x/y-z/main.tf': ROOT });
    const { problems } = await world.sync({
      'a/b-c/main.tf': ROOT,
      'a-b/c/main.tf': ROOT,
      'x/y-z/main.tf': ROOT,
      'x-y/z/main.tf': ROOT,
    });
    expect(world.paths()).toEqual({ 'set-x-y-z': 'x/y-z' });
    expect(Object.keys(problems)).toEqual(['a-b/c', 'a/b-c', 'x-y/z']);
  });

  it.each(['/git/infra', 'file:///git/infra/', '/git/infra/.git'])('knows %s for the same repository', async (url) => {
    const world = new World({ source: { git: { url: 'file:///git/infra.git' } } });
    world.stacks = [{ metadata: { namespace: 'ns', name: 'other' }, spec: { source: { git: { url } }, path: 'a' } }];
    expect((await world.sync({ 'a/main.tf': ROOT })).problems).toEqual({ a: expect.stringContaining('already runs') });
  });

  it('never takes over or duplicates a Stack that it did not make', async () => {
    const world = new World();
    const own = (name: string, spec: object) => ({ metadata: { namespace: 'ns', name }, spec });
    const ssh = { git: { url: 'git@git.example.com:infra' } };
    const before = [
      own('set-a', { source: { inline: {} } }),
      own('by-hand', { source: ssh, path: './b/' }),
      own('staging', { source, path: 'c', vars: { env: 'staging' } }),
    ];
    world.stacks = structuredClone(before);
    const { problems, holds } = await world.sync({ 'a/main.tf': ROOT, 'b/main.tf': ROOT, 'c/main.tf': ROOT });
    expect(world.stacks.slice(0, 3)).toEqual(before);
    expect({ problems, holds }).toEqual({
      problems: {
        a: expect.stringContaining('Another Stack is named set-a'),
        b: expect.stringContaining('Stack by-hand already runs'),
      },
      holds: { 'set-c': expect.stringContaining('Stack staging runs the same folder') },
    });
  });
});

describe('folders that go away', () => {
  it('suspends their Stacks, and resumes only those that it suspended', async () => {
    const world = new World();
    const files = { 'a/main.tf': ROOT, 'b/main.tf': ROOT };
    await world.sync(files);
    world.stacks[1].spec.suspend = true;
    await world.sync({});
    expect(world.paths()).toEqual({ 'set-a': 'a suspended', 'set-b': 'b suspended' });
    expect((await world.sync(files)).problems).toEqual({});
    expect(world.paths()).toEqual({ 'set-a': 'a', 'set-b': 'b suspended' });
  });

  it('moves Stacks with spec.renames, and keeps the key of their state', async () => {
    const template = {
      spec: { backend: { config: { key: '${{ .folder.path }}' } }, vars: { at: '${{ .folder.path }}' } },
    };
    const world = new World({ template, renames: [{ from: 'old', to: 'new/' }] });
    await world.sync({ 'old/a/main.tf': ROOT });
    await world.sync({ 'new/a/main.tf': ROOT });
    world.spec = { template };
    expect((await world.sync({ 'new/a/main.tf': ROOT })).actions).toEqual([]);
    expect(world.each(({ path, backend, vars }) => [path, backend.config.key, vars.at])).toEqual({
      'set-old-a': ['new/a', 'old/a', 'new/a'],
    });
  });

  it('does not give a vanished Stack to another folder that would get its name, and keeps it suspended', async () => {
    const world = new World({ template: { metadata: { name: '${{ .folder.name }}' } } });
    await world.sync({ 'dev/app/main.tf': ROOT });
    await world.sync({ 'prod/app/main.tf': ROOT });
    world.stacks[0].spec.suspend = undefined;
    const { problems } = await world.sync({ 'prod/app/main.tf': ROOT });
    expect(world.paths()).toEqual({ app: 'dev/app suspended' });
    expect(problems['prod/app']).toContain('add it to spec.renames');
  });

  it('makes a deleted Stack again with the name and state that it had before a rename', async () => {
    const template = { spec: { backend: { config: { key: '${{ .folder.path }}' } } } };
    const world = new World({ template, renames: [{ from: 'old', to: 'new' }] });
    await world.sync({ 'old/main.tf': ROOT });
    await world.sync({ 'new/main.tf': ROOT });
    world.stacks = [];
    expect((await world.sync({ 'new/main.tf': ROOT })).holds).toEqual({});
    expect(world.each(({ backend }) => backend.config.key)).toEqual({ 'set-old': 'old' });
    Object.assign(world, { stacks: [], status: {} });
    const { holds } = await world.sync({ 'new/main.tf': ROOT });
    expect(holds).toEqual({ 'set-new': expect.stringContaining('may have moved from old') });
  });

  it('holds a folder that may have moved here from another set', async () => {
    const world = new World({ include: ['prod'] });
    const metadata = { namespace: 'ns', name: 'staging-db' };
    world.stacks = [{ metadata, spec: { source, path: 'staging/db' }, status: { lastRun: {} } }];
    const { holds } = await world.sync({ 'prod/db/main.tf': ROOT });
    expect(holds).toEqual({ 'set-prod-db': expect.stringContaining('lost the folders staging/db') });
  });
});

describe('Terragrunt units', () => {
  const files = {
    'terragrunt.hcl': 'inputs = yamldecode(file("${get_parent_terragrunt_dir()}/common.yaml"))',
    'common.yaml': '',
    'live/vpc/terragrunt.hcl': 'terraform { source = "${get_repo_root()}/code//vpc" }',
    'live/db/terragrunt.hcl': 'dependency "vpc" { config_path = "../vpc" }\nterraform { source = "../../code/db" }',
    'code/vpc/main.tf': calls('../tags'),
    'code/db/main.tf': ROOT,
    'code/tags/main.tf': ROOT,
  };
  const child = { includes: ['terragrunt.hcl'], reading: ['terragrunt.hcl'] };
  const db = { path: 'live/db', ...child, dependencies: ['live/vpc'] };

  it('watches what a unit reads, and skips a parent configuration and the modules', async () => {
    const world = new World();
    await world.sync(files, [{ path: '.', problem: 'no account.hcl' }, { path: 'live/vpc', ...child }, db]);
    expect(world.each(({ watchPaths, dependsOn }) => ({ watchPaths, dependsOn }))).toEqual({
      'set-live-db': {
        watchPaths: ['code/db', 'common.yaml', 'terragrunt.hcl'],
        dependsOn: [{ name: 'set-live-vpc' }],
      },
      'set-live-vpc': { watchPaths: ['code/tags', 'code/vpc', 'common.yaml', 'terragrunt.hcl'] },
    });
  });

  it('finds a dependency in a file that a unit only reads, and refuses one that is computed', async () => {
    const reader = { path: 'live/db', reading: ['live/deps.hcl'] };
    const withPath = (path: string) => ({ ...files, 'live/deps.hcl': `dependency "vpc" { config_path = "${path}" }` });
    const world = new World({ include: ['live'] });
    await world.sync(withPath('${get_terragrunt_dir()}/vpc'), [{ path: 'live/vpc' }, reader]);
    expect(world.each(({ dependsOn }) => dependsOn)).toEqual({ 'set-live-db': [{ name: 'set-live-vpc' }] });
    const { problems } = await world.sync(withPath('${local.where}'), [{ path: 'live/vpc' }, reader]);
    expect(problems).toEqual({ 'live/db': expect.stringContaining('whose path is computed') });
  });

  it('suspends the Stack of a unit that has come to exclude itself', async () => {
    const world = new World({ include: ['live/vpc'] });
    await world.sync(files, [{ path: 'live/vpc' }]);
    await world.sync(files, [{ path: 'live/vpc', isExcluded: true }]);
    expect(world.paths()).toEqual({ 'set-live-vpc': 'live/vpc suspended' });
  });

  it('makes a unit wait for a dependency that cannot be parsed', async () => {
    const world = new World();
    const { problems } = await world.sync(files, [{ path: 'live/vpc', problem: 'Unclosed block' }, db]);
    expect(problems).toEqual({ 'live/vpc': expect.stringContaining('Unclosed block') });
    expect(world.each(({ dependsOn }) => dependsOn)).toEqual({ 'set-live-db': [{ name: 'set-live-vpc' }] });
  });
});
