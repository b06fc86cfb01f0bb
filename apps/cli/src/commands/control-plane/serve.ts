import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { approvePlan, requireWaitingPlanId } from '@terrapulse/actions';
import { keyOf, type Run, type Stack } from '@terrapulse/api';
import { openLocalPlatform, type DataDir, type LocalPlatform } from '@terrapulse/local';
import { DEFAULT_LIMITS, type Limits, type RunnerHeartbeat } from '@terrapulse/platform';
import {
  createLogger,
  startControlPlane,
  type ControlPlane,
  type ControlPlaneOptions,
  type ListenAddress,
} from '@terrapulse/server';
import type { S3Settings } from '@terrapulse/storage';
import { codeOf } from '@terrapulse/text';
import { dataDirOf, localConnection } from '../../connection/connect';
import { warnOfFullDisk } from '../../connection/disk-warning';
import {
  localBucketReader,
  clearStoragePort,
  saveStorageSettings,
  waitForHistoryInBucket,
} from '../../connection/local-bucket';
import { dashboardFor, type OwnDashboard } from '../../dashboard';
import { describePlan } from '../../format/plan';
import { opaLocator } from '../../io/opa';
import { confirm, isInteractive, paint, sanitize, print } from '../../io/terminal';
import { loadManifests } from '../../manifests/load';
import { refreshAll, refuseNameClashes, storeInput, storeStack } from '../../manifests/store';
import { watchManifests } from '../../manifests/watch';
import type { Display } from '../../progress/display';
import { reportReadiness } from '../../progress/follow-readiness';
import { reportSets } from '../../progress/follow-sets';
import { StackReporter } from '../../progress/stack-reporter';
import type { Connection, ConnectionFlags } from '../../connection/connection';
import { VERSION } from '../../version';
import { readDownloadSettings, startDownloads, type DownloadFlags } from './local-downloads';

interface ServeFlags extends ConnectionFlags, DownloadFlags {
  filename?: string[];
  once?: boolean;
  yes?: boolean;
  listen?: ListenAddress;
  maxRunners?: number;
  limit?: Partial<Limits>;
  eventsAddress?: string;
  storageS3?: S3Settings;
}

const DEFAULT_LISTEN = { host: '127.0.0.1', port: 9464 };
const EXIT_INTERRUPTED = 130;

export async function serve(flags: ServeFlags): Promise<number> {
  if ((flags.kubeconfig ?? flags.context ?? flags.as) !== undefined) {
    throw new Error('`serve` runs on this machine, and takes no --kubeconfig, --context or --as.');
  }
  const dataDir = dataDirOf(flags);
  const destination = {
    isLocal: true,
    namespace: flags.namespace ?? 'default',
    namespaceGiven: flags.namespace !== undefined,
  };
  const loaded = await loadManifests(flags.filename ?? [], destination);
  const { stacks, inputs } = loaded;
  const agentScript = fileURLToPath(new URL('../agent/main.js', import.meta.url));
  const settings = await readDownloadSettings(flags);
  warnOfFullDisk(dataDir);
  const platform = openLocalPlatform({ dataDir, agentScript, env: process.env, providerCache: settings.providerCache });
  const connection = {
    ...localConnection(platform.store, dataDir, flags),
    bucket: localBucketReader(dataDir, () => true),
  };
  await refuseNameClashes(platform.store, stacks);
  // Sources may have changed while `serve` was not running, so a Stack's stored status may be out of date. Ask every
  // Stack to read its source again.
  await refreshAll(platform.store);
  for (const input of inputs) await storeInput(platform.store, input);
  for (const stack of stacks) await storeStack(platform.store, stack, 'refresh');

  const stopping = new AbortController();
  const reporter = new StackReporter({
    connection,
    onWaiting: (...waiting) => decideOnPlan(connection, flags, ...waiting),
  });
  const interrupted = new Promise<number>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => resolve(flags.once ? EXIT_INTERRUPTED : 0));
  });
  const heartbeats = (): Promise<RunnerHeartbeat[]> => Promise.resolve(controlPlane.heartbeats());
  const dashboard = dashboardFor(connection, { scopes: [undefined], heartbeats }, stopping.signal);
  const logger = createLogger('info', dataDir.log);
  const { downloads, mirror } = await startDownloads(settings, { platform, dataDir, logger });
  const parts = { platform, dataDir, dashboard, logger, downloads, mirrorMetrics: mirror?.metrics };
  const controlPlane: ControlPlane = await start(parts, flags);
  const { storageS3: s3 } = flags;
  await (s3 ? saveStorageSettings(dataDir, { s3, port: controlPlane.artifactsPort }) : clearStoragePort(dataDir));
  const { host } = flags.listen ?? DEFAULT_LISTEN;
  const origin = originOf(host, controlPlane.httpPort);
  print(paint('dim', `Terrapulse ${VERSION} is serving ${dataDir.root}, with metrics at ${origin}/metrics`));
  print(`The dashboard is at ${dashboard.linkAt(dashboardOrigin(host, controlPlane.httpPort))}`);
  const reporting = { signal: stopping.signal, log: (text: string): void => reporter.display.log([text]) };
  await reportReadiness(connection, reporting);
  const scanned = reportSets(connection, reporting);
  // With `--once`, the reporter starts after the sets have made their Stacks, or it would find nothing to wait for.
  const ofSets = flags.once ? await Promise.race([scanned, interrupted]) : 0;
  await reporter.start(stopping.signal);
  const settled = reporter.settled().then((ofStacks) => ofSets || ofStacks);
  if (!flags.once) void settled.then(() => reporter.display.log([paint('dim', 'Watching for changes. Ctrl-C stops.')]));

  const onProblem = (message: string): void => reporter.display.log([paint('yellow', sanitize(message))]);
  const watchOptions = {
    store: platform.store,
    paths: flags.filename ?? [],
    destination,
    loaded,
    signal: stopping.signal,
    onProblem,
  };
  const watching = flags.once ? undefined : watchManifests(watchOptions);

  const exitCode = await (flags.once ? Promise.race([settled, interrupted]) : interrupted);
  if (s3 && flags.once && exitCode !== EXIT_INTERRUPTED && !(await waitForHistoryInBucket(platform.store)))
    print('The bucket does not have the record of the last apply yet. The next `terrapulse serve` copies it there.');
  await controlPlane.stop();
  mirror?.stop();
  stopping.abort();
  await watching;
  for (const { metadata } of reporter.activeRuns()) {
    print(`Run ${keyOf(metadata)} carries on in the background. Run \`terrapulse serve\` again to store its result.`);
  }
  platform.close();
  return exitCode;
}

