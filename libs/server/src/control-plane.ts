import { setMaxListeners } from 'node:events';
import { keyOf, messageOf } from '@terrapulse/api';
import { issueServerCertificate, loadOrCreateAuthority, type ListenAddress } from '@terrapulse/gateway';
import type { Logger, Notice, Platform, Telemetry } from '@terrapulse/platform';
import { assembleCore, type CoreOptions } from './core';
import { serveHttp } from './http-server';
import { Metrics } from './metrics';
import { noticeOf } from './notices';

export interface ControlPlaneOptions extends CoreOptions {
  grpc: ListenAddress;
  http: ListenAddress;
}

export interface ControlPlane {
  grpcPort: number;
  httpPort: number;
  /** Leaves runners running. The next control plane takes them over. Stopping twice is safe. */
  stop(): Promise<void>;
}

const CA_SECRET = 'terrapulse-ca';

/** Starts the control plane on either platform, and resolves once it is working. */
export async function startControlPlane(platform: Platform, options: ControlPlaneOptions): Promise<ControlPlane> {
  const { logger, version } = options;
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  let notReady: string | undefined = 'starting';

  const telemetry: Telemetry = (observation) => {
    metrics.record(observation);
    const notice = observation.type === 'status' && noticeOf(observation.before, observation.after);
    if (notice) announce(notice, platform, logger);
  };
  const core = assembleCore(platform, options, telemetry, (err) => {
    if (notReady !== undefined) notReady = messageOf(err);
    logger.warn({ err }, 'a watch failed, and will be retried');
  });
  const metrics: Metrics = new Metrics({
    version,
    stacks: () => core.stacks.all(),
    links: () => core.gateway.views(),
    queueDepth: () => core.scheduler.depth,
  });
  metrics.watchProcess();

  const http = await serveHttp(options.http, metrics, () => notReady);
  const stop = async (): Promise<void> => {
    notReady = 'stopping';
    await core.stop();
    stopping.abort();
    http.stop();
  };
  try {
    const authority = await loadOrCreateAuthority(platform.store, {
      namespace: platform.systemNamespace,
      name: CA_SECRET,
    });
    const grpcPort = await core.gateway.listen(options.grpc, await issueServerCertificate(authority));
    await platform.launcher.advertise({ port: grpcPort, caPem: authority.certPem });
    await core.start(stopping.signal);
    notReady = undefined;
    logger.info({ version, grpcPort, httpPort: http.port }, 'the control plane is ready');
    return { grpcPort, httpPort: http.port, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function announce(notice: Notice, platform: Platform, logger: Logger): void {
  const { object, severity, reason, message } = notice;
  logger[severity === 'Warning' ? 'warn' : 'info']({ stack: keyOf(object.metadata), reason }, message);
  platform.publish?.(notice).catch((err: unknown) => logger.warn({ err }, 'could not record an Event'));
}
