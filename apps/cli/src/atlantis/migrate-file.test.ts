import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { stackSetSpec, stackSpec } from '@terrapulse/api';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { parse } from 'yaml';
import type { AtlantisFlags } from './convert';
import { migrateAtlantisFile } from './migrate-file';

const URL = 'https://git.example.com/acme/infra.git';

/** Creates a clone on the branch `main` with these empty files, and returns the path for its atlantis.yaml. */
function cloneWith(files: string[], url = URL): string {
  const root = mkdtempSync(join(tmpdir(), 'terrapulse-atlantis-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  execFileSync('git', ['init', '-q', '-b', 'main', root]);
  if (url) execFileSync('git', ['-C', root, 'remote', 'add', 'origin', url]);
  for (const file of files) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), '');
  }
  return join(root, 'atlantis.yaml');
}

async function migrate(
  text: string,
  { path = '-', ...flags }: AtlantisFlags & { path?: string } = { repository: URL },
) {
  const lines: string[] = [];
  const spy = vi.spyOn(console, 'error').mockImplementation((line: string) => void lines.push(line));
  const problems: string[] = [];
  const file = { path, label: 'atlantis.yaml', bytes: Buffer.from(`version: 3\n${text}`) };
  const documents = await migrateAtlantisFile(file, { flags, problems, printed: new Map() });
  spy.mockRestore();
  const objects = documents.map((document) => parse(document, { version: '1.1' }));
  for (const { kind, spec } of objects) (kind === 'Stack' ? stackSpec : stackSetSpec).parse(spec);
  const specs = Object.fromEntries(objects.map(({ metadata, spec }) => [metadata.name, spec]));
  return { specs, problems, remarks: lines.join('\n') };
}

async function withWorkflow(plan: unknown[], { apply = ['apply'] as unknown[], project = {} } = {}) {
  const projects = [{ name: 'app', dir: 'envs/app', workspace: 'prod', workflow: 'own', ...project }];
  const workflows = { own: { plan: { steps: plan }, apply: { steps: apply } } };
  const text = `projects: ${JSON.stringify(projects)}\nworkflows: ${JSON.stringify(workflows)}`;
  const { specs, remarks } = await migrate(text, { path: cloneWith(['envs/app/main.tf']) });
  return { spec: specs['app'], remarks };
}

