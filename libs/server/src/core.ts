import type { LeaderDependencies } from '@terrapulse/gateway';
import type { Launcher, Limits, Logger, Network, ObjectEvent, Platform, Telemetry } from '@terrapulse/platform';
import type { Policies } from '@terrapulse/policies';
import type { Scheduler } from '@terrapulse/runners';
import type { Bucket, MemoryBudget, StorageBudget } from '@terrapulse/storage';
import type { Caches } from './caches';
import type { RunnerDownloads } from './runner-downloads';

export interface CoreOptions {
  logger: Logger;
  limits: Limits;
  maxRunners: number;
  network: Network;
  /** Where runners get engines and providers from. If this is unset, they download no engine. */
  downloads?: RunnerDownloads;
  /** Whether retries and drift checks start by themselves. False under the command `terrapulse serve --once`. */
  retries: boolean;
  /** Whether to reconcile tofu-controller's `Terraform` objects. This has no effect under `terrapulse serve`. */
  tofuController?: boolean;
  /** Resolves to the path of the program `opa`, or to undefined if there is none. Called only for a Policy with Rego. */
  locateOpa: () => Promise<string | undefined>;
  /** Scratch space for git. It is emptied at each start. */
  sourceCacheDir: string;
  /** Folders to leave out when a Stack's source is a local `directory`. */
  excludedPaths: string[];
}

export interface Core extends Caches {
  leaderDependencies: LeaderDependencies;
  launcher: Launcher;
  scheduler: Scheduler;
  budget: StorageBudget;
  policies: Policies;
  /** Replaces the runners of every pool. A busy runner is replaced once it is free. */
  renewPools(): void;
  /**
   * Handles a forge's webhook: every git source whose repository has one of these URLs is fetched now, and so are the
   * repository's pull requests. Returns the number of those sources.
   */
  onPush(urls: string[]): number;
  /** Resolves once the caches are filled and the work queues have started. */
  start(signal: AbortSignal): Promise<void>;
  stop(): Promise<void>;
}

/**
 * The parts that live as long as the process. In contrast, the Core is built anew each time that this control plane
 * becomes the leader.
 */
export interface CoreDependencies {
  platform: Platform;
  deliveryKey: Buffer;
  bucket: Bucket | undefined;
  memory: MemoryBudget;
  /** The address of the dashboard that notifications link to, if there is one. */
  dashboardUrl?: string;
  telemetry: Telemetry;
  announce: (event: ObjectEvent) => void;
  onWatchError: (error: unknown) => void;
}
