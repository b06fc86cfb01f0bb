import { keyOf, type Ref } from '@terrapulse/api';
import type { Access } from '@terrapulse/dashboard';
import type { FoundRelease, InstallationReport, KubeFlags, PodSchemas, Release } from '@terrapulse/kubernetes';
import type { RunnerHeartbeat, Store } from '@terrapulse/platform';
import type { BucketReader } from '@terrapulse/storage';

export const SYSTEM_NAMESPACE = 'terrapulse-system';

/** The global flags that choose a platform and a namespace. */
export interface ConnectionFlags extends KubeFlags {
  namespace?: string;
  local?: boolean;
  dataDir?: string;
  /** The control plane's namespace, for when it cannot be discovered. */
  systemNamespace?: string;
}

/**
 * A connection to the platform that a command works on: a cluster, or a data directory on this machine (the "local
 * platform"). Every call is made with the user's own permissions.
 */
export interface Connection {
  store: Store;
  /**
   * Reads from the S3 bucket in which the control plane can store plans, logs and history. On a cluster, the reads go
   * through the control plane.
   */
  bucket: BucketReader;
  namespace: string;
  isLocal: boolean;
  /** The kubeconfig context or the data directory, for messages. */
  description: string;
  /** The flags to append to a suggested `terrapulse` command so that it reaches this same platform. */
  flags: string;
  /** The equivalent of `flags` for suggested kubectl and helm commands. Unset on the local platform. */
  clientFlags?: { kubectl: string; helm: string };
  /** The namespace that a command uses when it has no `-n`. Unset means `default`. */
  contextNamespace?: string;
  /**
   * A store that sends each write as a server-side dry run. Unset on the local platform, which needs no dry run because
   * it accepts every manifest that passes the schema.
   */
  dryRunStore?: Store;
  /**
   * Returns a warning if the disk is too full to store status updates. Unset on a cluster, where the store's own errors
   * report storage problems.
   */
  storageWarning?: () => string | undefined;
  /**
   * Returns whether `terrapulse serve` is running. Unset on a cluster, where only `doctor` can check the control plane.
   */
  isServing?: () => boolean;
  /** Reads the cluster's schemas for a pod spec and a volume. Unset on the local platform, which has no pods. */
  podSchemas?(): Promise<PodSchemas | undefined>;
  whoAmI(): Promise<string>;
  /** Returns whether RBAC allows the user this access. Unset on the local platform, which allows everything. */
  may?(access: Access): Promise<boolean>;
  /** Reads the latest heartbeats of runners. Unset on the local platform, where only the `serve` process has them. */
  heartbeats?: (known: Ref[]) => Promise<RunnerHeartbeat[] | undefined>;
  /** Runs the installation checks of `doctor`. Unset on the local platform. */
  checkInstallation?(): Promise<InstallationReport>;
  /**
   * Finds Terrapulse's Helm release by looking for its Deployment, and assumes the default release name if there is no
   * Deployment. `others` lists the cluster's other Terrapulse releases. Unset on the local platform.
   */
  release?(): Promise<{ release: Release; others: FoundRelease[] }>;
}

/**
 * Returns an object's name together with its cluster or data directory, so that a message leaves no doubt about which
 * object a command changes.
 */
export function fullNameOf({ description }: Connection, kind: string, ref: Ref): string {
  return `${kind} ${keyOf(ref)} (${description})`;
}