describe('projects', () => {
  it('become Stacks that need their state and an approval, with anchors and merge keys', async () => {
    const { specs } = await migrate(
      `projects:
        - &base
          name: Net/Coré
          dir: ./net/
          terraform_version: 1.10
          autoplan: { enabled: yes, when_modified: ['*.tf', '../modules/**.tf', '../v[12]/*'] }
        - <<: *base
          name: no
          workspace: prod
          terraform_version: v1.9.1
          terraform_distribution: opentofu
          depends_on: [Net/Coré]`,
      { path: cloneWith(['net/main.tf', 'net/env/prod.tfvars']) },
    );
    expect(specs['net-core']).toEqual({
      source: { git: { url: URL, branch: 'main' } },
      path: 'net',
      watchPaths: ['net', 'modules/**/*.tf', 'v?/*'],
      engine: { name: 'terraform', version: '1.10' },
      backend: { mode: 'Module', requireExistingState: true },
      approval: { mode: 'Manual', holdAdopted: true },
    });
    expect(specs['no']).toMatchObject({
      workspace: 'prod',
      engine: { name: 'tofu', version: '1.9.1' },
      varsFrom: [{ file: 'net/env/prod.tfvars' }],
      dependsOn: [{ name: 'net-core' }],
    });
  });

  it('with a glob give a Stack for each module, which the next group waits for', async () => {
    const { specs } = await migrate('projects: [{dir: "{envs,old}/*"}, {dir: dns, execution_order_group: 5}]', {
      path: cloneWith(['envs/a/main.tf', 'envs/b/main.tf.json', 'envs/docs/README.md', 'envs/a/sub/main.tf']),
    });
    expect(Object.keys(specs)).toEqual(['envs-a', 'envs-b', 'dns']);
    expect(specs['dns'].dependsOn).toEqual([{ name: 'envs-a' }, { name: 'envs-b' }]);
  });

  it('wait only for what they watch in a group that is too large to list', async () => {
    const first = Array.from({ length: 65 }, (_, index) => ({ dir: `unit${index}` }));
    const last = { dir: 'last', execution_order_group: 1, autoplan: { when_modified: ['../unit7/terragrunt.hcl'] } };
    const { specs, remarks } = await migrate(`projects: ${JSON.stringify([...first, last])}`);
    expect(specs['last'].dependsOn).toEqual([{ name: 'unit7' }]);
    expect(remarks).toContain('cannot list all of execution_order_group 0');
  });

  it('get distinct names, and are suspended if they share a state or wait for themselves', async () => {
    const { specs } = await migrate(`projects: [{dir: a/b}, {dir: a_b}, {name: one, dir: c}, {name: two, dir: c},
      {name: loop, dir: d, depends_on: [loop]}]`);
    const names = Object.keys(specs);
    expect(names.filter((name) => name.startsWith('a-b-'))).toHaveLength(2);
    expect(names.filter((name) => specs[name].suspend)).toEqual(['one', 'two', 'loop']);
  });

  it('follow only a branch that their pattern allows', async () => {
    const { specs, problems } = await migrate(
      'projects:\n- {dir: a, branch: /^prod$/}\n- {dir: b, branch: /main|master/}\n- {dir: c, branch: /release-.*/}',
      { path: cloneWith([]) },
    );
    expect(Object.values(specs).map(({ source }) => source.git.branch)).toEqual(['prod', 'main']);
    expect(problems).toEqual([expect.stringContaining('atlantis.yaml:5: branch /release-.*/ does not match main')]);
  });

  it('that need an approved pull request are Reviewed, given previews', async () => {
    const text = 'projects: [{dir: a, apply_requirements: [approved]}, {dir: b}]';
    const { specs } = await migrate(text, { repository: URL, previews: 'GitLab' });
    expect(specs).toMatchObject({ a: { approval: { mode: 'Reviewed' } }, b: { approval: { mode: 'Manual' } } });
    expect((await migrate(text)).specs['a'].approval.mode).toBe('Manual');
  });

  it('that Atlantis discovers become a StackSet, without the listed ones', async () => {
    const { specs } = await migrate('autodiscover: {mode: enabled, ignore_paths: ["old/**"]}\nprojects: [{dir: a}]');
    expect(specs['infra']).toMatchObject({
      exclude: ['old', 'a'],
      template: { spec: { engine: { name: 'terraform' }, backend: { requireExistingState: true } } },
    });
    stackSpec.parse({ source: specs['infra'].source, ...specs['infra'].template.spec });
    expect(Object.keys((await migrate('')).specs)).toEqual(['infra']);
    expect((await migrate('autodiscover: {ignore_paths: ["v[12]"]}')).specs['infra'].dryRun).toBe(true);
  });
});

