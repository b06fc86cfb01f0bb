import { createHmac } from 'node:crypto';
import { keyOf, NOTIFIERS, PULL_REQUESTS, RUNNER_POOLS, RUNS, STACK_SETS, STACKS, type Ref } from '@terrapulse/api';
import { statusWriter, WorkQueue } from '@terrapulse/controller';
import { Links } from '@terrapulse/gateway';
import { Inputs } from '@terrapulse/inputs';
import { Notifiers } from '@terrapulse/notifiers';
import type { Owner } from '@terrapulse/platform';
import { Policies } from '@terrapulse/policies';
import { Previews } from '@terrapulse/previews';
import { createRunners } from '@terrapulse/runners';
import { lateUploads, RunController } from '@terrapulse/runs';
import { setOfFollower, StackSetController, wakeSetsOnChanges } from '@terrapulse/stack-sets';
import { DependencyGraph, StackController, StorageMaintenance } from '@terrapulse/stacks';
import { StateVerifier, StateFinalizer, openStates } from '@terrapulse/state';
import { RunFiles, StorageBudget } from '@terrapulse/storage';
import { driveStacks, releaseObjects } from '@terrapulse/tofu-controller';
import { createCaches } from './caches';
import type { Core, CoreDependencies, CoreOptions } from './core';
import { countedStore } from './counted-store';
import { wakeOnChanges } from './wake-on-changes';

const WORKERS = 16;

/**
 * Wires the reconcilers to each other and to the platform. The result is used until this replica stops being the
 * leader. Nothing runs until `start` is called.
 */
