import { hasBegunApply, isFinal, keyOf, refOf, type Policy, type Ref, type Run } from '@terrapulse/api';
import { affectsSelectors, WorkQueue, type Cache, type Reconcile } from '@terrapulse/controller';
import { readReference, type Logger, type Telemetry } from '@terrapulse/platform';
import { PolicyController } from './controller';
import { PolicyGate } from './gate';
import { Judgements, type JudgementsOptions } from './judgements';
import type { LoadOptions } from './load';
import { PolicyLoader } from './loader';
import { PolicySet, type PolicySetOptions } from './policy-set';
import { Opa, type OpaOptions } from './rego/opa';
import { Rego } from './rego/rego';

export interface PoliciesOptions extends PolicySetOptions, Omit<JudgementsOptions, 'rego'> {
  runs: Cache<Run>;
  locateOpa: OpaOptions['locate'];
  wakeStack: (stack: Ref) => void;
  logger: Logger;
  telemetry: Telemetry;
}

/** How long a burst of new or relabelled Stacks may gather before a Policy records and counts them. */
const RECOUNT_MS = 1000;

/** Wires the parts of this library together, and wakes whatever a changed Policy affects. */
export class Policies {
  readonly gate: PolicyGate;
  private readonly options: PoliciesOptions;
  private readonly set: PolicySet;
  private readonly judgements: Judgements;
  /** The queue for statuses may wait for OPA, so the records of covered Stacks have their own. */
  private readonly queues: WorkQueue[];
  private readonly stopping = new AbortController();

  constructor(options: PoliciesOptions) {
    const { stacks, runs, logger, telemetry } = options;
    const rego = new Rego(new Opa({ locate: options.locateOpa }));
    const policies = new PolicySet(options);
    const judgements = new Judgements({ ...options, rego });
    const { signal } = this.stopping;
    const readConfigMap: LoadOptions['readConfigMap'] = (ref) => readReference(options.store, 'ConfigMap', ref);
    const shared = { ...options, policies, loader: new PolicyLoader({ ...options, readConfigMap }) };
    const { reconcile } = new PolicyController({ ...shared, rego, signal, onRulesChanged: this.wakeAll });
    this.options = options;
    this.set = policies;
    this.judgements = judgements;
    this.gate = new PolicyGate({ ...shared, judgements });
    const queueing = { name: 'policy', concurrency: 4, logger, telemetry } as const;
    this.queues = [reconcile, this.storeCoverage].map((pass) => new WorkQueue({ ...queueing, reconcile: pass }));

    policies.onChange(({ object, previous, deleted }) => {
      if (!deleted && object.metadata.generation === previous?.metadata.generation) return;
      for (const queue of this.queues) queue.add(keyOf(object.metadata));
      this.wakeAll();
    });
    stacks.onChange((change) => {
      if (!affectsSelectors(change)) return;
      const { metadata } = change.object;
      for (const policy of policies.reaching(metadata))
        for (const queue of this.queues) queue.addWithin(keyOf(policy.metadata), RECOUNT_MS);
      for (const run of runs.group(keyOf(metadata))) options.wakeRun(run.metadata);
    });
    runs.onChange(({ object: { metadata, status }, deleted }) => {
      if (deleted || isFinal(status?.phase) || hasBegunApply(status)) judgements.forget(metadata);
    });
  }

  all(): Policy[] {
    return this.set.all();
  }

  /** Resolves once every Policy is known. No Run may be reconciled before then. */
  watch(signal: AbortSignal): Promise<void> {
    return this.set.start(signal);
  }

  start(): void {
    for (const queue of this.queues) queue.start();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all([...this.queues.map((queue) => queue.stop()), this.judgements.stop()]);
  }

  private readonly storeCoverage: Reconcile = async (key) => {
    const policy = this.set.cacheOf(refOf(key)).get(refOf(key));
    await (policy ? this.set.coverage.store(policy) : this.set.coverage.forget(refOf(key)));
    return {};
  };

  /** Wakes the Runs whose plans wait, and the Stacks whose last plan was denied. */
  private readonly wakeAll = (): void => {
    const { runs, stacks, wakeRun, wakeStack } = this.options;
    for (const { metadata, status } of runs.all()) if (status?.plan && !hasBegunApply(status)) wakeRun(metadata);
    for (const { metadata, status } of stacks.all()) if (status?.retry?.deniedBy !== undefined) wakeStack(metadata);
  };
}