async function start(
  parts: { platform: LocalPlatform; dataDir: DataDir; dashboard: OwnDashboard } & Pick<
    ControlPlaneOptions,
    'logger' | 'downloads' | 'mirrorMetrics'
  >,
  flags: ServeFlags,
  http = flags.listen ?? DEFAULT_LISTEN,
): Promise<ControlPlane> {
  const { platform, dataDir, dashboard, ...given } = parts;
  const webhookToken = process.env['TERRAPULSE_WEBHOOK_SECRET'];
  try {
    return await startControlPlane(platform, {
      version: VERSION,
      ...given,
      grpc: { host: '127.0.0.1', port: 0 },
      http,
      dashboard: dashboard.handle,
      // The link has no access token. With `--once`, the dashboard would be gone before anyone followed a link.
      dashboardUrl: (port) => (flags.once ? undefined : dashboardOrigin(http.host, port)),
      webhookToken: webhookToken ? () => Promise.resolve(webhookToken) : undefined,
      eventsAddress: flags.eventsAddress,
      storage: flags.storageS3 && {
        s3: flags.storageS3,
        listen: { host: '127.0.0.1', port: 0 },
        servedBy: dataDir.root,
      },
      // No proxy or CA settings are needed here, because git and the engines inherit them from this machine.
      network: {},
      limits: { ...DEFAULT_LIMITS, ...flags.limit },
      maxRunners: flags.maxRunners ?? Math.max(4, availableParallelism()),
      retries: !flags.once,
      locateOpa: opaLocator(process.env),
      sourceCacheDir: dataDir.sources,
      excludedPaths: [dataDir.root],
    });
  } catch (cause) {
    if (codeOf(cause) !== 'EADDRINUSE') throw cause;
    if (http === DEFAULT_LISTEN) return start(parts, flags, { ...http, port: 0 });
    throw new Error(`Port ${http.port} is in use. Choose another with --listen.`, { cause });
  }
}

function originOf(host: string | undefined = DEFAULT_LISTEN.host, httpPort: number): string {
  return `http://${host.includes(':') ? `[${host}]` : host}:${httpPort}`;
}

function dashboardOrigin(host: string | undefined, httpPort: number): string {
  return originOf(host === '0.0.0.0' || host === '::' ? DEFAULT_LISTEN.host : host, httpPort);
}

/**
 * Approves a waiting plan if the user agrees, either in advance with `--yes` or at a prompt. Returns whether the plan
 * was approved.
 */
async function decideOnPlan(
  connection: Connection,
  flags: ServeFlags,
  stack: Stack,
  run: Run,
  display: Display,
): Promise<boolean> {
  const planId = requireWaitingPlanId(run);
  // `--yes` does not approve a plan that Terrapulse has flagged for review (`plan.hold`), or the plan of a Run that a
  // user created. The user gave the flag at start-up, and could not have foreseen those plans.
  let approved = flags.yes === true && run.status?.plan?.hold === undefined && run.status?.trigger !== 'OneOff';
  if (!approved && isInteractive()) {
    const text = await describePlan(connection, run);
    approved = await display.exclusively(() => {
      print(`\n${text}`);
      return confirm(`Apply ${planId} to Stack ${keyOf(stack.metadata)}?`);
    });
  }
  if (approved) await approvePlan(connection, run, planId);
  return approved;
}
