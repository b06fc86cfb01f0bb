import { keyOf, stackOf, type Policy, type Ref, type Run, type Stack } from '@terrapulse/api';
import type { Cache } from '@terrapulse/controller';
import { failure } from '@terrapulse/failures';
import type { LabelledRef } from './coverage';
import { rulesHashOf } from './judge';
import { RETRY, type Judgement, type Judgements } from './judgements';
import { naming, policyFailureIn, type LoadedPolicy } from './load';
import type { PolicyLoader } from './loader';
import type { PolicySet } from './policy-set';
import { spanAt, type Span } from './rules/windows';

/** A time in which no apply of a Stack may start. */
export interface ClosedWindow extends Omit<Span, 'open'> {
  /** The Policies whose windows are closed now. */
  policies: string[];
}

/** What the Policies that cover a Run's Stack say about its plan, now. */
export interface PolicyRuling {
  judgement: Judgement;
  closed?: ClosedWindow;
}

export interface PolicyGateOptions {
  loader: PolicyLoader;
  policies: PolicySet;
  judgements: Judgements;
  stacks: Cache<Stack>;
}

const MAX_REMEMBERED_SPANS = 1000;

/**
 * Tells the Run and Stack controllers what Policies say. Each call reads the current Policies and their ConfigMaps, so
 * that no apply starts on the strength of rules that have changed.
 */
export class PolicyGate {
  private readonly options: PolicyGateOptions;
  /** The current span of each combination of Policies. Finding a span's end is too slow to repeat for every Run. */
  private readonly spans = new Map<string, Span>();

  constructor(options: PolicyGateOptions) {
    this.options = options;
  }

  /** Call this only once the Run's plan has ended with changes. */
  async rule(run: Run): Promise<PolicyRuling> {
    const stack = this.labelled(stackOf(run));
    const covering = await this.options.policies.covering(stack);
    try {
      const loaded = await this.load(covering);
      const rulesHash = rulesHashOf(loaded, stack.labels);
      const stored = run.status?.policy;
      const judgement: Judgement =
        rulesHash === undefined || rulesHash === stored?.rulesHash
          ? { state: 'judged', verdict: rulesHash === undefined ? undefined : stored }
          : this.options.judgements.of(run, stack, loaded, rulesHash);
      return { judgement, closed: this.closedWindow(covering, loaded) };
    } catch (error) {
      const cause = failure('PolicyFailed', policyFailureIn(error));
      return { judgement: { state: 'failed', failure: cause, retryAt: Date.now() + RETRY.initialMs } };
    }
  }

  /** Whether any Policy has rules for the Stack's plans. */
  async hasRules(stack: Ref): Promise<boolean> {
    const covering = await this.options.policies.covering(this.labelled(stack));
    return covering.some(({ spec }) => (spec.rego ?? spec.protect) !== undefined);
  }

  /** Whether the Stack's rules are no longer those with this hash. A broken Policy is not a change worth a new plan. */
  async haveRulesChanged(ref: Ref, rulesHash: string): Promise<boolean> {
    const stack = this.labelled(ref);
    const covering = await this.options.policies.covering(stack);
    const loaded = await this.load(covering).catch(policyFailureIn);
    return Array.isArray(loaded) && rulesHashOf(loaded, stack.labels) !== rulesHash;
  }

  private labelled(ref: Ref): LabelledRef {
    return this.options.stacks.get(ref)?.metadata ?? ref;
  }

  private load(policies: Policy[]): Promise<LoadedPolicy[]> {
    return Promise.all(
      policies.map((policy) => naming(keyOf(policy.metadata), () => this.options.loader.load(policy))),
    );
  }

  private closedWindow(covering: Policy[], loaded: LoadedPolicy[]): ClosedWindow | undefined {
    const now = Date.now();
    const policies = loaded.flatMap(({ key, windows }) => (windows && !windows.now().open ? key : []));
    if (policies.length === 0) return undefined;
    const id = JSON.stringify(covering.map(({ spec }) => spec.windows));
    const known = this.spans.get(id);
    const all = loaded.flatMap(({ windows }) => windows ?? []);
    const span = known && now < known.until ? known : spanAt(all, now);
    if (this.spans.size >= MAX_REMEMBERED_SPANS) this.spans.clear();
    this.spans.set(id, span);
    return { policies, until: span.until, isExact: span.isExact };
  }
}