export function assembleCore(options: CoreOptions, dependencies: CoreDependencies): Core {
  const { platform, deliveryKey, bucket, memory, telemetry, announce, onWatchError } = dependencies;
  const { systemNamespace, namespaces, deletionChecks, trustsHost, otherControllers } = platform;
  const launcher = platform.newLauncher();
  const store = countedStore(platform.store, telemetry);
  const { logger, limits, network, retries } = options;
  const wakeStack = (stack: Ref): void => stackQueue.add(keyOf(stack));
  const wakeRun = (run: Ref): void => runQueue.add(keyOf(run));
  const wakePool = (pool: Ref): void => poolQueue.add(keyOf(pool));
  const wake = (owner: Owner): void => (owner.kind === 'Run' ? wakeRun : wakePool)(owner);

  const caches = createCaches(store, onWatchError);
  const { stacks, runs, pools, pullRequests, sets, notifiers, outputSecrets } = caches;
  const budget = new StorageBudget(limits.storageBytes);
  const files = new RunFiles(store, { bucket, budget });
  const links = new Links(deliveryKey);
  const guarded = deletionChecks !== undefined;
  const states = openStates(store, { systemNamespace, budgetBytes: limits.historyBytes, guarded, bucket });
  const onFinalizerDue = (secret: Ref): void => finalizerQueue?.add(keyOf(secret));
  const shared = { store, stacks, runs, files };
  const { historyBytes } = limits;
  const reporting = { announce, logger, telemetry };
  const maintenance = new StorageMaintenance({
    ...shared,
    ...reporting,
    states,
    budget,
    bucket,
    historyBytes,
    wakeStack,
    onWatchError,
  });
  const verifier = new StateVerifier({
    states,
    systemNamespace,
    onChange: wakeStack,
    onFinalizerDue,
    onLedger: (stack, ledger) => {
      maintenance.onLedger(stack, ledger);
      notifierController.onApplies(stack, ledger.unrecorded ?? []);
    },
    onStateRead: maintenance.onStateRead,
    cachedRun: (run) => runs.get(run),
    onError: onWatchError,
  });
  let isUninstalling = false;
  const { allocator, poolController, scheduler, fleet, renewPools } = createRunners({
    store,
    launcher,
    links,
    pools,
    maxRunners: options.maxRunners,
    wake,
    logger,
    telemetry,
    writePoolStatus: statusWriter({ store, type: RUNNER_POOLS, cache: pools, telemetry }),
  });
  const { sourceCacheDir: cacheDir, excludedPaths } = options;
  const inputs = new Inputs({
    store,
    cacheDir,
    excludedPaths,
    limits,
    network,
    trustsHost,
    namespaces,
    secretKey: deliveryKey,
    onChange: (follower) => {
      const set = setOfFollower(follower);
      if (set) setQueue.add(keyOf(set));
      else wakeStack(follower);
    },
    onFetched: (durationMs) => telemetry({ type: 'stage', stage: 'source', durationMs }),
    onWatchError,
  });

  const setController = new StackSetController({
    ...shared,
    sets,
    pullRequests,
    inputs,
    writeStatus: statusWriter({ store, type: STACK_SETS, cache: sets, telemetry }),
  });
  const previews = new Previews({
    ...shared,
    ...reporting,
    pullRequests,
    inputs,
    budget,
    network,
    namespaces,
    installationId: createHmac('sha256', deliveryKey).update('installation').digest('hex'),
    wakeStack,
    proposeStacks: (...proposal) => setController.propose(...proposal),
    // A PullRequest's status only sums up its Runs, whose own changes are what is counted and announced.
    writeStatus: statusWriter({ store, type: PULL_REQUESTS, cache: pullRequests, telemetry: () => undefined }),
  });
  const policies = new Policies({
    ...shared,
    ...reporting,
    limits,
    systemNamespace,
    namespaces,
    locateOpa: options.locateOpa,
    wakeRun,
    wakeStack,
    onWatchError,
  });
  const notifierController: Notifiers = new Notifiers({
    ...shared,
    ...reporting,
    notifiers,
    history: states.record,
    guard: inputs.sources.guard,
    network,
    dashboardUrl: dependencies.dashboardUrl,
    flushesOnStop: !retries,
    writeStatus: statusWriter({ store, type: NOTIFIERS, cache: notifiers, telemetry }),
    onWatchError,
  });
  const stackController = new StackController({
    ...shared,
    ...reporting,
    inputs,
    verifier,
    dependencies: new DependencyGraph(stacks, wakeStack, namespaces),
    states,
    deletionChecks,
    retries,
    haveRulesChanged: (stack, rulesHash) => policies.gate.haveRulesChanged(stack, rulesHash),
    previewsOf: (stack) => previews.statusOf(stack),
    wake: wakeStack,
    onRunsDeleted: (stack) => budget.record('runs', stack, 0),
    writeStatus: statusWriter({ store, type: STACKS, cache: stacks, telemetry }),
  });
  const runController = new RunController({
    ...shared,
    limits,
    network,
    downloads: options.downloads,
    memory,
    states,
    allocator,
    pullRequests,
    policies: policies.gate,
    secretKey: deliveryKey,
    sharesDisk: trustsHost,
    leaderSince: Date.now(),
    isUninstalling: () => isUninstalling,
    writeStatus: statusWriter({ store, type: RUNS, cache: runs, telemetry }),
  });
  const queueing = { concurrency: WORKERS, logger, telemetry };
  const stackQueue: WorkQueue = new WorkQueue({ ...queueing, name: 'stack', reconcile: stackController.reconcile });
  const runQueue: WorkQueue = new WorkQueue({ ...queueing, name: 'run', reconcile: runController.reconcile });
  const poolQueue: WorkQueue = new WorkQueue({ ...queueing, name: 'pool', reconcile: poolController.reconcile });
  const setQueue: WorkQueue = new WorkQueue({ ...queueing, name: 'stack-set', reconcile: setController.reconcile });
  const stateFinalizer = deletionChecks && new StateFinalizer({ states, deletionChecks, announce });
  const finalizerQueue =
    stateFinalizer && new WorkQueue({ ...queueing, name: 'guard', reconcile: stateFinalizer.reconcile });
  const queues = [stackQueue, runQueue, poolQueue, setQueue, ...(finalizerQueue ? [finalizerQueue] : [])];
  const driver =
    deletionChecks &&
    otherControllers &&
    (options.tofuController
      ? driveStacks({
          ...shared,
          ...queueing,
          states,
          deletionChecks,
          otherControllers,
          announce,
          watcher: platform.store,
        })
      : // With `tofuController` off, remove our finalizer from any `Terraform` objects that still have it. If the
        // option was never on, RBAC is expected to refuse these requests. So use `platform.store`, whose errors are
        // not counted in the metrics.
        releaseObjects({ store: platform.store, stacks, logger, announce }));

  // If someone removes a Run's finalizer and deletes the Run, the Run is never cleaned up. So free the in-memory copy
  // of its inputs here.
  runs.onChange(
    ({ object, previous, deleted }) => deleted && previous && files.snapshots.dropFromMemory(object.metadata),
  );
  wakeOnChanges(caches, { stacks: stackQueue, runs: runQueue, pools: poolQueue });
  wakeSetsOnChanges(caches, setQueue);

  return {
    ...caches,
    leaderDependencies: { links, lateUploads: (claims) => lateUploads(states, claims) },
    launcher,
    scheduler,
    budget,
    policies,
    renewPools,
    onPush: (urls) => {
      previews.refresh(urls);
      return inputs.sources.refreshRepository(urls);
    },
    start: async (signal) => {
      // The Notifiers must be known before the first Runs and ledgers are, or an apply that has just ended is missed.
      await notifiers.start(signal);
      await Promise.all([
        maintenance.watch(signal),
        ...[stacks, runs, pools, sets, pullRequests, outputSecrets, verifier].map((cache) => cache.start(signal)),
        policies.watch(signal),
        launcher.watch(fleet.onRunnerChanged, signal),
        inputs.sources.start(),
      ]);
      void platform.watchUninstall?.((waiting) => (isUninstalling = waiting), signal);
      runController.adoptRunners();
      for (const queue of queues) queue.start();
      policies.start();
      driver?.start(signal);
      maintenance.start(signal);
      notifierController.start();
      // `terrapulse serve --once` ends when its Stacks have settled, which would cut previews short.
      if (retries) previews.start(signal);
    },
    stop: async () => {
      await Promise.all([
        driver?.stop(),
        previews.stop(),
        policies.stop(),
        maintenance.stop(),
        ...queues.map((queue) => queue.stop()),
      ]);
      const freeRunners = platform.election ? undefined : poolController.stopFreeRunners();
      await Promise.all([inputs.stop(), stackController.stop(), notifierController.stop(), freeRunners]);
      files.snapshots.clearMemory();
    },
  };
}
