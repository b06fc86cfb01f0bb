import { once, setMaxListeners } from 'node:events';
import type { RequestListener } from 'node:http';
import { isAutomaticApprover, keyOf, stackOf } from '@terrapulse/api';
import { Gateway, loadDeliveryKey, type ListenAddress } from '@terrapulse/gateway';
import {
  heartbeatId,
  type Election,
  type Logger,
  type ObjectEvent,
  type Platform,
  type RunnerHeartbeat,
  type Telemetry,
} from '@terrapulse/platform';
import { MemoryBudget } from '@terrapulse/storage';
import { messageOf } from '@terrapulse/text';
import { assembleCore } from './assemble-core';
import type { Core, CoreOptions } from './core';
import { listen } from './http/listen';
import { controlPlaneRoutes } from './http/routes';
import { openObjectStorage, type ObjectStorage, type StorageOptions } from './object-storage';
import { FluxEvents } from './telemetry/flux-events';
import { Metrics } from './telemetry/metrics/metrics';
import { approvalEvent, eventsForStatusChange } from './telemetry/status-events';
import { watchTlsCredentials, loadTlsCredentials, type TlsCredentials } from './tls-credentials';

export interface ControlPlaneOptions extends CoreOptions {
  version: string;
  grpc: ListenAddress;
  http: ListenAddress;
  /** The `ip:port` of this replica's gateway. It is set when several replicas share one Service. */
  address?: string;
  /**
   * The name of a Secret, in the control plane's namespace, with a CA that the user supplies and renews. If this is
   * unset, Terrapulse creates its own CA.
   */
  caSecret?: string;
  /** Reads the secret with which git hosts sign their push events. The webhook is off if this is unset. */
  webhookToken?: () => Promise<string>;
  /** The URL of Flux's notification controller. If this is set, Events are also posted there. */
  eventsAddress?: string;
  /**
   * Settings for object storage. If this is unset, all files are kept in Kubernetes objects, or in SQLite under
   * `terrapulse serve`.
   */
  storage?: StorageOptions;
  /** The dashboard's request handler, which is served on the same port as the metrics. */
  dashboard?: RequestListener;
  /** Returns the address of the dashboard that notifications link to, given the port of the metrics. */
  dashboardUrl?: (httpPort: number) => string | undefined;
  /**
   * Returns the metrics of the mirror (the caching server for provider and engine downloads), if one runs in this
   * process. `/metrics` appends them to the control plane's own metrics.
   */
  mirrorMetrics?: () => Promise<string>;
}

export interface ControlPlane {
  grpcPort: number;
  httpPort: number;
  /** The port on which the files in object storage are served. It is set only if object storage is configured. */
  artifactsPort?: number;
  /** Returns the latest heartbeat of each runner. A replica that is not the leader returns an empty list. */
  heartbeats(): RunnerHeartbeat[];
  /** Resolves when the control plane has stopped. Rejects if it won the leader election but failed to start working. */
  ended: Promise<void>;
  /** Stops the control plane, but not its runners, which the next leader takes over. Stopping twice is safe. */
  stop(): Promise<void>;
}

const CA_SECRET = 'terrapulse-ca';
const DELIVERY_KEY_SECRET = 'terrapulse-delivery-key';

const NO_ELECTION: Election = { run: (lead, signal) => lead(signal), leaderAddress: () => undefined };

/**
 * Starts the control plane, on Kubernetes or under `terrapulse serve`. With leader election, this resolves as soon as
 * the replica is listening, whether or not it leads. Without an election, it resolves once the reconcilers are running.
 */
