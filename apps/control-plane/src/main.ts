import { once } from 'node:events';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '@terrapulse/api';
import { accessFromPod, ApiClient, kubernetesPlatform } from '@terrapulse/kubernetes';
import { createLogger, startControlPlane } from '@terrapulse/server';
import { readConfig } from './config';

async function main(): Promise<void> {
  const config = readConfig(process.env['TERRAPULSE_CONFIG'] ?? '/etc/terrapulse/config.json');
  const logger = createLogger(config.logLevel);
  const namespace = process.env['POD_NAMESPACE'] ?? 'default';
  const platform = kubernetesPlatform({
    client: new ApiClient(accessFromPod(namespace, config.serviceAccount)),
    service: { namespace, name: config.service },
    self: { namespace, name: process.env['POD_NAME'] ?? hostname() },
    defaults: config.runner,
    logger,
  });
  const controlPlane = await startControlPlane(platform, {
    version: process.env.TERRAPULSE_BUILD_VERSION ?? 'dev',
    logger,
    grpc: { port: config.grpcPort },
    http: { port: config.httpPort },
    limits: config.limits,
    maxRunners: config.maxRunners,
    retries: true,
    sourceCacheDir: join(tmpdir(), 'sources'),
    excludedPaths: [],
  });
  await Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  logger.info({}, 'stopping; runners carry on');
  await controlPlane.stop();
}

try {
  await main();
  process.exit(0);
} catch (err) {
  createLogger('error').error({ err }, messageOf(err));
  process.exit(1);
}
