import { once } from 'node:events';
import { connect, createServer, type AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import type { Pod } from '@terrapulse/kubernetes';
import { SECRETS } from '@terrapulse/platform';
import { chromium, type BrowserContext } from 'playwright-core';
import { NODE_IP } from '../../cluster/configuration';
import { installChromium } from '../../programs/test-programs';
import { until } from '../figure';
import { ACCOUNT_HEADER, startOidcProvider } from '../oidc-provider';
import { SYSTEM, type ClusterTestbed } from './cluster';

const DASHBOARDS = { namespace: SYSTEM, withLabel: 'app.kubernetes.io/name=terrapulse-dashboard' };

export interface SharedDashboard {
  url: string;
  /** Replaces the dashboard's pod with a new one, whose cache is empty. */
  restart(): Promise<Pod>;
  /** Resolves to a new browser profile, in which the person is signed in. Everybody is a viewer of all namespaces. */
  signIn(person: string): Promise<BrowserContext>;
}

/** Turns on the chart's dashboard, with an OIDC provider and a Chromium, for as long as `work` takes. */
export async function withSharedDashboard<T>(
  testbed: ClusterTestbed,
  work: (dashboard: SharedDashboard) => Promise<T>,
): Promise<T> {
  // The dashboard allows plain HTTP only on loopback, so a port there leads to its pod.
  let podIp = '';
  const forwarder = createServer((socket) => pipeline(socket, connect(8080, podIp), socket, () => undefined));
  await once(forwarder.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(forwarder.address() as AddressInfo).port}`;
  const provider = await startOidcProvider(NODE_IP, `${url}/auth/callback`);
  const args = ['--disable-background-networking', '--disable-component-update'];
  const browser = await chromium.launch({ executablePath: await installChromium(), args });
  try {
    const data = { clientSecret: btoa(provider.client.secret) };
    await testbed.store.create(SECRETS, { metadata: { namespace: SYSTEM, name: 'oidc' }, data });
    const oidc = { issuer: provider.issuer, clientId: provider.client.id, secretRef: { name: 'oidc' } };
    await testbed.configure({
      replicas: 1,
      network: { caBundle: provider.ca },
      dashboard: { enabled: true, url, oidc: { ...oidc, scopes: ['openid'], usernameClaim: 'sub' } },
    });
    const restart = async (): Promise<Pod> => {
      await testbed.kubectl('delete', 'pods', '--namespace', SYSTEM, '--selector', DASHBOARDS.withLabel);
      const pod = await until('the dashboard', async () =>
        (await testbed.pods(DASHBOARDS)).find(({ status }) => status?.containerStatuses?.[0]?.ready),
      );
      podIp = pod.status?.podIP ?? '';
      return pod;
    };
    const signIn = async (person: string): Promise<BrowserContext> => {
      const role = ['--clusterrole=terrapulse-viewer', `--user=oidc:${person}`];
      await testbed.kubectl('create', 'clusterrolebinding', person, ...role);
      const extraHTTPHeaders = { [ACCOUNT_HEADER]: person };
      const context = await browser.newContext({ ignoreHTTPSErrors: true, extraHTTPHeaders });
      context.setDefaultTimeout(180_000);
      const page = await context.newPage();
      await page.goto(`${url}/auth/login?next=/policies`);
      await page.getByText(`oidc:${person}`).waitFor();
      await page.close();
      return context;
    };
    return await work({ url, restart, signIn });
  } finally {
    await browser.close();
    provider.stop();
    forwarder.close();
  }
}
