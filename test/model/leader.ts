import {
  isMarkedEnded,
  keyOf,
  PULL_REQUESTS,
  RUNNER_POOLS,
  RUNS,
  stackOf,
  STACKS,
  stateTargetOf,
} from '@terrapulse/api';
import { Cache, statusWriter } from '@terrapulse/controller';
import { failure } from '@terrapulse/failures';
import { Links } from '@terrapulse/gateway';
import { DEFAULT_LIMITS, StoreError, type Store } from '@terrapulse/platform';
import { createRunners } from '@terrapulse/runners';
import { lateUploads, RunController } from '@terrapulse/runs';
import { DependencyGraph, StackController } from '@terrapulse/stacks';
import { StateVerifier, openStates } from '@terrapulse/state';
import { contentOf, MemoryBudget, RunFiles } from '@terrapulse/storage';
import { quiet } from '../support/quiet';
import { inScope } from './memory-store';
import type { World } from './world';

export interface Call {
  name: string;
  /**
   * Ends the call. With `answered`, the call takes effect and returns its result. With `lost`, the call takes effect
   * but the caller gets an error. With `refused`, the call has no effect and the caller gets an error.
   */
  finish(how: 'answered' | 'lost' | 'refused'): void;
}

const DELIVERY_KEY = Buffer.alloc(32);
const nothing = () => undefined;

/**
 * A simulated control plane leader that runs the real reconcilers. When a reconciler calls the store, or starts,
 * inspects or stops a runner, the call waits in `calls` until the simulation chooses to finish it.
 */
export class Leader {
  readonly calls: Call[] = [];
  readonly links = new Links(DELIVERY_KEY);
  /** The objects that need to be reconciled. This set stands in for the work queues. */
  readonly due = new Set<string>();
  readonly states;
  /** If this leader has stalled, the number of the simulation step at which it resumes. */
  stalledUntil = 0;
  private readonly world: World;
  private readonly watches: { type: any; options: any }[] = [];
  private readonly busy = new Set<string>();
  private readonly controllers;
  private seen: number;

  constructor(world: World) {
    this.world = world;
    this.seen = world.store.events.length;
    const store = this.scheduledStore();
    const signal = new AbortController().signal;
    const wakeRun = (run: any) => void this.due.add(`Run ${keyOf(run)}`);
    const wakeStack = (stack: any) => void this.due.add(`Stack ${keyOf(stack)}`);
    const wake = (owner: any) => void this.due.add(`${owner.kind} ${keyOf(owner)}`);
    const pools = new Cache({ store, type: RUNNER_POOLS, onError: nothing });
    const stacks = new Cache({ store, type: STACKS, onError: nothing });
    const runs = new Cache({
      store,
      type: RUNS,
      onError: nothing,
      groupBy: (run) => keyOf(stackOf(run)),
      filter: (run) => !isMarkedEnded(run),
    });
    const states = (this.states = openStates(store));
    // Normally only one Stack, the state's owner, may apply to a state. This turns the ownership check off, to test the
    // two other safeguards against overlapping applies: the state's lock, and the stored record of the current apply
    // (the ledger). Those two are the only safeguards while ownership passes from one Stack to another.
    if (world.ignoresOwners) Object.assign(states.owners, { refusalIn: async () => undefined });
    const verifier = new StateVerifier({
      states,
      systemNamespace: 'system',
      onChange: wakeStack,
      onFinalizerDue: nothing,
      cachedRun: (run) => runs.get(run),
      onError: nothing,
    });
    stacks.onChange(({ object }) => wakeStack(object.metadata));
    runs.onChange(({ object }) => [wakeRun(object.metadata), wakeStack(stackOf(object))]);
    pools.onChange(({ object }) => wake({ kind: object.kind, ...object.metadata }));
    for (const cache of [stacks, runs, pools, verifier]) void cache.start(signal);
    const launcher = this.scheduledLauncher();
    const { allocator, poolController } = createRunners({
      store,
      launcher,
      links: this.links,
      pools,
      maxRunners: 9,
      wake,
      ...quiet,
      writePoolStatus: statusWriter({ store, type: RUNNER_POOLS, cache: pools, ...quiet }),
    });

    const shared = { store, stacks, runs, files: new RunFiles(store) };
    const resolve = async ({ stack: { name }, spec }: any): Promise<any> => {
      const snapshot = {
        settings: { path: '.' },
        variables: JSON.stringify(spec.vars),
        masks: [],
      };
      return {
        state: 'resolved',
        revision: 'r',
        fingerprint: snapshot.variables,
        target: stateTargetOf(name, spec),
        snapshot: async () => ({ header: snapshot, source: await contentOf(Buffer.alloc(0)) }),
      };
    };
    this.controllers = {
      Stack: new StackController({
        onRunsDeleted: () => undefined,
        ...shared,
        verifier,
        states,
        inputs: { resolve, forget: nothing },
        dependencies: new DependencyGraph(stacks, nothing),
        announce: nothing,
        telemetry: nothing,
        retries: true,
        haveRulesChanged: async () => false,
        previewsOf: () => undefined,
        wake: wakeStack,
        logger: quiet.logger,
        writeStatus: statusWriter({ store, type: STACKS, cache: stacks, ...quiet }),
      }),
      Run: new RunController({
        ...shared,
        states,
        limits: DEFAULT_LIMITS,
        network: {},
        memory: new MemoryBudget(),
        leaderSince: Date.now(),
        isUninstalling: () => false,
        pullRequests: new Cache({ store, type: PULL_REQUESTS, onError: nothing }),
        policies: { hasRules: async () => false, rule: async () => ({ judgement: { state: 'judged' } }) },
        secretKey: Buffer.alloc(32),
        sharesDisk: false,
        allocator,
        writeStatus: statusWriter({ store, type: RUNS, cache: runs, ...quiet }),
      }),
      RunnerPool: poolController,
    };
    this.controllers.Run.adoptRunners();
  }

