import { keyOf, OUTPUTS_LABEL, RUNS, stackOf, STACKS, type Ref, type Run, type Stack } from '@terrapulse/api';
import { Gateway } from '@terrapulse/gateway';
import { Inputs } from '@terrapulse/inputs';
import {
  Cache,
  RunFiles,
  SECRETS,
  statusWriter,
  WorkQueue,
  type Limits,
  type Logger,
  type Platform,
  type Telemetry,
} from '@terrapulse/platform';
import { Runners, Scheduler } from '@terrapulse/runners';
import { RunController } from '@terrapulse/runs';
import { StackController } from '@terrapulse/stacks';
import { States } from '@terrapulse/state';
import { countedStore } from './counted-store';

export interface CoreOptions {
  version: string;
  logger: Logger;
  limits: Limits;
  maxRunners: number;
  /** Whether failed Runs are tried again unasked. */
  retries: boolean;
  /** Scratch space for git. It is emptied at each start. */
  sourceCacheDir: string;
  /** Folders that no `directory` source includes. */
  excludedPaths: string[];
}

export interface Core {
  gateway: Gateway;
  scheduler: Scheduler;
  stacks: Cache<Stack>;
  /** Resolves once everything that exists is known and is being worked on. */
  start(signal: AbortSignal): Promise<void>;
  stop(): Promise<void>;
}

const WORKERS = 16;

/** Wires the reconcilers to each other and to the platform. Nothing runs until `start`. */
export function assembleCore(
  platform: Platform,
  options: CoreOptions,
  telemetry: Telemetry,
  onWatchError: (error: unknown) => void,
): Core {
  const { launcher, trustsHost } = platform;
  const store = countedStore(platform.store, telemetry);
  const { version, logger, limits, retries } = options;
  const wakeStack = (stack: Ref): void => stackQueue.add(keyOf(stack));
  const wakeRun = (run: Ref): void => runQueue.add(keyOf(run));

  const stacks = new Cache({ store, type: STACKS, onError: onWatchError });
  const runs = new Cache({ store, type: RUNS, onError: onWatchError, groupBy: (run: Run) => keyOf(stackOf(run)) });
  const outputSecrets = new Cache({ store, type: SECRETS, onError: onWatchError, withLabel: OUTPUTS_LABEL });
  const files = new RunFiles(store);
  const gateway = new Gateway({ identify: (token) => launcher.identify(token), version, logger, telemetry });
  const scheduler = new Scheduler({ maxRunners: options.maxRunners, onTurn: (run) => runQueue.add(run), telemetry });
  const { sourceCacheDir: cacheDir, excludedPaths } = options;
  const inputs = new Inputs({ cacheDir, excludedPaths, limits, trustsHost, onChange: wakeStack });

  const shared = { store, stacks, runs, files };
  const stackController = new StackController({
    ...shared,
    inputs,
    retries,
    writeStatus: statusWriter({ store, type: STACKS, cache: stacks, telemetry }),
  });
  const runController = new RunController({
    ...shared,
    limits,
    scheduler,
    states: new States(store),
    runners: new Runners({ launcher, gateway, onChange: wakeRun, logger, telemetry }),
    writeStatus: statusWriter({ store, type: RUNS, cache: runs, telemetry }),
  });
  const queueing = { concurrency: WORKERS, logger, telemetry };
  const stackQueue: WorkQueue = new WorkQueue({ ...queueing, name: 'stack', reconcile: stackController.reconcile });
  const runQueue: WorkQueue = new WorkQueue({ ...queueing, name: 'run', reconcile: runController.reconcile });

  stacks.onChange(({ object, previous, deleted }) => {
    wakeStack(object.metadata);
    const generations = (stack?: Stack): string =>
      `${stack?.metadata.generation ?? 0} ${stack?.status?.lastRun?.generation ?? 0}`;
    if (deleted || generations(object) !== generations(previous)) {
      for (const run of runs.group(keyOf(object.metadata))) wakeRun(run.metadata);
    }
  });
  runs.onChange(({ object }) => {
    wakeRun(object.metadata);
    wakeStack(stackOf(object));
  });
  outputSecrets.onChange(({ object: { metadata } }) => {
    const name =
      metadata.ownerReferences?.find(({ kind }) => kind === 'Stack')?.name ?? metadata.labels?.[OUTPUTS_LABEL];
    if (name) wakeStack({ namespace: metadata.namespace, name });
  });

  return {
    gateway,
    scheduler,
    stacks,
    start: async (signal) => {
      const caches = [stacks, runs, outputSecrets].map((cache) => cache.start(signal));
      await Promise.all([...caches, launcher.watch(wakeRun, signal), inputs.start()]);
      runController.adoptRunners();
      stackQueue.start();
      runQueue.start();
    },
    stop: async () => {
      await Promise.all([stackQueue.stop(), runQueue.stop()]);
      gateway.stop();
      await inputs.stop();
    },
  };
}
