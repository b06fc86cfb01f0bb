import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { privateHost } from '../support/hosts';
import { Machine } from '../support/machine';
import { list, secret } from '../support/stacks';

const TERRAFORM = (name: string, more = '') => `apiVersion: infra.contrib.fluxcd.io/v1alpha2
kind: Terraform
metadata:
  name: ${name}
  labels: {team: a, kustomize.toolkit.fluxcd.io/name: infra}
spec:
  interval: 1m
  sourceRef: {kind: GitRepository, name: repo}
${more}`;

/** Parses the documents as YAML 1.1, as kubectl does. */
const stacksIn = (yaml: string) => parseAllDocuments(yaml, { version: '1.1' }).map((document) => document.toJS());

it('prints a Stack for each Terraform object in a repository, and reads YAML values as kubectl does', async () => {
  const machine = new Machine();
  machine.write(
    'repo/a/app.yaml',
    `kind: ConfigMap\n---\n${TERRAFORM('app', '  vars: [{name: v, value: [yes, "no", 0644]}]\n  branchPlanner: {}')}`,
  );
  machine.write('repo/b/glass.yml', `\ufeff${TERRAFORM('glass', '  breakTheGlass: true').replaceAll('\n', '\r\n')}`);
  machine.write('repo/chart/templates/x.yaml', '{{ not: [yaml');
  const { code, stdout, stderr } = await machine.cli('migrate', '-f', 'repo', '-n', 'team-a');
  expect([code, stderr]).toEqual([
    0,
    expect.stringMatching(/app\.yaml:3: Terraform app: spec\.branchPlanner[^]*glass: spec\.breakTheGlass/),
  ]);
  expect(stdout).toContain('# spec.branchPlanner: pull requests get no plans until');
  const [app, glass] = stacksIn(stdout);
  expect([app.metadata, app.spec.varsFrom, app.spec.suspend, glass.spec.suspend]).toEqual([
    {
      name: 'app',
      namespace: 'team-a',
      labels: { team: 'a' },
      annotations: { 'terrapulse.dev/migrated-from': 'Terraform' },
    },
    [{ values: { v: [true, 'no', 420] } }],
    undefined,
    true,
  ]);
});

it("turns the previews annotation into spec.previews, and leaves out the branch planner's copies", async () => {
  const machine = new Machine();
  const annotated = "  annotations: {terrapulse.dev/previews: '{forge: GitHub, useApplyIdentity: true}'}\nspec:";
  const copy = TERRAFORM('app-pr-4').replace('team: a', 'infra.weave.works/branch-planner: "true"');
  machine.write('all.yaml', `${TERRAFORM('app').replace('spec:', annotated)}---\n${copy}`);
  const { code, stdout, stderr } = await machine.cli('migrate', '-f', 'all.yaml');
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('app-pr-4: is left out') });
  expect(stacksIn(stdout).map(({ metadata, spec }) => [metadata.annotations, spec.previews])).toEqual([
    [
      { 'terrapulse.dev/migrated-from': 'Terraform' },
      { forge: 'GitHub', secretRef: { name: 'branch-planner-token' }, useApplyIdentity: true },
    ],
  ]);
});

it('prints the Stacks that it can convert, and fails with the names of the other objects', async () => {
  const machine = new Machine();
  const vcs = {
    apiVersion: 'app.terraform.io/v1alpha1',
    kind: 'Workspace',
    metadata: { name: 'w' },
    spec: { organization: 'o', vcs: {} },
  };
  machine.write(
    'all.yaml',
    [TERRAFORM('good'), TERRAFORM('bad', '  parallelism: many'), JSON.stringify(vcs)].join('\n---\n'),
  );
  const { code, stdout, stderr } = await machine.cli('migrate', '-f', 'all.yaml', '-f', 'absent.yaml');
  expect([code, stacksIn(stdout).map(({ metadata }) => metadata.name)]).toEqual([1, ['good']]);
  expect(stderr).toMatch(
    /Terraform bad: spec\.parallelism: must be a number[^]*Workspace w: spec\.vcs[^]*absent\.yaml: no such file/,
  );
  expect((await machine.cli('migrate', '-f', machine.write('none.yaml', 'kind: Pod'))).stderr).toContain(
    'There is no Terraform',
  );
});

it('says that a Stack overrides its lock file, unless upgradeOnInit is off', async () => {
  const machine = new Machine();
  const file = machine.write('a.yaml', `${TERRAFORM('usual')}---\n${TERRAFORM('locked', '  upgradeOnInit: false')}`);
  const { stdout, stderr } = await machine.cli('migrate', '-f', file);
  expect(stacksIn(stdout).map(({ spec }) => spec.engine?.upgrade)).toEqual([true, undefined]);
  expect(stderr.match(/\w+(?=: spec\.upgradeOnInit: .* lock file)/g)).toEqual(['usual']);
});

