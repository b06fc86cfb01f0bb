import { DEFAULT_TIMEOUTS, type Ref } from '@terrapulse/api';
import type { Failure, FailureReason } from '@terrapulse/failures';
import type { LinkView } from '@terrapulse/gateway';
import type { StopReason } from '@terrapulse/platform';
import { durationMs } from '@terrapulse/text';
import { ownerOf, poolOwner, runOwner, type Fleet } from '../fleet';
import type { Pool } from '../pools/pools';

export interface ReleaseOptions {
  reason: StopReason;
  /** The name of a runner that the Run goes on using. */
  keep?: string;
  /**
   * The Run's failure. If the Run borrowed a pool's runner that never connected, the failure is also recorded against
   * that pool.
   */
  failure?: Failure;
  /**
   * Reads from the store which runner the Run uses now, so that this runner is never stopped. The store is needed
   * because this control plane may have lost the leadership without knowing it, and the new leader may have given the
   * Run a runner.
   */
  readCurrentRunner: () => Promise<string | undefined>;
}

/** After one of these failures the runner itself may be damaged, so it is not reused. */
const RUNNER_FAULTS: FailureReason[] = ['OutOfMemory', 'DiskFull', 'AgentCrashed', 'RunnerLost', 'ProtocolMismatch'];

/**
 * Releases all of a Run's runners except `keep`. A reusable runner returns to its pool. Any other runner is stopped.
 */
export async function releaseRunners(fleet: Fleet, run: Ref, options: ReleaseOptions): Promise<void> {
  const { launcher, pools, wake } = fleet.options;
  const { reason, keep, failure, readCurrentRunner } = options;
  for (const runner of launcher.runnersOf(runOwner(run))) fleet.claim({ runner, run, pool: undefined, shared: false });
  let currentRunner: Promise<string | undefined> | undefined;
  for (const claim of fleet.claimsOf(run).filter(({ runner }) => runner.name !== keep)) {
    const pool = claim.shared && !claim.hasRunPreview ? pools.get(ownerOf(claim)) : undefined;
    const poolFailure = claim.hasShortTimeouts ? undefined : failure;
    if (!(pool && (await prepareForReuse(fleet, claim.runner, pool, poolFailure)))) {
      if (claim.runner.name === (await (currentRunner ??= readCurrentRunner()))) continue;
      await fleet.stop(claim.runner, ownerOf(claim), reason);
    }
    fleet.unclaim(claim.runner);
    if (claim.pool !== undefined) wake(poolOwner({ namespace: run.namespace, name: claim.pool }));
  }
}

/** Tells the agent to clean up after its job. Resolves to false if the runner cannot serve another Run. */
async function prepareForReuse(fleet: Fleet, runner: Ref, pool: Pool, failure: Failure | undefined): Promise<boolean> {
  const { launcher, links, pools } = fleet.options;
  const link = links.view(runner);
  const isCurrent = fleet
    .runnersOf(pool)
    .some(({ name, templateHash }) => name === runner.name && templateHash === pool.templateHash);
  if (!isCurrent) return false;
  if (failure && !link?.hasConnected && fleet.isStarting(runner)) pools.recordFailure(pool, failure);
  if (!link?.connected) return false;
  if (!link.idle) {
    if (!hasEndedCleanly(link) || link.runs + 1 >= pool.spec.maxRunsPerRunner) return false;
    const unshielded = link.jobKind === 'Apply' ? launcher.unshield?.(runner) : undefined;
    // If the runner's protection from eviction cannot be removed, do not reuse the runner. An idle runner with that
    // protection would block the draining of its node.
    const [clean] = await Promise.all([links.recycle(runner), unshielded]).catch(() => [false]);
    if (!clean) return false;
  }
  links.setHeartbeatTimeout(runner, durationMs(DEFAULT_TIMEOUTS.heartbeat));
  return true;
}

function hasEndedCleanly({ report }: LinkView): boolean {
  const outcome = report?.outcome;
  if (outcome?.type !== 'failed') return outcome !== undefined;
  return !outcome.interrupted && !outcome.stateInDoubt && !RUNNER_FAULTS.includes(outcome.failure.reason);
}
