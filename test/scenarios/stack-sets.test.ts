import { once } from 'node:events';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { gitServer } from '../support/git-server.mjs';
import { listen } from '../support/listen';
import { httpBackend } from '../support/http-backend';
import { Machine } from '../support/machine';
import { gitByHand } from '../support/repository';
import { calling, eachStack, setManifest, setReaches } from '../support/stack-sets';
import { poolManifest, list } from '../support/stacks';
import { siteOn } from '../support/team';
import { until } from '../support/wait';

const AUTO = { approval: { mode: 'Auto' } };

it(
  'destroys nothing and creates nothing twice through an outage, an empty branch, a typo, a rename and a deletion',
  { timeout: 240_000 },
  async () => {
    const machine = new Machine();
    const site = siteOn(machine);
    const git = gitByHand();
    const repository = await git.repository('infra');
    const events = join(machine.dir, 'events');
    const files = {
      'shared/main.tf': `variable "name" {}
      resource "terraform_data" "a" {
        input = var.name
        provisioner "local-exec" { command = "echo made \${self.input} >> ${events}" }
        provisioner "local-exec" {
          when    = destroy
          command = "echo destroyed \${self.input} >> ${events}"
        }
      }`,
      'app/main.tf': calling('../shared', 'name = "app"'),
    };
    await repository.commit(files);
    const host = gitServer(git.root);
    const address = await listen(host);
    const spec = {
      source: { git: { url: `http://${address}/infra`, interval: '1s' } },
      template: { spec: { ...AUTO, deletionPolicy: 'Destroy' } },
    };
    const stacks = () => eachStack(site, ({ spec }) => `${spec.path}${spec.suspend ? ' suspended' : ''}`);
    await machine.serve();

    const dryRun = await machine.apply(setManifest('infra', { ...spec, dryRun: true }), '--wait');
    expect(dryRun.stdout).toMatch(
      /Create +app \(Stack infra-app\)\n +approval Auto; watches its folder, shared\nSkip +shared/,
    );
    expect({ code: dryRun.code, stacks: await stacks() }).toEqual({ code: 0, stacks: {} });
    expect(await machine.apply(setManifest('infra', spec), '--wait')).toMatchObject({ code: 0 });
    expect(machine.read('events')).toBe('made app\n');

    host.close().closeAllConnections();
    await setReaches(site, 'infra', 'SourceUnreachable');
    expect(await stacks()).toEqual({ 'infra-app': 'app' });
    await once(host.listen(Number(address.split(':')[1]), '127.0.0.1'), 'listening');

    await repository.git('rm', '-rq', '.');
    await setReaches(site, 'infra', 'FoldersVanished', await repository.commit());
    expect(await stacks()).toEqual({ 'infra-app': 'app suspended' });
    expect((await machine.cli('why', 'infra')).stdout).toContain('The folder app is no longer in the source.');

    await setReaches(
      site,
      'infra',
      'FoldersRefused',
      await repository.commit({ ...files, 'app/main.tf': `${files['app/main.tf']}}` }),
    );
    expect(await stacks()).toEqual({ 'infra-app': 'app' });

    await repository.git('rm', '-rq', 'app');
    await repository.commit({ 'web/main.tf': files['app/main.tf'] });
    const twin = await machine.reaches('infra-web', 'AwaitingApproval');
    expect(twin.status.pendingPlan.hold).toContain('add the move to spec.renames');
    const renamed = setManifest('infra', { ...spec, renames: [{ from: 'app', to: 'web' }] });
    await site.apply(renamed);
    await until(async () => (await stacks())['infra-web'] === 'web suspended');
    expect(await machine.cli('abandon', 'infra-web')).toMatchObject({ code: 0 });
    await setReaches(site, 'infra', 'Generated');
    expect(await machine.cli('wait', 'infra')).toMatchObject({ code: 0 });
    expect((await machine.cli('get', 'stacksets')).stdout).toMatch(/infra +True +Generated +1 /);
    expect(await stacks()).toEqual({ 'infra-app': 'web' });

    expect(await machine.cli('delete', 'stackset', 'infra')).toMatchObject({ code: 0 });
    expect(await machine.cli('wait', 'infra-app')).toMatchObject({ code: 0 });
    expect(await machine.apply(setManifest('infra', spec), '--wait')).toMatchObject({ code: 0 });
    expect({ stacks: await stacks(), events: machine.read('events') }).toEqual({
      stacks: { 'infra-app': 'web' },
      events: 'made app\n',
    });
  },
);

