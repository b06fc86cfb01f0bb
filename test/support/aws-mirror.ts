import { installAwsProvider, mirrorConfig } from '@terrapulse/tools';
import type { TestContext } from 'vitest';
import { kubectl, type Namespace } from './cluster';
import { object } from './pods';
import { configMap } from './stacks';

/** Puts the real AWS provider in a volume of the namespace, and returns what a runner's pod needs to install it from there. */
export async function awsMirror(namespace: Namespace, context: TestContext) {
  const storage = { accessModes: ['ReadOnlyMany'], storageClassName: namespace.name };
  const size = { storage: '2Gi' };
  const hostPath = { path: await installAwsProvider() };
  context.onTestFinished(
    async () => void (await kubectl('delete', 'persistentvolume', namespace.name, '--wait=false')),
  );
  await namespace.apply(
    object('PersistentVolume', namespace.name, { spec: { ...storage, capacity: size, hostPath } }),
    object('PersistentVolumeClaim', 'mirror', { spec: { ...storage, resources: { requests: size } } }),
    configMap('cli-config', { 'cli.tfrc': mirrorConfig('/mirror') }),
  );
  return {
    volumes: [
      { name: 'mirror', persistentVolumeClaim: { claimName: 'mirror', readOnly: true } },
      { name: 'cli-config', configMap: { name: 'cli-config' } },
    ],
    env: [{ name: 'TF_CLI_CONFIG_FILE', value: '/cli-config/cli.tfrc' }],
    volumeMounts: [
      { name: 'mirror', mountPath: '/mirror/registry.opentofu.org', readOnly: true },
      { name: 'cli-config', mountPath: '/cli-config' },
    ],
  };
}
