import { request as forward } from 'node:http';
import { createServer } from 'node:https';
import { pipeline } from 'node:stream';
import { capture } from '@terrapulse/tools';
import { onTestFinished } from 'vitest';
import { env, helm, json, kubectl, nodeAddress, SYSTEM } from './cluster';
import { certificateFor } from './hosts';
import { listen } from './listen';
import { CLIENT, startIssuer, Visitor } from './oidc';
import { startTunnel } from './tunnel';
import { until } from './wait';

const SELECTOR = 'app.kubernetes.io/name=terrapulse-dashboard';
const TEMPLATES = ['dashboard', 'dashboard-rbac'].flatMap((name) => ['--show-only', `templates/${name}.yaml`]);
const ignore = () => undefined;

/**
 * Sets up what a shared dashboard needs around it: an OIDC provider on loopback, which pods can reach only through a
 * proxy, and a TLS server that stands in for an Ingress. Everything is removed when the test ends.
 */
export async function sharedDashboard(accounts: Record<string, object>) {
  const { key, ca } = certificateFor('dashboard.test');
  let [addresses, turn] = [[] as string[], 0];
  // Requests go to the replicas in turn, so every step of a login reaches a different one.
  const ingress = createServer({ key, cert: ca }, (request, response) => {
    const { method, url: path, headers } = request;
    const host = addresses[turn++ % addresses.length];
    const upstream = forward({ host, port: 8080, method, path, headers, agent: false }, (answer) =>
      pipeline(answer, response.writeHead(answer.statusCode!, answer.headers), ignore),
    );
    request.pipe(upstream.on('error', () => response.destroy()));
  });
  const url = `https://dashboard.test:${(await listen(ingress)).split(':')[1]}`;
  const issuer = await startIssuer({ dashboardUrl: url, accounts, host: 'issuer.test' });
  const proxy = await startTunnel({ [`issuer.test:${issuer.port}`]: issuer.port }, await nodeAddress());
  const network = { httpsProxy: proxy.url, caBundle: issuer.ca };
  await kubectl('-n', SYSTEM, 'create', 'secret', 'generic', 'oidc', `--from-literal=clientSecret=${CLIENT.secret}`);
  let manifests = '';
  const log = () => kubectl('-n', SYSTEM, 'logs', '-l', SELECTOR, '--tail=-1');
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') console.error(await log());
    await kubectl('-n', SYSTEM, 'delete', 'secret', 'oidc');
    await capture('kubectl', ['delete', '--wait=false', '-f', '-'], { env, input: manifests });
  });
  const pods = async (): Promise<any[]> =>
    (await json('-n', SYSTEM, 'get', 'pods', '-l', SELECTOR)).items.filter(
      (pod: any) => !pod.metadata.deletionTimestamp,
    );

  return {
    url,
    issuer,
    pods,
    visitor: () => new Visitor(ca + issuer.ca),
    log,
    /** Applies only the dashboard's part of the chart, because an upgrade would also restart the control plane. */
    async deploy(values: object, watchNamespaces: string[]) {
      const oidc = { issuer: issuer.url, clientId: CLIENT.id, secretRef: { name: 'oidc' } };
      const all = { dashboard: { enabled: true, url, oidc, ...values }, network, watchNamespaces };
      manifests = await helm(
        'template',
        'terrapulse',
        'apps/control-plane/chart',
        ...TEMPLATES,
        '--set-json',
        JSON.stringify(all),
      );
      await capture('kubectl', ['apply', '--server-side', '-f', '-'], { env, input: manifests });
      await kubectl('-n', SYSTEM, 'rollout', 'status', 'deployment/terrapulse-dashboard');
      addresses = (await pods()).map(({ status }) => status.podIP);
      const { clusterIP } = (await json('-n', SYSTEM, 'get', 'service', 'terrapulse-dashboard')).spec;
      await until(async () => (await fetch(`http://${clusterIP}/healthz`, { signal: AbortSignal.timeout(1000) })).ok);
    },
  };
}
