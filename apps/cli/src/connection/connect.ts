import { existsSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import type { KubeFlags } from '@terrapulse/kubernetes';
import { createDataDir, dataDirAt, fullDiskWarning, isClaimed, SqliteStore, type DataDir } from '@terrapulse/local';
import type { Store } from '@terrapulse/platform';
import { shellQuoted } from '@terrapulse/text';
import { SYSTEM_NAMESPACE, type ConnectionFlags, type Connection } from './connection';
import { warnOfFullDisk } from './disk-warning';
import { localBucketReader } from './local-bucket';

export function dataDirOf(flags: ConnectionFlags): DataDir {
  return dataDirAt(flags.dataDir ?? (process.env['TERRAPULSE_DATA_DIR'] || '.terrapulse'));
}

export function localConnection(store: Store, dataDir: DataDir, flags: ConnectionFlags): Connection {
  const whoAmI = (): Promise<string> => Promise.resolve(process.env['USER'] || userInfo().username);
  const suggestedFlags = flags.dataDir === undefined ? ' --local' : ` --data-dir ${shellQuoted(flags.dataDir)}`;
  return {
    store,
    bucket: localBucketReader(dataDir),
    namespace: flags.namespace ?? 'default',
    isLocal: true,
    flags: suggestedFlags,
    description: dataDir.root,
    storageWarning: () => fullDiskWarning(dataDir),
    whoAmI,
  };
}

/**
 * Connects to the cluster or the local data directory that the flags name. If the flags name neither, connects to the
 * kubeconfig's cluster, unless TERRAPULSE_DATA_DIR is set or there is no kubeconfig. In those two cases the local data
 * directory is used. With `create`, a missing data directory is created.
 */
export async function connect(flags: ConnectionFlags, options: { create?: boolean } = {}): Promise<Connection> {
  const asksLocal = flags.local === true || flags.dataDir !== undefined;
  const asksCluster = (flags.kubeconfig ?? flags.context ?? flags.as) !== undefined;
  if (asksLocal && asksCluster)
    throw new Error('--local and --data-dir cannot be combined with --kubeconfig, --context or --as.');
  if (asksCluster || (!asksLocal && !process.env['TERRAPULSE_DATA_DIR'])) {
    const cluster = await connectToCluster(flags);
    if (cluster) return cluster;
    if (asksCluster) throw new Error('There is no kubeconfig. Set KUBECONFIG, or pass --kubeconfig.');
  }
  const dataDir = dataDirOf(flags);
  if (options.create) createDataDir(dataDir);
  else if (!existsSync(dataDir.database)) {
    const cluster = asksLocal ? '' : ', and there is no kubeconfig';
    throw new Error(
      `${dataDir.root} holds no Terrapulse data${cluster}. Start with \`terrapulse serve -f PATH\`, or pass --data-dir.`,
    );
  }
  warnOfFullDisk(dataDir);
  return { ...localConnection(new SqliteStore(dataDir.database), dataDir, flags), isServing: () => isClaimed(dataDir) };
}

async function connectToCluster(flags: ConnectionFlags): Promise<Connection | undefined> {
  const files = kubeconfigFiles(flags, process.env);
  if (files.length === 0) return undefined;
  // Import the Kubernetes client only when a cluster is used. Loading the client takes longer than running a whole
  // local command.
  const kubernetes = await import('@terrapulse/kubernetes');
  const { accessFromKubeconfig, ApiClient, chooseRelease, checkInstallation, KubernetesStore, Release } = kubernetes;
  const { bucketReaderFrom, DryRunClient, heartbeatsFrom, isCallerAllowed, readPodSchemas, whoAmI } = kubernetes;
  const client = new ApiClient(accessFromKubeconfig(files, flags));
  const namespace = flags.namespace ?? client.access.namespace;
  const { kubeconfig, context, as } = flags;
  const kubectl = formatFlags({ kubeconfig, context, as });
  return {
    store: new KubernetesStore(client),
    bucket: bucketReaderFrom(client),
    dryRunStore: new KubernetesStore(new DryRunClient(client.access)),
    podSchemas: () => readPodSchemas(client),
    namespace,
    isLocal: false,
    flags: kubectl,
    clientFlags: { kubectl, helm: formatFlags({ kubeconfig, 'kube-context': context, 'kube-as-user': as }) },
    contextNamespace: client.access.namespace,
    description: `context ${client.access.context}`,
    whoAmI: () => whoAmI(client),
    may: (access) => isCallerAllowed(client, access),
    heartbeats: heartbeatsFrom(client, {
      systemNamespace: flags.systemNamespace ?? SYSTEM_NAMESPACE,
      namespace: flags.namespace,
    }),
    checkInstallation: () => checkInstallation(client, namespace),
    release: async () => {
      const { release, others } = await chooseRelease(client, flags.systemNamespace);
      return { release: new Release(new ApiClient(client.access, release.namespaces), release), others };
    },
  };
}

function kubeconfigFiles(flags: KubeFlags, env: NodeJS.ProcessEnv): string[] {
  if (flags.kubeconfig !== undefined) return [flags.kubeconfig];
  const listed = env['KUBECONFIG']?.split(delimiter).filter(Boolean) ?? [];
  return (listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')]).filter((file) => existsSync(file));
}

function formatFlags(flags: Record<string, string | undefined>): string {
  return Object.entries(flags)
    .map(([flag, value]) => (value === undefined ? '' : ` --${flag} ${shellQuoted(value)}`))
    .join('');
}