it(
  "brings up Terragrunt's live layout in order, and refuses only the units that cannot be parsed",
  { timeout: 240_000 },
  async () => {
    const machine = new Machine();
    const backend = await httpBackend();
    const include = (name: string) => `
    include "root" { path = find_in_parent_folders("root.hcl") }
    include "common" { path = "\${dirname(find_in_parent_folders("root.hcl"))}/_envcommon/${name}.hcl" }`;
    const common = (name: string, more = '') => `
    terraform { source = "\${get_repo_root()}/code//step" }
    locals { name = "${name}" }
    ${more || 'inputs = { name = local.name }'}`;
    const files = {
      'root.hcl': `
      locals {
        account = read_terragrunt_config(find_in_parent_folders("account.hcl"))
      }
      remote_state {
        backend  = "http"
        generate = { path = "backend.tf", if_exists = "overwrite" }
        config   = { address = "${backend.url}/\${path_relative_to_include()}" }
      }`,
      '_envcommon/vpc.hcl': common('vpc'),
      '_envcommon/db.hcl': common(
        'db',
        'dependency "vpc" { config_path = "${get_terragrunt_dir()}/../vpc" }\ninputs = { name = "db-in-${dependency.vpc.outputs.name}" }',
      ),
      '_envcommon/app.hcl': common(
        'app',
        'dependencies { paths = ["${get_terragrunt_dir()}/../db"] }\ninputs = { name = "app" }',
      ),
      'prod/account.hcl': 'locals { id = 1 }',
      ...Object.fromEntries(['app', 'db', 'vpc'].map((name) => [`prod/eu/${name}/terragrunt.hcl`, include(name)])),
      'prod/eu/typo/terragrunt.hcl': `${include('vpc')}\ndependency "db" {`,
      'other-team/terragrunt.hcl': `locals { a = run_cmd("sh", "-c", "echo other team >> ${machine.dir}/order") }`,
      'prod/eu/off/terragrunt.hcl': `${include('vpc')}\nexclude {\n if = true\n actions = ["all"]\n}`,
      'no-account/vpc/terragrunt.hcl': include('vpc'),
      'code/step/main.tf': `variable "name" {}
      output "name" { value = var.name }
      resource "terraform_data" "a" {
        provisioner "local-exec" { command = "echo \${var.name} >> ${machine.dir}/order" }
      }`,
    };
    for (const [path, text] of Object.entries(files)) machine.write(`live/${path}`, text);
    const set = setManifest('live', {
      source: { directory: 'live' },
      exclude: ['other-team'],
      template: { spec: AUTO },
    });
    const { code, stdout } = await machine.once(list(poolManifest({ minIdle: 1, maxRunsPerRunner: 10 }), set));

    expect({ code, order: machine.read('order') }, stdout).toEqual({ code: 1, order: 'vpc\ndb-in-vpc\napp\n' });
    expect(stdout).toMatch(/Refused +no-account\/vpc: Terragrunt cannot tell what it depends on.*account\.hcl/);
    expect(stdout).toMatch(/Refused +prod\/eu\/typo: .*Unclosed configuration block/);
    expect(await eachStack(siteOn(machine), ({ spec }) => spec.dependsOn?.[0].name)).toEqual({
      'live--units': undefined,
      'live-prod-eu-vpc': undefined,
      'live-prod-eu-db': 'live-prod-eu-vpc',
      'live-prod-eu-app': 'live-prod-eu-db',
    });
    expect((await machine.stack('live-prod-eu-db')).spec.watchPaths).toEqual([
      '_envcommon/db.hcl',
      'code/step',
      'prod/account.hcl',
      'root.hcl',
    ]);
  },
);