it('asks once per Helm template for it to be rendered first, and accepts braces inside strings', async () => {
  const machine = new Machine();
  const templates = {
    condition: `{{- if .Values.enabled }}\n${TERRAFORM('a')}{{- end }}\n`,
    include: TERRAFORM('a', '  vars:\n    {{- toYaml .Values.vars | nindent 4 }}\n'),
    range: `{{ range .Values.teams }}\n---\n${TERRAFORM('{{ .name }}')}{{ end }}\n`,
    value: TERRAFORM('a', '  path: {{ .Values.path }}\n'),
  };
  for (const [name, text] of Object.entries(templates)) machine.write(`chart/templates/${name}.yaml`, text);
  machine.write('chart/plain.yaml', TERRAFORM('plain', '  vars: [{name: v, value: "{{ .x }}"}]'));
  const { code, stdout, stderr } = await machine.cli('migrate', '-f', 'chart');
  expect({ code, names: stacksIn(stdout).map(({ metadata }) => metadata.name) }).toEqual({ code: 1, names: ['plain'] });
  expect(stderr.match(/^chart\/templates.*/gm)).toEqual(
    ['condition.yaml:1', 'include.yaml:10', 'range.yaml:1', 'value.yaml:9'].map((place) =>
      expect.stringMatching(`${place}: this is a template.*helm template`),
    ),
  );
});

it('converts a Workspace to a Stack that runs its module, and takes over its state as the migration guide says', async () => {
  const host = await privateHost();
  const machine = new Machine({ SSL_CERT_FILE: new Machine().write('ca.pem', host.ca) });
  const module = `variable "text" {}\nvariable "zones" {}\nvariable "key" {}\nresource "terraform_data" "a" {}
    output "all" { value = [var.text, var.zones, var.key] }`;
  host.publish('acme/pet/any', '1.0.0', { 'main.tf': module });
  const workspace = {
    apiVersion: 'app.terraform.io/v1alpha1',
    kind: 'Workspace',
    metadata: { name: 'app', namespace: 'default' },
    spec: {
      organization: 'acme',
      secretsMountPath: '/tmp/secrets',
      module: { source: `${host.host}/acme/pet/any`, version: '1.0.0' },
      variables: [
        { key: 'text', value: 'hello', sensitive: false, environmentVariable: false },
        { key: 'zones', value: '["a"]', hcl: true },
        { key: 'key', sensitive: true },
        { key: 'CONFIRM_DESTROY', value: '1', environmentVariable: true },
      ],
      outputs: [{ key: 'everything', moduleOutputName: 'all' }],
      notifications: [{ name: 'slack' }],
    },
  };
  const { stdout, stderr } = await machine.cli('migrate', '-f', machine.write('workspace.json', workspace));
  expect(stderr).toMatch(/acme\/default-app[^]*spec\.notifications[^]*key must be keys of a Secret workspacesecrets/);
  const [stack] = stacksIn(stdout);
  stack.spec.credentials = [{ host: host.host, secretRef: { name: 'registry' } }];
  const manifests = list(
    stack,
    secret('workspacesecrets', { key: 'hidden' }),
    secret('registry', { token: 'token-for-the-host' }),
  );
  expect((await machine.once(manifests)).code).toBe(2);

  const resource = { module: 'module.operator', mode: 'managed', type: 'terraform_data', name: 'a' };
  const instances = [
    { schema_version: 0, attributes: { id: 'the-old-one', input: null, output: null, triggers_replace: null } },
  ];
  const provider = 'provider["terraform.io/builtin/terraform"]';
  machine.write('cloud.tfstate', {
    version: 4,
    lineage: 'l',
    serial: 3,
    outputs: {},
    resources: [{ ...resource, provider, instances }],
  });
  const [, script] = /^(sed .*)$/m.exec(readFileSync('docs/migrating.md', 'utf8'))!;
  execFileSync('sh', ['-c', script!], { cwd: machine.dir });
  await machine.cli('state', 'push', 'app', 'root.tfstate');
  expect((await machine.once(manifests)).stdout).toContain('1 output to change');
  await machine.cli('approve', 'app');
  expect((await machine.once(manifests)).code).toBe(0);
  const state = await machine.state('app');
  expect([state.resources.map((r: any) => r.instances[0].attributes.id), state.outputs.all.value]).toEqual([
    ['the-old-one'],
    ['hello', ['a'], 'hidden'],
  ]);
});
