import { POLICIES, refOf, timestamp, type Policy, type PolicyStatus } from '@terrapulse/api';
import { earliest, stampConditions, statusWriter, type Reconcile } from '@terrapulse/controller';
import { failure, type Failure } from '@terrapulse/failures';
import type { Store, Telemetry } from '@terrapulse/platform';
import { labelsOfNamespace, type LabelledRef, type Labels } from './coverage';
import { isNarrowing, policyFailureIn } from './load';
import type { PolicyLoader } from './loader';
import type { PolicySet } from './policy-set';
import { nameOfRule } from './rego/modules';
import type { Rego } from './rego/rego';
import { describeSpan, type Span } from './rules/windows';

export interface PolicyControllerOptions {
  loader: PolicyLoader;
  store: Store;
  policies: PolicySet;
  rego: Rego;
  telemetry: Telemetry;
  signal: AbortSignal;
  /** Called when a Policy's ConfigMap or namespaces have changed, or the Policy has broken or recovered. */
  onRulesChanged: () => void;
}

type Checked = { failure: Failure } | { rulesHash?: string; rules?: string[]; span?: Span };

/** ConfigMaps and namespaces are not watched, and OPA may get installed, so each is looked at again after these times. */
const POLL_MS = { configMap: 10_000, namespaces: 60_000, failure: 10_000 };
const MAX_LISTED_RULES = 100;

/** Writes each Policy's status. Enforcement does not depend on that status: see PolicyGate. */
export class PolicyController {
  private readonly options: PolicyControllerOptions;
  private readonly lastSeen = new Map<string, string>();
  private labels = { readAt: 0, ofNamespace: new Map<string, Labels>() };

  constructor(options: PolicyControllerOptions) {
    this.options = options;
  }

  readonly reconcile: Reconcile = async (key, obstacle) => {
    const { store, policies, telemetry, onRulesChanged } = this.options;
    const cache = policies.cacheOf(refOf(key));
    const policy = cache.get(refOf(key));
    if (!policy) {
      this.lastSeen.delete(key);
      this.options.loader.forget(refOf(key));
      return {};
    }
    const write = statusWriter({ store, type: POLICIES, cache, telemetry });
    const observing = async (): Promise<[LabelledRef[], Checked]> => [
      await policies.stacksOf(policy, this.labelsOf),
      await this.check(policy),
    ];
    const [stacks, checked] = await observing().catch(async (error: unknown) => {
      if (obstacle) await write(policy, statusOf(policy, policy.status?.stacks ?? 0, { failure: obstacle }));
      throw error;
    });
    const namespaces = isNarrowing(policy.spec.namespaceSelector) ? stacks.map(({ namespace }) => namespace) : [];
    const seen = JSON.stringify([
      'failure' in checked ? checked.failure.message : checked.rulesHash,
      ...new Set(namespaces),
    ]);
    if (this.lastSeen.get(key) !== seen) onRulesChanged();
    this.lastSeen.set(key, seen);
    await write(policy, statusOf(policy, stacks.length, checked));
    const now = Date.now();
    return {
      revisitAt: earliest(
        'failure' in checked ? now + POLL_MS.failure : checked.span?.until,
        policy.spec.rego?.configMapRef && now + POLL_MS.configMap,
        isNarrowing(policy.spec.namespaceSelector) ? now + POLL_MS.namespaces : undefined,
      ),
    };
  };

  private async check(policy: Policy): Promise<Checked> {
    const { rego, signal } = this.options;
    try {
      const { rego: source, windows, rulesHash } = await this.options.loader.load(policy);
      const rules = source && (await rego.rulesOf(source, { namespace: policy.metadata.namespace, signal }));
      return { rulesHash, rules: rules?.map(nameOfRule), span: windows?.now() };
    } catch (error) {
      return { failure: failure('PolicyFailed', policyFailureIn(error)) };
    }
  }

  /** These labels only count Stacks for the status, so they may be a minute old. */
  private readonly labelsOf = async (namespace: string): Promise<Labels> => {
    if (Date.now() - this.labels.readAt >= POLL_MS.namespaces)
      this.labels = { readAt: Date.now(), ofNamespace: new Map() };
    const labels = this.labels.ofNamespace.get(namespace) ?? (await labelsOfNamespace(this.options.store, namespace));
    this.labels.ofNamespace.set(namespace, labels);
    return labels;
  };
}

function statusOf({ metadata, status }: Policy, stacks: number, checked: Checked): PolicyStatus {
  const covered = `${stacks === 0 ? 'no' : stacks} ${stacks > 1 ? 'Stacks' : 'Stack'}`;
  const withReady = (ready: 'True' | 'False', reason: string, message: string): PolicyStatus => ({
    observedGeneration: metadata.generation,
    conditions: stampConditions([{ type: 'Ready', status: ready, reason, message }], status?.conditions, Date.now()),
    stacks,
  });
  if ('failure' in checked)
    return { ...withReady('False', checked.failure.reason, checked.failure.message), failure: checked.failure };
  const { rules, span } = checked;
  const window = span && { open: span.open, until: span.isExact ? timestamp(span.until) : undefined };
  return {
    ...withReady('True', 'Enforced', `It covers ${covered}.${span ? ` ${describeSpan(span)}` : ''}`),
    rules: rules?.slice(0, MAX_LISTED_RULES),
    window,
  };
}
