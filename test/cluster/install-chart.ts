import { capture } from '@terrapulse/tools';

/** Installs the chart with no values, as a user would, into a namespace that enforces the `restricted` level. */
export default async function installChart(): Promise<void> {
  const KUBECONFIG = process.env['TERRAPULSE_TEST_KUBECONFIG'];
  if (!KUBECONFIG) throw new Error('Run the cluster suite with `npm run test:cluster`, which makes a cluster for it.');
  const env = { ...process.env, KUBECONFIG };
  const namespace = {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: 'terrapulse-system', labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
  };
  await capture('kubectl', ['apply', '-f', '-'], { env, input: JSON.stringify(namespace) });
  const helm = (...args: string[]) => capture('helm', [...args, '--namespace', 'terrapulse-system'], { env });
  // A cluster that is used again still runs the images of last time.
  await helm('uninstall', 'terrapulse', '--ignore-not-found', '--no-hooks', '--wait');
  await helm('install', 'terrapulse', 'apps/control-plane/chart', '--force-conflicts', '--wait', '--timeout', '2m');
}