describe('a workflow', () => {
  it('gives its arguments to the Stack, in the order that decides which value wins', async () => {
    const { spec } = await withWorkflow([
      { init: { extra_args: ['-backend-config', '../$WORKSPACE.hcl', '-backend-config="key=a b"', '-upgrade'] } },
      { plan: { extra_args: ['-var', 'a=1', '-var-file x.tfvars', "-var 'b=2 3'", '-lock false', '-parallelism=3'] } },
    ]);
    expect(spec).toMatchObject({
      engine: { upgrade: true, parallelism: 3 },
      backend: { configFiles: ['envs/prod.hcl'], config: { key: 'a b' } },
      varsFrom: [{ values: { a: '1' } }, { file: 'envs/app/x.tfvars' }],
      vars: { b: '2 3' },
    });
    expect(spec.suspend).toBeUndefined();
    const targeted = await withWorkflow([{ plan: { extra_args: ['-target=a.b["c"]', `-target 'module.d["e"]'`] } }]);
    expect(targeted.spec.targets).toEqual(['a.b["c"]', 'module.d["e"]']);
  });

  it("runs Terragrunt in the default workspace, whatever the project's is", async () => {
    const env = { env: { name: 'TG_TF_PATH', command: 'echo "tofu${ATLANTIS_TERRAFORM_VERSION}"' } };
    const run = "terragrunt plan -input=false $(printf '%s' $COMMENT_ARGS | sed 's/,/ /g') \\\n  -out $PLANFILE";
    const { spec } = await withWorkflow(
      [env, { run: { command: run, output: 'hide' } }, { run: 'terragrunt show -json $PLANFILE > $SHOWFILE' }],
      { apply: [env, { run: 'terragrunt apply $PLANFILE' }] },
    );
    const { engine, workspace, suspend, approval } = spec;
    expect({ engine, workspace, suspend, mode: approval.mode }).toEqual({
      engine: { name: 'tofu', terragrunt: {} },
      mode: 'Manual',
    });
    const selects = await withWorkflow([
      { run: 'tofu workspace select $WORKSPACE || tofu workspace new $WORKSPACE; tofu plan' },
    ]);
    expect({ workspace: selects.spec.workspace, suspend: selects.spec.suspend }).toEqual({ workspace: 'prod' });
  });

  it.each<[string, unknown[], unknown[]?]>([
    ['./render.sh', [{ run: './render.sh' }, 'plan']],
    ['echo a > a.auto.tfvars', [{ run: 'echo a > a.auto.tfvars' }, 'plan']],
    ['TF_VAR_a', [{ env: { name: 'TF_VAR_a', command: 'vault read a' } }, 'plan']],
    ['multienv', [{ multienv: './env.sh' }, 'plan']],
    ['a=$SECRET', [{ plan: { extra_args: ['-var', 'a=$SECRET'] } }]],
    ['-destroy', [{ plan: { extra_args: ['-destroy'] } }]],
    ['-refresh=false', [{ plan: { extra_args: ['-refresh=false'] } }]],
    ['/etc/a.tfvars', [{ plan: { extra_args: ['-var-file=/etc/a.tfvars'] } }]],
    ['-all', [{ run: 'terragrunt run --all -- plan' }]],
    ['no plan step', ['init']],
    ['more than once', ['plan', 'plan']],
    ['AWS_PROFILE', ['plan'], [{ env: { name: 'AWS_PROFILE', value: 'writer' } }, 'apply']],
    ['-var=a=…', ['plan'], [{ run: 'terraform apply -auto-approve -var a=1' }]],
  ])('suspends the Stack and names %s', async (named, plan, apply) => {
    const { spec, remarks } = await withWorkflow(plan, { apply });
    expect(spec.suspend).toBe(true);
    expect(remarks).toContain(named);
  });

  it('only names a step after the apply, and is PlanOnly without an apply', async () => {
    const { spec, remarks } = await withWorkflow(['plan'], { apply: ['apply', { run: './notify.sh' }] });
    expect(spec.suspend).toBeUndefined();
    expect(remarks).toContain('`./notify.sh` is not carried over');
    expect((await withWorkflow(['plan'], { apply: [] })).spec.approval.mode).toBe('PlanOnly');
  });

  it("that is on the server suspends the Stack, which is a Terragrunt unit if the folder's files say so", async () => {
    const path = cloneWith(['a/terragrunt.hcl', 'b/terragrunt.hcl']);
    const { specs } = await migrate('projects: [{dir: a, workflow: theirs}, {dir: b}]', { path });
    expect(specs).toMatchObject({ a: { suspend: true }, b: { engine: { terragrunt: {} } } });
    expect(specs['b'].suspend).toBeUndefined();
    const generated = await migrate("projects: [{dir: a, workspace: live_a, autoplan: {when_modified: ['*.hcl']}}]");
    const { engine, workspace, suspend } = generated.specs['a-live-a'];
    expect({ terragrunt: engine.terragrunt, workspace, suspend }).toEqual({ terragrunt: {}, suspend: true });
  });
});

it.each([
  ['https://ci:p@ss@git.example.com/a.git?token=x', 'https://git.example.com/a.git'],
  ['ssh://git:pass@git.example.com:22/a.git', 'ssh://git@git.example.com:22/a.git'],
  ['git@git.example.com:a.git', 'git@git.example.com:a.git'],
])('takes the URL %s from the clone, without its login', async (url, printed) => {
  expect((await migrate('', { path: cloneWith([], url) })).specs['a'].source.git.url).toBe(printed);
});

it('asks for the URL if there is no clone or no remote', async () => {
  for (const path of ['-', cloneWith([], '')])
    expect((await migrate('', { path })).problems).toEqual([expect.stringContaining('--repository')]);
});

it.each([
  ['project: [{dir: a}]', ':2: project: is not a field; did you mean "projects"?'],
  ['projects:\n- dir: a\n  worksapce: b', ':4: projects.0.worksapce: is not a field; did you mean "workspace"?'],
  ['projects:\n- dir: ../a', ':3: projects.0.dir: cannot contain ".."'],
  ['projects:\n- {dir: a, workspace: "a b"}', ':3: Stack a-a-b: spec.workspace: must be letters'],
  ['workflows: {a: {plan: {steps: [plna]}}}', 'steps.0: "plna" is not a step'],
  ['repos: []', "the Atlantis server's config"],
  ['---\nprojects: []', ':3: a second document'],
])('prints nothing for %j, and names the mistake', async (text, problem) => {
  expect(await migrate(text)).toMatchObject({ specs: {}, problems: [expect.stringContaining(problem)] });
});
