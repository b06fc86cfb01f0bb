import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { keyOf, type Ref } from '@terrapulse/api';
import { accessFromPod, ApiClient, kubernetesPlatform, Release } from '@terrapulse/kubernetes';
import { SECRETS, type Store } from '@terrapulse/platform';
import { createLogger, prepareUninstall, startControlPlane } from '@terrapulse/server';
import { durationMs, messageOf } from '@terrapulse/text';
import { configSchema, dashboardConfigSchema, networkOf, readConfig, type Config } from './config';
import { serveDashboard } from './dashboard';
import { downloadsOf, serveMirror } from './mirror';

function podEnv(name: string): string {
  const value = process.env[`POD_${name}`];
  if (!value) throw new Error(`POD_${name} is not set. The control plane is installed with its Helm chart.`);
  return value;
}

/**
 * Returns the secret with which git hosts sign push events. It is read again for each push event, so that rotating the
 * secret needs no restart.
 */
async function readToken(store: Store, ref: Ref): Promise<string> {
  const token = Buffer.from((await store.get(SECRETS, ref))?.data?.['token'] ?? '', 'base64')
    .toString()
    .trim();
  if (token === '') throw new Error(`Secret ${keyOf(ref)} does not exist, or has no key "token".`);
  return token;
}

async function serve(config: Config, client: ApiClient, namespace: string): Promise<void> {
  const logger = createLogger(config.logLevel);
  const signalled = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  const [name, uid, ip] = [podEnv('NAME'), podEnv('UID'), podEnv('IP')];
  const address = `${isIPv6(ip) ? `[${ip}]` : ip}:${config.grpcPort}`;
  const platform = kubernetesPlatform({
    client,
    service: { namespace, name: config.service },
    self: { namespace, name },
    candidate: { pod: { name, uid }, address },
    defaults: { ...config.runner, providerCache: config.providerCache },
    logger,
  });
  const { webhookSecret, storage } = config;
  const controlPlane = await startControlPlane(platform, {
    version: process.env.TERRAPULSE_BUILD_VERSION ?? 'dev',
    logger,
    address,
    grpc: { port: config.grpcPort },
    http: { port: config.httpPort },
    caSecret: config.caSecret,
    webhookToken:
      webhookSecret === undefined ? undefined : () => readToken(platform.store, { namespace, name: webhookSecret }),
    eventsAddress: config.eventsAddress,
    dashboardUrl: () => config.dashboardUrl,
    tofuController: config.tofuController,
    storage: storage && { s3: storage.s3, listen: { port: storage.port }, servedBy: `${namespace}/${config.service}` },
    network: networkOf(config),
    downloads: await downloadsOf(config, platform.store, namespace),
    limits: config.limits,
    maxRunners: config.maxRunners,
    retries: true,
    locateOpa: () => Promise.resolve('/usr/local/bin/opa'),
    sourceCacheDir: join(tmpdir(), 'sources'),
    excludedPaths: [],
  });
  await Promise.race([signalled, controlPlane.ended]);
  logger.info({}, 'stopping; runners carry on');
  await controlPlane.stop();
}

/**
 * Prepares for `helm uninstall`, and returns the exit code. Unlike the control plane's log, the output is plain text,
 * because a person reads it.
 */
async function preDeleteHook(release: Release, namespace: string, timeout: string): Promise<number> {
  try {
    await prepareUninstall(release, { timeoutMs: durationMs(timeout), report: console.log });
    return 0;
  } catch (error) {
    console.log(messageOf(error));
    console.log(
      `Helm now lists the release as uninstalling, and will not upgrade it. Uninstall it again later, or keep it with \`helm rollback RELEASE CURRENT_REVISION -n ${namespace}\`.`,
    );
    return 1;
  }
}

/**
 * Runs the control plane, and resolves to the exit code. The chart also runs this program with the argument `mirror` or
 * `dashboard`, and with `retire TIMEOUT` as its pre-delete hook.
 */
async function run([command, timeout = '4m']: string[]): Promise<number> {
  const file = process.env['TERRAPULSE_CONFIG'] ?? '/etc/terrapulse/config.json';
  if (command === 'dashboard')
    return serveDashboard(readConfig(dashboardConfigSchema, file), podEnv('NAMESPACE')).then(() => 0);
  const config = readConfig(configSchema, file);
  if (command === 'mirror') return serveMirror(config).then(() => 0);
  const namespace = podEnv('NAMESPACE');
  const client = new ApiClient(accessFromPod(namespace, config.serviceAccount), config.watchNamespaces);
  if (command === 'retire')
    return preDeleteHook(new Release(client, { namespace, name: config.service }), namespace, timeout);
  return serve(config, client, namespace).then(() => 0);
}

try {
  process.exit(await run(process.argv.slice(2)));
} catch (err) {
  createLogger('error').error({ err }, messageOf(err));
  process.exit(1);
}
