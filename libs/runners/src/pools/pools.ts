import { randomBytes, randomUUID } from 'node:crypto';
import {
  rewordForPool,
  canonicalJson,
  DEFAULT_POOL,
  describeProblem,
  fitName,
  hasOwnPod,
  keyOf,
  reusesRunners,
  runnerPoolSpec,
  sha256,
  validate,
  type Ref,
  type RunnerPool,
  type RunnerPoolSpec,
  type RunnerChoice,
} from '@terrapulse/api';
import { backoffMs, type Backoff, type Cache } from '@terrapulse/controller';
import { failure, type Failure } from '@terrapulse/failures';

/** A RunnerPool that exists and is valid. */
export interface Pool extends Ref {
  spec: RunnerPoolSpec;
  /**
   * A hash of the settings that the pool's runners are made from. A runner with a different hash is outdated, and gets
   * no more Runs.
   */
  templateHash: string;
}

/** Where a Stack's runners come from. */
export interface Placement {
  /** The name of the pool whose limit the runners count against. That pool may not exist. */
  poolRef?: Ref;
  pool?: Pool;
  /** True if the Stack borrows the pool's runners. False if each of its Runs gets a runner of its own. */
  shared: boolean;
  templateHash: string;
}

/** The backoff of a pool whose runners have been failing to start. */
export interface StartBackoff {
  failure: Failure;
  failures: number;
  retryAt: number;
}

type FailureHistory = StartBackoff & { templateHash: string; over: boolean };

const START_BACKOFF: Backoff = { initialMs: 5000, maxMs: 5 * 60_000 };

const hashOf = (value: unknown): string => sha256(canonicalJson(value)).slice(0, 12);

/** The parsed spec of each RunnerPool, and its recent failures to start a runner. */
export class Pools {
  private readonly objects: Cache<RunnerPool>;
  private readonly sharesCache: (pool: RunnerPoolSpec) => boolean;
  /**
   * A random value that goes into the template hash of every pool. Each leader has its own value, so runners that
   * another leader started look outdated, and a leader lends only the runners that it started itself. Otherwise a
   * former leader, unaware that it has been replaced, could stop an idle runner just after the new leader has lent it
   * to a Run. The value also makes an upgrade replace every pool's runners.
   */
  private salt = randomUUID();
  private parsed = new WeakMap<RunnerPool, Pool | Failure>();
  private readonly histories = new Map<string, FailureHistory>();

  constructor(objects: Cache<RunnerPool>, sharesCache: (pool: RunnerPoolSpec) => boolean) {
    this.objects = objects;
    this.sharesCache = sharesCache;
  }

  /** Makes all existing runners outdated, so that each is replaced once it is free. */
  renew(): void {
    this.salt = randomUUID();
    this.parsed = new WeakMap();
  }

  get(ref: Ref): Pool | undefined {
    const found = this.read(ref);
    return 'spec' in found ? found : undefined;
  }

  place(namespace: string, { pool: name, priority, avoidsDefaultPool, ...own }: RunnerChoice = {}): Placement {
    const poolRef = { namespace, name: name ?? DEFAULT_POOL };
    if (name === undefined && (avoidsDefaultPool || !this.objects.get(poolRef)))
      return { shared: false, templateHash: hashOf(own) };
    const pool = this.get(poolRef);
    // A pool's runners have already mounted their cache for writing. So if other runners use that cache, untrusted code
    // gets a runner of its own, which mounts the cache read-only.
    const needsOwnRunner = hasOwnPod(own) || (own.isUntrusted === true && pool && this.sharesCache(pool.spec));
    if (pool && !needsOwnRunner) return { poolRef, pool, shared: true, templateHash: pool.templateHash };
    return { poolRef, pool, shared: false, templateHash: hashOf([own, pool?.templateHash]) };
  }

  /** Why the pool cannot be used, or why its last runner did not start. */
  problemOf(ref: Ref): Failure | undefined {
    const found = this.read(ref);
    return 'spec' in found ? this.backoffOf(found)?.failure : found;
  }

  /**
   * Returns the pool's backoff while its runners are failing to start. Changing the pool's template ends the backoff.
   */
  backoffOf(pool: Pool): StartBackoff | undefined {
    const history = this.historyOf(pool);
    return history?.over ? undefined : history;
  }

  recordFailure(pool: Pool, cause: Failure, { afterConnecting = false } = {}): void {
    const last = this.historyOf(pool);
    const before = last && (!last.over || Date.now() < last.retryAt + START_BACKOFF.maxMs) ? last : undefined;
    // Runners that were started together fail together, so failures during a backoff count as one attempt.
    if (before && !before.over && Date.now() < before.retryAt) return;
    // If a runner is lost after it has connected, its node may simply have been drained. So the first such loss is
    // excused, and the backoff begins with the second.
    const excused = afterConnecting && !before;
    const failures = excused ? 0 : (before?.failures ?? 0) + 1;
    this.histories.set(keyOf(pool), {
      templateHash: pool.templateHash,
      failure: { ...rewordForPool(cause, pool.name), terminal: undefined },
      failures,
      retryAt: Date.now() + (excused ? 0 : backoffMs(START_BACKOFF, failures)),
      over: excused,
    });
  }

  /**
   * Ends the pool's backoff. The count of failures is remembered for a while, so that the backoff still grows if
   * runners keep connecting and then dying.
   */
  recordConnected(pool: Pool): void {
    const history = this.historyOf(pool);
    if (history) history.over = true;
  }

  forget(ref: Ref): void {
    this.histories.delete(keyOf(ref));
  }

  private historyOf(pool: Pool): FailureHistory | undefined {
    const history = this.histories.get(keyOf(pool));
    return history?.templateHash === pool.templateHash ? history : undefined;
  }

  private read(ref: Ref): Pool | Failure {
    const object = this.objects.get(ref);
    if (!object) {
      return failure('InputMissing', {
        stage: 'admit',
        message: `RunnerPool ${keyOf(ref)}, which spec.runner.pool names, does not exist.`,
        hint: 'Create it, or correct spec.runner.pool.',
      });
    }
    const result = this.parsed.get(object) ?? parse(object, this.salt);
    this.parsed.set(object, result);
    return result;
  }
}

export function newRunnerName(pool: Ref): string {
  return `${fitName(pool.name.replaceAll('.', '-'), 48)}-pool-${randomBytes(4).toString('hex')}`;
}

function parse({ metadata: { namespace, name }, spec: stored }: RunnerPool, salt: string): Pool | Failure {
  const result = validate(runnerPoolSpec, stored);
  if (!result.valid) {
    const message = `RunnerPool ${namespace}/${name} is not valid: ${result.problems.map(describeProblem).join('; ')}`;
    return failure('InvalidSpec', { stage: 'admit', message, hint: 'Correct its spec.', terminal: false });
  }
  const spec = result.value;
  const templateHash = hashOf([spec.podTemplate, spec.providerCache, reusesRunners(spec), salt]);
  return { namespace, name, spec, templateHash };
}
