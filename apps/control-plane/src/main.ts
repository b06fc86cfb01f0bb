import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { durationMs, messageOf } from '@terrapulse/api';
import { accessFromPod, ApiClient, kubernetesPlatform, Release } from '@terrapulse/kubernetes';
import { createLogger, retire, startControlPlane } from '@terrapulse/server';
import { readConfig, type Config } from './config';

function fromPod(name: string): string {
  const value = process.env[`POD_${name}`];
  if (!value) throw new Error(`POD_${name} is not set. The control plane is installed with its Helm chart.`);
  return value;
}

async function serve(config: Config, client: ApiClient, namespace: string): Promise<void> {
  const logger = createLogger(config.logLevel);
  const told = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  const [name, uid, ip] = [fromPod('NAME'), fromPod('UID'), fromPod('IP')];
  const address = `${isIPv6(ip) ? `[${ip}]` : ip}:${config.grpcPort}`;
  const platform = kubernetesPlatform({
    client,
    service: { namespace, name: config.service },
    self: { namespace, name },
    candidate: { pod: { name, uid }, address },
    defaults: config.runner,
    logger,
  });
  const controlPlane = await startControlPlane(platform, {
    version: process.env.TERRAPULSE_BUILD_VERSION ?? 'dev',
    logger,
    address,
    grpc: { port: config.grpcPort },
    http: { port: config.httpPort },
    caSecret: config.caSecret,
    limits: config.limits,
    maxRunners: config.maxRunners,
    retries: true,
    sourceCacheDir: join(tmpdir(), 'sources'),
    excludedPaths: [],
  });
  await Promise.race([told, controlPlane.ended]);
  logger.info({}, 'stopping; runners carry on');
  await controlPlane.stop();
}

try {
  const config = readConfig(process.env['TERRAPULSE_CONFIG'] ?? '/etc/terrapulse/config.json');
  const namespace = fromPod('NAMESPACE');
  const client = new ApiClient(accessFromPod(namespace, config.serviceAccount));
  // The chart's pre-delete hook runs `retire TIMEOUT`.
  const [command, timeout = '4m'] = process.argv.slice(2);
  if (command === 'retire') {
    const logger = createLogger('info');
    const release = new Release(client, { namespace, name: config.service });
    await retire(release, { timeoutMs: durationMs(timeout), say: (line) => logger.info({}, line) });
  } else {
    await serve(config, client, namespace);
  }
  process.exit(0);
} catch (err) {
  createLogger('error').error({ err }, messageOf(err));
  process.exit(1);
}
