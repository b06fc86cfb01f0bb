import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { capture, pathWith } from '../shell';
import type { TestCluster } from './cluster';
import { installClients } from './programs';

/** A user's own kind cluster. Its credentials come from kind, by name, and never from their kubeconfig. */
export async function kindCluster(name: string, scratchDir: string): Promise<TestCluster> {
  const KUBECONFIG = join(scratchDir, 'kubeconfig');
  await writeFile(KUBECONFIG, await capture('kind', ['get', 'kubeconfig', '--name', name]), { mode: 0o600 });
  return {
    env: { ...process.env, KUBECONFIG, PATH: pathWith(await installClients()) },
    within: ([program = '', ...args]) => [program, args],
    load: async (archive) => {
      await capture('kind', ['load', 'image-archive', archive, '--name', name]);
    },
  };
}
