import { readdirSync, readFileSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { capture, type Origin } from '@terrapulse/tools';
import { describe, expect, it } from 'vitest';
import { engines, type Machine } from '../support/machine';
import { BAD_DOWNLOADS, machineFor, RANDOM_ARCHIVE, RANDOM_MODULE, startOrigin } from '../support/origin';
import { autoStack, list, secret, stackManifest, TRIVIAL } from '../support/stacks';

const LOCK_FILE = '.terraform.lock.hcl';

const planned = (name: string, spec: object = {}, files: Record<string, string> = {}) =>
  stackManifest(name, {
    source: { inline: { 'main.tf': RANDOM_MODULE, ...files } },
    approval: { mode: 'PlanOnly' },
    ...spec,
  });

function mirrored(origin: Origin, settings: object = {}) {
  return machineFor(origin, { mirror: { ...origin.values.mirror, enabled: true, ...settings } });
}

function filesOf({ dataDir }: Machine): string[] {
  const dir = join(dataDir, 'mirror');
  return ['v1', 'drafts'].flatMap((folder) => readdirSync(join(dir, folder)).map((name) => join(dir, folder, name)));
}

const archivesOf = (machine: Machine) => filesOf(machine).filter((file) => statSync(file).size > 10_000);

/** Makes every file of the mirror look as if it had been downloaded and last used long ago. */
function age(machine: Machine): void {
  const archives = archivesOf(machine);
  for (const file of filesOf(machine)) {
    if (!archives.includes(file))
      machine.write(file.slice(machine.dir.length), { ...JSON.parse(readFileSync(file, 'utf8')), fetchedAt: 0 });
    utimesSync(file, 1, 1);
  }
}

it('downloads a provider and an engine once for many Stacks, and still serves them when the origin is down', async () => {
  const origin = await startOrigin();
  const machine = machineFor(origin);
  const engine = (spec: object) => ({ engine: spec });
  const stacks = (prefix: string) => [
    planned(`${prefix}-tofu`),
    planned(`${prefix}-terraform`, engine({ name: 'terraform' })),
    planned(`${prefix}-old`, engine({ version: '~> 1.9.0' })),
    planned(`${prefix}-older`, engine({ version: '1.9.1' })),
  ];
  const served = await machine.serve(list(...stacks('up')), '--mirror');
  for (const { metadata } of stacks('up')) await machine.reaches(metadata.name, 'Succeeded');
  expect(origin.downloads.sort()).toEqual([RANDOM_ARCHIVE, 'tofu_1.9.1_linux_amd64.zip']);
  expect(await (await fetch(`${served.url}/metrics`)).text()).toMatch(/^terrapulse_mirror_stored_bytes [1-9]\d{7}/m);
  expect((await machine.run('up-tofu-1')).status.warnings).toBeUndefined();

  served.child.kill();
  await served.finished;
  origin.stop();
  age(machine);
  rmSync(join(machine.dataDir, 'engines'), { recursive: true });
  const { code, stdout } = await machine.once(list(...stacks('down').slice(0, 3)), '--mirror');
  expect(code, stdout).toBe(0);
});

it('serves an expired list of versions when the origin accepts connections but never answers', async () => {
  const origin = await startOrigin();
  const machine = mirrored(origin);
  await machine.once(planned('first'));
  age(machine);
  origin.intercept = () => true;
  const { code, stdout } = await machine.once(planned('second'));
  expect(code, stdout).toBe(0);
});

describe('refuses, and keeps nothing of', () => {
  it.each(BAD_DOWNLOADS)('$name', async ({ intercept, says }) => {
    const origin = await startOrigin();
    const machine = mirrored(origin);
    origin.intercept = intercept;
    const stacks = [
      planned('tofu'),
      planned('terraform', { engine: { name: 'terraform' } }),
      planned('engine', { engine: { version: '1.9.1' } }),
    ];
    await machine.once(list(...stacks));
    for (const { metadata } of stacks)
      expect((await machine.stack(metadata.name)).status.failure?.message, metadata.name).toMatch(says);
    expect(archivesOf(machine)).toEqual([]);
  });
});

it.each(['tofu', 'terraform'])(
  "honours a lock file from the registry, and refuses another build's (%s)",
  async (name) => {
    const origin = await startOrigin();
    const machine = mirrored(origin);
    machine.write('by-hand/main.tf', RANDOM_MODULE);
    const env = {
      ...machine.env,
      CHECKPOINT_DISABLE: '1',
      TF_CLI_CONFIG_FILE: machine.write('origin.tfrc', origin.cliConfig),
    };
    await capture(join(engines.bin, name), ['init'], { cwd: join(machine.dir, 'by-hand'), env });
    const lock = machine.read(`by-hand/${LOCK_FILE}`);
    const ofOtherPlatform = lock.replace(/h1:[^"]+/, `h1:${'A'.repeat(43)}=`);
    const ofOtherBuild = ofOtherPlatform.replace(/zh:\w+/, `zh:${'0'.repeat(64)}`);
    const locked = (stack: string, text: string, spec = {}) =>
      planned(stack, { engine: { name }, ...spec }, { [LOCK_FILE]: text });
    await machine.serve(
      list(locked('same', lock), locked('laptop', ofOtherPlatform, { approval: {} }), locked('forged', ofOtherBuild)),
    );
    await machine.reaches('same', 'Succeeded');
    expect((await machine.reaches('forged', 'InitFailed')).status.failure.message).toMatch(/checksums/);
    await machine.reaches('laptop', 'AwaitingApproval');
    expect((await machine.cli('approve', 'laptop', '--yes', '--wait')).code).toBe(0);
  },
);

it("leaves a host that is not listed, and a Stack's own provider_installation, to the engine", async () => {
  const origin = await startOrigin();
  const machine = machineFor(origin, {
    cliConfig: origin.cliConfig,
    mirror: { enabled: true, hosts: ['registry.opentofu.org'], origins: { 'registry.opentofu.org': origin.url } },
  });
  const own = secret('cli', { config: readFileSync(engines.cliConfig, 'utf8') });
  const stacks = [
    planned('unlisted', { engine: { name: 'terraform' } }),
    planned('own', { cliConfigSecretRef: { name: 'cli' } }),
  ];
  const { code, stdout } = await machine.once(list(own, ...stacks));
  expect(code, stdout).toBe(0);
  expect({ downloads: origin.downloads, mirrorFiles: filesOf(machine) }).toEqual({
    downloads: [RANDOM_ARCHIVE],
    mirrorFiles: [],
  });
});

it("reads a committed CLI configuration that a Stack's TF_CLI_CONFIG_FILE names by a relative path", async () => {
  const origin = await startOrigin();
  const machine = mirrored(origin);
  const spec = { env: [{ name: 'TF_CLI_CONFIG_FILE', value: '.terraformrc' }] };
  const { code, stdout } = await machine.once(
    planned('app', spec, { '.terraformrc': readFileSync(engines.cliConfig, 'utf8') }),
  );
  expect({ code, downloads: origin.downloads }, stdout).toEqual({ code: 0, downloads: [] });
});

it.each([
  ['tofu', 'disable_checkpoint = yes', /Error parsing .* Unknown token/],
  ['terraform', 'disable_checkpoint = yes', /Error parsing .* Unknown token/],
  ['tofu', 'provider_installation {\n  file_mirror { path = "/mirror" }\n}', /provider_installation/],
])('stops before the plan if %s cannot use the cliConfig %j', async (name, cliConfig, says) => {
  const machine = machineFor(await startOrigin(), { cliConfig });
  await machine.once(autoStack('app', TRIVIAL, { engine: { name } }));
  expect((await machine.stack('app')).status.failure).toMatchObject({
    reason: 'InputInvalid',
    message: expect.stringMatching(says),
  });
});

it("explains a failure with the error of that provider's registry", async () => {
  const origin = await startOrigin();
  const stopped = await startOrigin();
  stopped.stop();
  origin.intercept = BAD_DOWNLOADS[0]!.intercept;
  const origins = { 'registry.opentofu.org': stopped.url, 'registry.terraform.io': origin.url };
  const machine = mirrored(origin, { origins });
  const fromRegistry = (name: string, host: string) =>
    planned(
      `${name}-${host.split('.')[1]}`,
      { engine: { name } },
      {
        'versions.tf': `terraform {\n  required_providers {\n    random = { source = "${host}/hashicorp/random" }\n  }\n}`,
      },
    );
  const stacks = ['tofu', 'terraform'].flatMap((name) => Object.keys(origins).map((host) => fromRegistry(name, host)));
  await machine.once(list(...stacks));
  for (const {
    metadata: { name },
  } of stacks)
    expect((await machine.stack(name)).status.failure?.message, name).toMatch(
      name.endsWith('opentofu') ? `Could not download ${stopped.url}` : BAD_DOWNLOADS[0]!.says,
    );
});

it('removes the least recently used files when it outgrows its size', async () => {
  const origin = await startOrigin();
  const machine = mirrored(origin, { maxSize: '15Mi' });
  await machine.once(autoStack('engine', TRIVIAL, { engine: { version: '1.9.1' }, approval: { mode: 'PlanOnly' } }));
  const [engine] = archivesOf(machine);
  age(machine);
  expect((await machine.once(planned('provider'))).code).toBe(0);
  expect(archivesOf(machine)).toEqual([expect.not.stringContaining(engine!)]);
});

it("gives every engine the installation's CLI configuration, alongside a Stack's own credentials", async () => {
  const origin = await startOrigin();
  const machine = machineFor(origin, { cliConfig: readFileSync(engines.cliConfig, 'utf8') });
  const own = secret('cli', {
    config: '# no provider_installation here\ncredentials "example.com" { token = "made-up" }',
  });
  const stacks = [planned('plain'), planned('own', { cliConfigSecretRef: { name: 'cli' } })];
  const { code, stdout } = await machine.once(list(own, ...stacks));
  expect(code, stdout).toBe(0);
});

it.each(['tofu', 'terraform'])(
  "says when a Run's time went on downloads, and what would save it (%s)",
  async (name) => {
    const origin = await startOrigin();
    origin.intercept = (path, response, file) =>
      path.endsWith('.zip') && !!setTimeout(() => origin.send(response, file), 4000);
    const uncached = machineFor(origin, { cliConfig: origin.cliConfig });
    const cached = machineFor(origin, { cliConfig: origin.cliConfig, providerCache: { enabled: true } });
    await Promise.all([uncached, cached].map((machine) => machine.once(planned('app', { engine: { name } }))));
    expect((await uncached.cli('why', 'app')).stdout).toMatch(
      /Downloads The plan spent \S+ downloading hashicorp\/random 3\.9\.0\.\s+The next Run will download some[^]*providerCache\.enabled[^]*mirror\.enabled/,
    );
    expect((await cached.cli('why', 'app')).stdout).toContain('Later Runs that share its cache will skip this.');
    await cached.once(planned('next', { engine: { name } }));
    expect(origin.downloads).toHaveLength(2);
  },
);
