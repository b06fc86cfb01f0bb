import { join } from 'node:path';
import { RUNS } from '@terrapulse/api';
import { expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { launch } from '../support/cli';
import { httpBackend } from '../support/http-backend';
import { Machine } from '../support/machine';
import { gitByHand } from '../support/repository';

const MODULE = `
  terraform {
    backend "http" {}
  }
  variable "size" { default = "unset" }
  variable "region" { default = "unset" }
  variable "owner" { default = "unset" }
  variable "team" { default = "unset" }
  variable "zones" {
    type    = list(string)
    default = []
  }
  resource "terraform_data" "a" { triggers_replace = [var.size, var.region, var.owner, var.team, var.zones] }`;

it("takes over Atlantis's state with no changes, and stops where it finds no state", async () => {
  const backend = await httpBackend();
  const { repository, clone, serve } = gitByHand();
  const origin = await repository('infra');
  await origin.commit({
    'app/main.tf': MODULE,
    'app/env/default.tfvars': 'owner = "from-env-folder"',
    'shared.tfvars': 'size = "large"\nregion = "from-file"',
    'fresh/main.tf': MODULE,
    'atlantis.yaml': `
version: 3
projects:
  - { dir: app, workflow: shared }
  - { dir: fresh, workflow: shared, execution_order_group: 1 }
workflows:
  shared:
    plan:
      steps:
        - env: { name: TF_VAR_team, value: 'a$$b' }
        - env: { name: STATE, command: 'echo "${backend.url}/$REPO_REL_DIR"' }
        - init: { extra_args: ['-backend-config="address=$STATE"'] }
        - plan:
            extra_args: [-var, size=small, -var-file=../shared.tfvars, "-var 'region=eu west'", -var, owner=flag, '-var=zones=["a"]']
`,
  });
  const dir = await clone(`${await serve()}/infra`);
  const machine = new Machine();
  // These are the commands that Atlantis runs for that workflow.
  const variables = [
    '-var',
    'size=small',
    '-var-file=../shared.tfvars',
    '-var',
    'region=eu west',
    '-var',
    'owner=flag',
  ];
  for (const args of [
    ['init', `-backend-config=address=${backend.url}/app`],
    ['apply', '-auto-approve', ...variables, '-var=zones=["a"]', '-var-file=env/default.tfvars'],
  ]) {
    const env = { ...machine.env, TF_VAR_team: 'a$$b', CHECKPOINT_DISABLE: '1' };
    expect(await launch('terraform', args, { cwd: join(dir, 'app'), env }).finished).toMatchObject({ code: 0 });
  }
  const before = new Map(backend.states);

  const { code, stdout } = await machine.cli('migrate', '-f', dir);
  expect({ code, names: parseAllDocuments(stdout).map((each) => each.toJS().metadata.name) }).toEqual({
    code: 0,
    names: ['app', 'fresh'],
  });
  await machine.cli('serve', '--once', '--yes', '--listen', '127.0.0.1:0', '-f', machine.write('stacks.yaml', stdout));

  expect((await machine.stack('app')).status).toMatchObject({
    account: { state: 'Ready' },
    engine: { name: 'terraform' },
  });
  expect((await machine.stack('fresh')).status.failure.reason).toBe('StateMissing');
  expect((await machine.store.list(RUNS)).filter(({ status }) => status?.plan)).toEqual([]);
  expect(backend.states).toEqual(before);
});