  get isBehind(): boolean {
    return this.seen < this.world.store.events.length;
  }

  /** Delivers the store's next change to this leader's watches. Until then, the leader's caches lack that change. */
  hearOneChange(): void {
    const { kind, object, deleted } = this.world.store.events[this.seen++]!;
    for (const { type, options } of this.watches) {
      if (type.kind === kind && inScope(object, options))
        options.onEvent(deleted ? { type: 'deleted', ref: object.metadata } : { type: 'put', object });
    }
  }

  ready(): string[] {
    return [...this.due].filter((key) => !this.busy.has(key));
  }

  reconcile(item: string): void {
    const [kind, key] = item.split(' ') as ['Stack' | 'Run' | 'RunnerPool', string];
    this.due.delete(item);
    this.busy.add(item);
    this.controllers[kind]
      .reconcile(key, undefined)
      .then(({ revisitAt = Infinity }) => revisitAt <= Date.now() && this.due.add(item))
      .catch((error) =>
        error instanceof StoreError || error.cause instanceof StoreError
          ? this.due.add(item)
          : this.world.violate(`a reconciler threw ${error.stack}`),
      )
      .finally(() => this.busy.delete(item));
  }

  /**
   * Stores a state that an apply uploads, as the control plane's gRPC server does. If this leader has a record of the
   * runner (`link`), the upload goes to the runner's job. If not, the upload is a late one, and the claims in its token
   * say where to store the state.
   */
  async deliver(token: string, state: Buffer, sequence: number): Promise<void> {
    const content = await contentOf(state);
    const { link, claims } = this.links.ofDelivery(token)!;
    if (!link) return lateUploads(this.states, claims).state!.store(content, sequence);
    const slot = link.job!.uploads.state!;
    return link.enqueueUpload(() => slot.store(content, sequence));
  }

  private call<T>(name: string, act: () => T): Promise<T> {
    return new Promise((resolve, reject) => {
      const finish: Call['finish'] = (how) => {
        try {
          const result = how === 'refused' ? undefined : act();
          if (how === 'answered') resolve(result as T);
          else reject(new StoreError('Unavailable', 'no answer'));
        } catch (error) {
          reject(error);
        }
      };
      this.calls.push({ name, finish });
    });
  }

  private scheduledStore(): Store {
    const { store } = this.world;
    const watch = (type: any, options: any) => {
      this.watches.push({ type, options });
      options.onEvent({ type: 'snapshot', objects: store.list(type, options) });
      return new Promise(nothing);
    };
    const scheduled = (verb: string) => (type: any, argument: any) =>
      this.call(`${verb} ${type.kind} ${(argument.metadata ?? argument).name}`, () =>
        (store as any)[verb](type, argument),
      );
    return new Proxy({}, { get: (_target, verb: string) => (verb === 'watch' ? watch : scheduled(verb)) }) as Store;
  }

  private scheduledLauncher(): any {
    const { world } = this;
    const cause = failure('RunnerLost', { message: 'It ended.' });
    return {
      start: (request: any) => this.call(`start ${request.name}`, () => world.launch(request).identity),
      stop: ({ name }: any) => this.call(`stop ${name}`, () => world.agents.get(name)?.stop()),
      inspect: ({ name }: any) =>
        this.call(`inspect ${name}`, () => {
          const agent = world.agents.get(name);
          return agent?.hasPod
            ? { ...agent.identity, state: agent.alive ? { phase: 'running' } : { phase: 'exited', cause } }
            : undefined;
        }),
      runnersOf: ({ kind, name }: any) =>
        [...world.agents.values()]
          .filter((agent) => agent.hasPod && agent.owner.kind === kind && agent.owner.name === name)
          .map(({ identity, templateHash }) => ({ ...identity, templateHash })),
    };
  }
}
