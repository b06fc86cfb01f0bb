import { generateKeyPairSync } from 'node:crypto';
import { cpSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { Cache } from '@terrapulse/controller';
import { accessFromKubeconfig, ApiClient, KubernetesStore } from '@terrapulse/kubernetes';
import { CONFIG_MAPS } from '@terrapulse/platform';
import { expect, it, onTestFinished } from 'vitest';
import { launch } from '../support/cli';
import { listen } from '../support/listen';
import { Machine } from '../support/machine';
import { IS_KIND } from '../support/node';
import { until } from '../support/wait';

async function freeAddress(): Promise<string> {
  const server = createServer();
  const address = await listen(server);
  await new Promise((resolve) => server.close(resolve));
  return address;
}

/** Returns an API server and an etcd that belong to one test, so that the test can stop and restore them. */
async function ownApiServer() {
  const machine = new Machine();
  const [etcdClient, etcdPeer, api] = [await freeAddress(), await freeAddress(), await freeAddress()];
  const data = join(machine.dir, 'etcd');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const key = machine.write('key', privateKey.export({ type: 'sec1', format: 'pem' }).toString());
  const commands = {
    etcd: [
      `--data-dir=${data}`,
      `--listen-peer-urls=http://${etcdPeer}`,
      ...['listen', 'advertise'].map((verb) => `--${verb}-client-urls=http://${etcdClient}`),
    ],
    'kube-apiserver': [
      ...[`--etcd-servers=http://${etcdClient}`, `--cert-dir=${machine.dir}`, `--secure-port=${api.split(':')[1]}`],
      ...['--bind-address=127.0.0.1', `--advertise-address=192.0.2.1`, '--service-cluster-ip-range=10.0.0.0/24'],
      `--token-auth-file=${machine.write('users.csv', 'token,admin,admin,system:masters')}`,
      ...[
        '--service-account-issuer=test',
        `--service-account-key-file=${key}`,
        `--service-account-signing-key-file=${key}`,
      ],
    ],
  };
  const kubeconfig = machine.write('kubeconfig', {
    'current-context': 'own',
    contexts: [{ name: 'own', context: { cluster: 'own', user: 'own' } }],
    clusters: [{ name: 'own', cluster: { server: `https://${api}`, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'own', user: { token: 'token' } }],
  });
  const client = new ApiClient(accessFromKubeconfig([kubeconfig], {}));
  let running: ReturnType<typeof launch>[] = [];
  const stop = async () => {
    for (const { child } of running) child.kill('SIGKILL');
    await Promise.all(running.map(({ finished }) => finished));
  };
  onTestFinished(stop);
  const start = async () => {
    const env = { ...process.env, ETCD_UNSAFE_NO_FSYNC: undefined };
    running = Object.entries(commands).map(([program, args]) => launch(program, args, { env }));
    await until(() => client.json({ method: 'GET', path: '/api/v1/namespaces/default', operation: 'wait' }));
  };
  return { store: new KubernetesStore(client), data, start, stop };
}

it.skipIf(IS_KIND)('follows the API server back in time when etcd is restored from a backup', async () => {
  const { store, data, start, stop } = await ownApiServer();
  const create = (name: string) => store.create(CONFIG_MAPS, { metadata: { namespace: 'default', name }, data: {} });
  await start();
  await create('backed-up');
  cpSync(data, `${data}.backup`, { recursive: true });

  const cache = new Cache({ store, type: CONFIG_MAPS, namespace: 'default', onError: () => undefined });
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  await cache.start(stopping.signal);
  // Enough writes that the restored etcd cannot catch up with the watch's version during the test.
  for (let batch = 0; batch < 20; batch++)
    await Promise.all(Array.from({ length: 20 }, (_, index) => create(`lost-${batch}-${index}`)));
  await until(() => cache.all().length === 401);

  await stop();
  rmSync(data, { recursive: true });
  cpSync(`${data}.backup`, data, { recursive: true });
  await start();
  // The first write to an etcd that has just started may time out, and may still take effect.
  await until(async () => (await store.get(CONFIG_MAPS, { namespace: 'default', name: 'new' })) ?? create('new'));
  await until(() => cache.get({ namespace: 'default', name: 'new' }), 30_000);
  expect(cache.all().map(({ metadata }) => metadata.name)).toEqual(['backed-up', 'new']);
});
