// The chart runs the shared dashboard from the control plane's image, in a Deployment of its own. Its ServiceAccount
// fills one cache of objects for everybody. Every other read, and every write, impersonates the person who asks.
import { once, setMaxListeners } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { callerOf, Dashboard, OidcLogin, type Caller } from '@terrapulse/dashboard';
import {
  accessFromPod,
  AccessReviews,
  ApiClient,
  bucketReaderFrom,
  heartbeatsFrom,
  ImpersonatingClient,
  KubernetesStore,
  type Subject,
} from '@terrapulse/kubernetes';
import { createLogger } from '@terrapulse/server';
import { messageOf } from '@terrapulse/text';
import { networkOf, type DashboardConfig } from './config';

// These must match templates/dashboard.yaml in the chart, and the Dockerfile.
const PORT = 8080;
const CLIENT_SECRET_FILE = '/etc/terrapulse-oidc/client-secret';
const PAGE_DIR = fileURLToPath(new URL('dashboard', import.meta.url));

/**
 * The limit on a request's headers is above Node's 16 KiB, because a browser also sends the cookies of other sites in
 * the same domain. An idle connection stays open for longer than the usual 60 s of a proxy in front, which would
 * otherwise sometimes reuse a connection just as it is closed.
 */
const SERVER_OPTIONS = { maxHeaderSize: 64 * 1024, keepAliveTimeout: 75_000 };

/** Runs the dashboard until the process is told to stop. It starts even if the provider or the API server is down. */
export async function serveDashboard(config: DashboardConfig, namespace: string): Promise<void> {
  const logger = createLogger(config.logLevel);
  const logError = (error: unknown): void => logger.error({}, messageOf(error));
  const signalled = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  // Everything that takes this signal runs until the process exits.
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const name = `${config.service}-dashboard`;
  const client = new ApiClient(accessFromPod(namespace, name), config.watchNamespaces);
  const store = new KubernetesStore(client);
  const reviews = new AccessReviews(client, logError);
  const login = new OidcLogin({
    settings: config.dashboard,
    clientSecret: async () => (await readFile(CLIENT_SECRET_FILE, 'utf8')).trim(),
    callerFor: (subject, ending) => impersonating(client, reviews, subject, ending),
    sessionSecret: { store, ref: { namespace, name: `${name}-sessions` } },
    network: networkOf(config),
    guard: { allowsLoopback: false },
    logger,
    signal,
  });
  const heartbeats = heartbeatsFrom(client, { systemNamespace: namespace, listsPoolRunners: false });
  const dashboard = new Dashboard({
    installation: { description: new URL(config.dashboard.url).host, storageWarning: () => undefined },
    authentication: login,
    watched: { store, scopes: [undefined], heartbeats },
    pageDir: PAGE_DIR,
    signal,
  });
  await once(createServer(SERVER_OPTIONS, dashboard.handle).listen(PORT), 'listening');
  logger.info({ url: config.dashboard.url }, 'the dashboard is ready');
  if (config.dashboard.impersonate.users.length === 0)
    logger.warn({}, 'dashboard.impersonate.users is empty, so this ServiceAccount may impersonate any user');
  for (const started of [login.checkProvider(), reviews.start(signal), dashboard.fillCache()]) started.catch(logError);
  await signalled;
}

function impersonating(own: ApiClient, reviews: AccessReviews, subject: Subject, signal: AbortSignal): Caller {
  const client = new ImpersonatingClient(own, subject);
  return callerOf({
    whoAmI: () => Promise.resolve(subject.user),
    store: new KubernetesStore(client),
    bucket: bucketReaderFrom(client),
    may: reviews.for(subject, client),
    signal,
  });
}
