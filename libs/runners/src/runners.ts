import type { Ref, RunnerPool, RunnerPoolSpec } from '@terrapulse/api';
import type { Cache, StatusWriter } from '@terrapulse/controller';
import type { Store } from '@terrapulse/platform';
import { RunnerAllocator } from './allocation/allocator';
import { capacityOf } from './allocation/queueing';
import { Scheduler } from './allocation/scheduler';
import { Fleet, poolOwner, runOwner, type FleetOptions } from './fleet';
import { PoolController } from './pools/pool-controller';
import { Pools } from './pools/pools';

export interface RunnersOptions extends Omit<FleetOptions, 'pools'> {
  store: Store;
  pools: Cache<RunnerPool>;
  writePoolStatus: StatusWriter<RunnerPool>;
  /** How many Runs may have a runner at once, over all namespaces. */
  maxRunners: number;
}

export interface Runners {
  /** Gives Runs their runners. */
  allocator: RunnerAllocator;
  /** Starts and stops each pool's free runners, so that the pool has `minIdle` of them. */
  poolController: PoolController;
  /** Counts the Runs that have a runner, and orders those that wait. */
  scheduler: Scheduler;
  /** Starts and stops runners for both the allocator and the pool controller. */
  fleet: Fleet;
  /** Replaces every pool's runners, each as soon as it is free. */
  renewPools: () => void;
}

/** Creates and connects this library's parts. Call this each time that this control plane becomes the leader. */
export function createRunners({ store, pools, writePoolStatus, maxRunners, ...options }: RunnersOptions): Runners {
  const sharesCache = (pool: RunnerPoolSpec): boolean => options.launcher.sharesCache?.(pool) === true;
  const fleet = new Fleet({ ...options, pools: new Pools(pools, sharesCache) });
  const scheduler = new Scheduler({
    maxRunners,
    limitOf: (pool) => capacityOf(fleet, pool),
    onTurn: (run: Ref) => options.wake(runOwner(run)),
    telemetry: options.telemetry,
  });
  const poolController = new PoolController({ store, fleet, scheduler, objects: pools, writeStatus: writePoolStatus });
  const renewPools = (): void => {
    fleet.options.pools.renew();
    for (const { metadata } of pools.all()) options.wake(poolOwner(metadata));
  };
  return { allocator: new RunnerAllocator(fleet, scheduler), poolController, scheduler, fleet, renewPools };
}
