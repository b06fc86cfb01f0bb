import { POLICIES, type Policy, type Ref, type Stack } from '@terrapulse/api';
import { Cache, type Change } from '@terrapulse/controller';
import type { Store } from '@terrapulse/platform';
import { Coverage, isInScope, labelsOfNamespace, type LabelledRef, type Labels } from './coverage';

export interface PolicySetOptions {
  store: Store;
  stacks: Cache<Stack>;
  systemNamespace: string;
  /** The namespaces that the control plane serves. Unset means all. */
  namespaces: string[] | undefined;
  onWatchError: (error: unknown) => void;
}

/** The Policies that exist, and which Stacks each of them covers. */
export class PolicySet {
  readonly coverage: Coverage;
  private readonly options: PolicySetOptions;
  private readonly served: Cache<Policy>;
  /** The Policies in the control plane's namespace, which need their own watch if that namespace is not served. */
  private readonly system: Cache<Policy>;

  constructor(options: PolicySetOptions) {
    const { store, stacks, systemNamespace, namespaces, onWatchError: onError } = options;
    const watching = { store, type: POLICIES, onError, groupBy: ({ metadata }: Policy) => metadata.namespace };
    this.options = options;
    this.coverage = new Coverage(store, systemNamespace);
    this.served = new Cache(watching);
    const isServed = namespaces?.includes(systemNamespace) ?? true;
    this.system = isServed ? this.served : new Cache({ ...watching, namespace: systemNamespace });
    stacks.onChange(({ object: { metadata } }) => {
      for (const policy of this.reaching(metadata)) this.coverage.note(policy, metadata);
    });
    this.onChange(({ object, previous, deleted }) => {
      if (deleted || object.metadata.generation === previous?.metadata.generation) return;
      for (const { metadata } of stacks.all())
        if (isInScope(object, metadata, systemNamespace)) this.coverage.note(object, metadata);
    });
  }

  async start(signal: AbortSignal): Promise<void> {
    await Promise.all(this.caches().map((cache) => cache.start(signal)));
  }

  onChange(listener: (change: Change<Policy>) => void): void {
    for (const cache of this.caches()) cache.onChange(listener);
  }

  all(): Policy[] {
    return this.caches().flatMap((cache) => cache.all());
  }

  cacheOf({ namespace }: Ref): Cache<Policy> {
    return namespace === this.options.systemNamespace ? this.system : this.served;
  }

  /** Returns the Policies that would cover the Stack if their selectors matched. */
  reaching(stack: Ref): Policy[] {
    const { systemNamespace } = this.options;
    const candidates = new Set([...this.served.group(stack.namespace), ...this.system.group(systemNamespace)]);
    return [...candidates].filter((policy) => isInScope(policy, stack, systemNamespace));
  }

  /** Returns the Policies that cover the Stack. It reads nothing from the store unless a Policy has a selector. */
  async covering(stack: LabelledRef): Promise<Policy[]> {
    const covering: Policy[] = [];
    let labels: Promise<Labels> | undefined;
    const labelsOf = (namespace: string): Promise<Labels> =>
      (labels ??= labelsOfNamespace(this.options.store, namespace));
    for (const policy of this.reaching(stack))
      if ((await this.coverage.select(policy, [stack], labelsOf)).length > 0) covering.push(policy);
    return covering;
  }

  /** Returns the Stacks that the Policy covers. */
  stacksOf(policy: Policy, labelsOf: (namespace: string) => Promise<Labels>): Promise<LabelledRef[]> {
    const stacks = this.options.stacks.all().map(({ metadata }) => metadata);
    return this.coverage.select(policy, stacks, labelsOf);
  }

  private caches(): Cache<Policy>[] {
    return [...new Set([this.served, this.system])];
  }
}