export async function startControlPlane(platform: Platform, options: ControlPlaneOptions): Promise<ControlPlane> {
  const { logger, version, address, caSecret } = options;
  const { store, systemNamespace: namespace, election = NO_ELECTION } = platform;
  const stopping = new AbortController();
  let notReady: string | undefined = 'starting';
  let core: Core | undefined;
  let storage: ObjectStorage | undefined;
  const memory = new MemoryBudget();

  const flux =
    options.eventsAddress === undefined
      ? undefined
      : new FluxEvents({ address: options.eventsAddress, logger, signal: stopping.signal });
  const announce = (notice: ObjectEvent): void => {
    publish(notice, platform, logger);
    flux?.send(notice);
  };
  const telemetry: Telemetry = (observation) => {
    metrics.record(observation);
    if (observation.type !== 'status') return;
    eventsForStatusChange(observation.before, observation.after).forEach(announce);
    const approval = approvalEvent(observation.before, observation.after);
    if (!approval) return;
    const { run, approver, details } = approval;
    // An automatic approval is only logged, because an Event for every such apply would be noise.
    const stack = isAutomaticApprover(approver) ? undefined : core?.stacks.get(stackOf(run));
    if (stack) announce({ object: stack, ...details });
    else logger.info({ stack: keyOf(stackOf(run)), reason: details.reason }, details.message);
  };
  const metrics: Metrics = new Metrics({ version, leader: () => core, memory });
  metrics.watchProcess();
  const gateway = new Gateway({
    identify: (token) => core?.launcher.identify(token) ?? Promise.reject(new Error('this is no longer the leader')),
    leaderAddress: () => election.leaderAddress(),
    version,
    address,
    memory,
    logger,
    telemetry,
  });
  const runnerHeartbeats = (): RunnerHeartbeat[] => core?.leaderDependencies.links.heartbeats() ?? [];
  const { dashboard } = options;
  const routes = controlPlaneRoutes({
    metrics,
    mirrorMetrics: options.mirrorMetrics,
    dashboard,
    // `/heartbeats` is for a dashboard in another process, and has no authentication. A dashboard in this process reads
    // the heartbeats directly, so in that case the path is not served.
    heartbeats: dashboard
      ? undefined
      : () => Object.fromEntries(runnerHeartbeats().map(({ runner, ...beat }) => [heartbeatId(runner), beat])),
    notReady: () => notReady,
    webhook: { token: options.webhookToken, core: () => core, leaderAddress: () => election.leaderAddress(), logger },
  });
  const http = await listen(routes, options.http);
  const close = (): void => {
    stopping.abort();
    gateway.stop();
    http.stop();
    storage?.stop();
  };

  try {
    const ca = { store, secret: { namespace, name: caSecret ?? CA_SECRET }, supplied: caSecret !== undefined };
    let credentials = await loadTlsCredentials(ca);
    const anchor = { namespace, name: DELIVERY_KEY_SECRET };
    const deliveryKey = await loadDeliveryKey(store, anchor);
    const { caBundle } = options.network;
    storage = options.storage && (await openObjectStorage(options.storage, { store, anchor, caBundle, telemetry }));
    const sharedAcrossTerms = { platform, deliveryKey, bucket: storage?.bucket, memory, telemetry, announce };
    const dashboardUrl = options.dashboardUrl?.(http.port);
    const grpcPort = await gateway.listen(options.grpc, credentials.identity);
    const advertise = async (): Promise<void> => {
      await core?.launcher.advertise({ port: grpcPort, caPem: credentials.trustPem });
      // A runner trusts only the CAs that it was started with. The CA may have changed, so replace the pools' runners.
      core?.renewPools();
    };
    const renew = (next: TlsCredentials): Promise<void> => {
      gateway.setCertificate((credentials = next).identity);
      return advertise();
    };
    const watchingCa = watchTlsCredentials({ ...ca, logger, signal: stopping.signal }, credentials, renew);

    let onLeading = (): void => undefined;
    const leading = new Promise<void>((resolve) => (onLeading = resolve));
    const lead = async (term: AbortSignal): Promise<void> => {
      setMaxListeners(0, term);
      const onWatchError = (err: unknown): void => {
        if (notReady !== undefined) notReady = messageOf(err);
        logger.warn({ err }, 'a watch failed, and will be retried');
      };
      const current = (core = assembleCore(options, { ...sharedAcrossTerms, dashboardUrl, onWatchError }));
      try {
        notReady = 'starting to lead';
        await advertise();
        await current.start(term);
        gateway.lead(current.leaderDependencies);
        notReady = undefined;
        logger.info({}, 'leading');
        onLeading();
        if (!term.aborted) await once(term, 'abort');
      } catch (error) {
        if (!term.aborted) throw error;
      } finally {
        // Disconnect the runners' agents first, so that they can connect to the next leader while the reconcilers are
        // stopping. Stopping can be slow, because a reconcile in progress may be waiting for the store.
        gateway.standBy();
        await current.stop();
        core = notReady = undefined;
        logger.info({}, 'no longer leading; runners carry on');
      }
    };
    notReady = undefined;
    const ended = election.run(lead, stopping.signal).finally(close);
    if (!platform.election) await Promise.race([leading, ended]);
    logger.info({ version, grpcPort, httpPort: http.port }, 'the control plane is ready');
    const stop = async (): Promise<void> => {
      stopping.abort();
      await Promise.allSettled([ended, watchingCa]);
    };
    return { grpcPort, httpPort: http.port, artifactsPort: storage?.port, heartbeats: runnerHeartbeats, ended, stop };
  } catch (error) {
    close();
    throw error;
  }
}

function publish(notice: ObjectEvent, platform: Platform, logger: Logger): void {
  const { object, severity, reason, message } = notice;
  const fields = { [object.kind.toLowerCase()]: keyOf(object.metadata), reason };
  logger[severity === 'Warning' ? 'warn' : 'info'](fields, message);
  platform.publish?.(notice).catch((err: unknown) => logger.warn({ err }, 'could not record an Event'));
}
