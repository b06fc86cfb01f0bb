import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loginSettings } from '@terrapulse/dashboard';
import { DEFAULT_LIMITS, downloadSettings } from '@terrapulse/platform';
import { capture, installClients, ROOT, VERSION } from '@terrapulse/tools';
import { expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { scratchDir } from '../support/machine';

const CHART = join(ROOT, 'apps/control-plane/chart');
const read = (file: string) => parse(readFileSync(join(CHART, file), 'utf8'));
const schema = read('values.schema.json');
const program = join(await installClients(), 'helm');

/** Runs helm with no kubeconfig, so that it cannot reach any cluster. */
const helm = (args: string[], input?: string) => capture(program, args, { env: { HOME: scratchDir() }, input });

async function render(args: string[], values = '', chart = CHART) {
  const text = await helm(['template', 'terrapulse', chart, '--values', '-', ...args], values);
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  const { spec } = objects.find((object) => object?.kind === 'Deployment');
  const config = JSON.parse(atob(objects.find((object) => object?.kind === 'Secret').data['config.json']));
  return { text, objects, replicas: spec.replicas, container: spec.template.spec.containers[0], config };
}

/** Returns the path and schema of every value that the schema `node` describes. */
function valuesOf(node: any, prefix = ''): [string, any][] {
  return Object.entries(node.properties ?? {}).flatMap(([key, child]): [string, any][] => [
    [prefix + key, child],
    ...valuesOf(child, `${prefix}${key}.`),
  ]);
}

it('passes `helm lint --strict`, with the defaults and with every boolean value true', async () => {
  const switches = valuesOf(schema).filter(([, { type }]) => type?.includes('boolean'));
  for (const args of [[], switches.flatMap(([path]) => ['--set', `${path}=true`])])
    expect(await helm(['lint', '--strict', CHART, ...args])).toContain('0 chart(s) failed');
});

it('has the same version as the package, so that it uses the images that `npm run images` builds', async () => {
  expect(read('Chart.yaml')).toMatchObject({ version: VERSION, appVersion: VERSION });
  const { container, config } = await render([]);
  expect([container.image, config.runner.image]).toEqual([
    `localhost/terrapulse/control-plane:${VERSION}`,
    `localhost/terrapulse/agent:${VERSION}`,
  ]);
});

it('has a schema that describes every value, and that matches values.yaml', () => {
  const defaults = read('values.yaml');
  const described = valuesOf(schema);
  expect(described.filter(([, { description }]) => !description)).toEqual([]);
  const lacking = described
    .map(([path]) => path)
    .filter((path) => path.split('.').reduce((parent, key) => parent?.[key], defaults) === undefined)
    .filter((path) => !/^(limits|runner\.podTemplate)\./.test(path));
  expect(lacking).toEqual(['resources.claims', 'global', 'enabled']);
  const limits = valuesOf(schema.properties.limits).map(([name, limit]) => [name, limit.default]);
  expect(Object.fromEntries(limits)).toMatchObject(DEFAULT_LIMITS);
});

it('refuses misspelt keys and wrong values, and names each', async () => {
  const wrong = {
    'replica=1': "'replica' not allowed",
    'runner.image.repo=x': "'repo' not allowed",
    'limits.planByte=1': "'planByte' not allowed",
    'maxRunners=many': '/maxRunners',
    'ports.grpc=70000': '/ports/grpc',
    'logLevel=verbose': '/logLevel',
    'crds.install=no': '/crds/install',
    'uninstall.timeout=1d': '/uninstall/timeout',
    'network.httpsProxy=proxy:3128': '/network/httpsProxy',
    'podLabels.tier=1': '/podLabels/tier',
    'watchNamespaces={Team-A}': '/watchNamespaces/0',
  };
  const refusal = await render(Object.keys(wrong).flatMap((value) => ['--set', value])).catch(String);
  for (const named of Object.values(wrong)) expect(refusal).toContain(named);
});

it('accepts numbers written as strings, floats or sizes, and image tags written as numbers', async () => {
  const { replicas, container, config } = await render(
    ['--set-string', 'replicas=3,maxRunners=7,ports.grpc=9191,limits.planBytes=1000', '--set', 'runner.image.tag=1.5'],
    'image: {tag: 20250101}\nlimits: {sourceBytes: 1.0e+9, historyBytes: 0, stateBytes: 3Gi}',
  );
  expect([replicas, container.image]).toEqual([3, 'localhost/terrapulse/control-plane:20250101']);
  expect(config).toMatchObject({
    maxRunners: 7,
    grpcPort: 9191,
    limits: { planBytes: 1000, sourceBytes: 1e9, historyBytes: 0, stateBytes: 3 * 2 ** 30 },
    runner: { image: 'localhost/terrapulse/agent:1.5' },
  });
});

it('accepts the values of 0.1.0, and values that are empty or null', async () => {
  const { container, config } = await render(
    ['--values', join(ROOT, 'test/fixtures/chart-values-0.1.0.yaml'), '--set', 'watchNamespaces={},resources=null'],
    'network:\nflux: {eventsAddress: }',
  );
  expect(container.resources).toBeNull();
  expect(config).toMatchObject({ watchNamespaces: [], eventsAddress: '', network: { httpProxy: '' } });
});

it('renders a password from its values only into a Secret', async () => {
  const url = 'http://user:marker-password@proxy.test';
  const env = [{ name: 'TOKEN', value: 'marker-password' }];
  const values = {
    network: { httpProxy: url, httpsProxy: url },
    flux: { eventsAddress: url },
    runner: { podTemplate: { spec: { containers: [{ name: 'runner', env }] } } },
  };
  const { text, config } = await render([], JSON.stringify(values));
  expect(config).toMatchObject({ network: values.network, eventsAddress: url, runner: values.runner });
  expect(text).not.toContain('marker-password');
});

it('keeps pods on nodes of the architecture that the images were built for', async () => {
  const selectorsWith = async (...args: string[]) => {
    const { objects, config } = await render(['--set', 'mirror.enabled=true,nodeSelector.pool=a', ...args]);
    const pods = objects.flatMap((object) => object?.spec?.template?.spec ?? []);
    return { pods: pods.map(({ nodeSelector }) => nodeSelector), runners: config.runner.architecture };
  };
  const everyPod = (selector: object) => [selector, selector, selector];
  expect(await selectorsWith()).toEqual({
    pods: everyPod({ pool: 'a', 'kubernetes.io/arch': 'amd64' }),
    runners: 'amd64',
  });
  expect(await selectorsWith('--set', 'architecture=')).toEqual({ pods: everyPod({ pool: 'a' }), runners: '' });
});

it("keeps a mesh's sidecar out of the uninstall Job, and away from the control plane's inbound traffic", async () => {
  const { objects } = await render([], 'podLabels: {sidecar.istio.io/inject: "true"}');
  const podOf = (kind: string) => objects.find((object) => object?.kind === kind).spec.template.metadata;
  expect(podOf('Job')).toMatchObject({ labels: { 'sidecar.istio.io/inject': 'false' } });
  expect(podOf('Deployment')).toMatchObject({
    labels: { 'sidecar.istio.io/inject': 'true', 'security.istio.io/tlsMode': 'disabled' },
    annotations: { 'traffic.sidecar.istio.io/includeInboundPorts': '' },
  });
});

it("has the control plane's own defaults for downloads, and passes on a value that is set to false", async () => {
  const settingsWith = async (...args: string[]) => {
    const { engines, cliConfig, mirror, providerCache } = (await render(args)).config;
    return downloadSettings.parse({ engines, cliConfig, mirror, providerCache });
  };
  expect(await settingsWith()).toEqual(downloadSettings.parse({}));
  expect((await settingsWith('--set', 'engines.tofu.download=false,mirror=null')).engines.tofu.download).toBe(false);
});

const DASHBOARD = {
  enabled: true,
  url: 'https://terrapulse.test',
  oidc: { issuer: 'https://issuer.test', clientId: 'id', secretRef: { name: 'oidc' } },
};

async function dashboardObjects(...args: string[]) {
  const { objects } = await render(args, JSON.stringify({ dashboard: DASHBOARD }));
  return (kind: string, suffix = '') =>
    objects.find((object) => object?.kind === kind && object.metadata.name === `terrapulse-dashboard${suffix}`);
}

it("gives the control plane the dashboard's URL for its links, if the dashboard is enabled", async () => {
  const urlWith = async (enabled: boolean) =>
    (await render([], JSON.stringify({ dashboard: { ...DASHBOARD, enabled } }))).config.dashboardUrl;
  expect({ on: await urlWith(true), off: await urlWith(false) }).toEqual({ on: DASHBOARD.url, off: '' });
});

it('has no dashboard by default, and names the values that one lacks or has wrong', async () => {
  expect((await render([])).text).not.toContain('impersonate');
  await expect(render(['--set', 'dashboard.enabled=true,dashboard.oidc.clientId=id'])).rejects.toThrow(
    'needs these values too: dashboard.oidc.issuer, dashboard.oidc.secretRef.name, dashboard.url.',
  );
  const wrong = {
    'dashboard.url=http://terrapulse.test': '/dashboard/url',
    'dashboard.oidc.issuer=http://issuer.test': '/dashboard/oidc/issuer',
    'dashboard.oidc.groupsPrefix=system:': '/dashboard/oidc/groupsPrefix',
    'dashboard.impersonate.groups={system:masters}': '/dashboard/impersonate/groups/0',
  };
  const refusal = await dashboardObjects(...Object.keys(wrong).flatMap((value) => ['--set', value])).catch(String);
  for (const named of Object.values(wrong)) expect(refusal).toContain(named);
});

it("has the dashboard's own defaults, and an Ingress for its URL", async () => {
  const find = await dashboardObjects('--set', 'dashboard.ingress.enabled=true,dashboard.ingress.tlsSecretName=tls');
  const {
    url,
    oidc: { secretRef, ...oidc },
  } = DASHBOARD;
  expect(JSON.parse(atob(find('Secret', '-config').data['config.json'])).dashboard).toEqual(
    loginSettings.parse({ url, oidc }),
  );
  expect(find('Ingress').spec).toMatchObject({
    tls: [{ hosts: ['terrapulse.test'], secretName: 'tls' }],
    rules: [{ host: 'terrapulse.test' }],
  });
});

it.each([
  ['replicas=1', { users: 'any', groups: 'any' }],
  ['oidc.groupsClaim=', { users: 'any' }],
  ['impersonate.groups={dev}', { users: 'any', groups: ['dev'] }],
  ['impersonate.users={ann}', { users: ['ann'] }],
])('with dashboard.%s, lets the dashboard impersonate %j', async (value, expected) => {
  const { rules } = (await dashboardObjects('--set', `dashboard.${value}`))('ClusterRole');
  const impersonation = rules.filter(({ verbs }: any) => verbs.includes('impersonate'));
  expect(
    Object.fromEntries(impersonation.map((rule: any) => [rule.resources.join(), rule.resourceNames ?? 'any'])),
  ).toEqual(expected);
});

it('refuses an origin for a host that the mirror does not serve, as the control plane does', async () => {
  const origins = { 'registry.example.com': 'https://inner.example.com' };
  const values = (hosts: string[]) => JSON.stringify({ mirror: { origins, hosts } });
  await expect(render([], values([]))).rejects.toThrow('registry.example.com is in mirror.origins');
  expect(downloadSettings.safeParse({ mirror: { origins } }).error?.issues).toMatchObject([
    { path: ['mirror', 'origins', 'registry.example.com'], message: 'must also be listed in mirror.hosts' },
  ]);
  const { mirror } = (await render([], values(['registry.example.com']))).config;
  expect(downloadSettings.parse({ mirror }).mirror.origins).toEqual(origins);
});

it('works as a subchart', async () => {
  const parent = scratchDir();
  mkdirSync(join(parent, 'charts'));
  cpSync(CHART, join(parent, 'charts/terrapulse'), { recursive: true });
  const dependencies = [{ name: 'terrapulse', version: VERSION, condition: 'terrapulse.enabled' }];
  const chart = { apiVersion: 'v2', name: 'platform', version: '1.0.0', dependencies };
  writeFileSync(join(parent, 'Chart.yaml'), JSON.stringify(chart));
  const { replicas } = await render([], 'global: {domain: x}\nterrapulse: {enabled: true, replicas: 1}', parent);
  expect(replicas).toBe(1);
});
