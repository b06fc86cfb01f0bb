import {
  describeProblem,
  keyOf,
  policySpec,
  sha256,
  validate,
  type Policy,
  type PolicySpec,
  type Ref,
  type RegoSpec,
} from '@terrapulse/api';
import { FailureError, type Failure } from '@terrapulse/failures';
import { regoFilesIn } from './rego/files';
import { hashOfRego, type RegoSource } from './rego/rego';
import { requireValidPatterns } from './rules/protect';
import { Windows } from './rules/windows';

/** A Policy whose spec is valid, with its files read. Whether its Rego compiles is not known yet. */
export interface LoadedPolicy {
  key: string;
  rego: RegoSource | undefined;
  protect: string[] | undefined;
  windows: Windows | undefined;
  /** A hash of what judges plans. Unset if the Policy has only windows. */
  rulesHash: string | undefined;
}

export interface LoadOptions {
  /** Resolves to the ConfigMap's files, or to undefined if it does not exist. */
  readConfigMap: (ref: Ref) => Promise<Map<string, Buffer> | undefined>;
  systemNamespace: string;
}

/** Throws `PolicyFailed` if the Policy cannot be enforced as it is written. */
export async function loadPolicy(
  { metadata, spec: given }: { metadata: Ref; spec: Policy['spec'] },
  { readConfigMap, systemNamespace }: LoadOptions,
): Promise<LoadedPolicy> {
  const parsed = validate(policySpec, given);
  if (!parsed.valid)
    throw new FailureError('PolicyFailed', { message: parsed.problems.map(describeProblem).join('; ') });
  const spec = parsed.value;
  if (metadata.namespace !== systemNamespace && isNarrowing(spec.namespaceSelector))
    throw new FailureError('PolicyFailed', {
      message: `It has a namespaceSelector, but only a Policy in the control plane's namespace can cover other namespaces.`,
      hint: `Move the Policy to namespace ${systemNamespace}, or remove spec.namespaceSelector.`,
    });
  const rego = spec.rego && (await regoOf(spec.rego, metadata.namespace, readConfigMap));
  const { protect } = spec;
  requireValidPatterns(protect ?? []);
  return {
    key: keyOf(metadata),
    rego,
    protect,
    windows: spec.windows && new Windows(spec.windows, Date.now()),
    rulesHash: (rego ?? protect) && sha256(JSON.stringify([rego && hashOfRego(rego), protect])),
  };
}

/** Whether a selector tests anything. */
export function isNarrowing({ matchLabels = {}, matchExpressions = [] }: PolicySpec['stackSelector'] = {}): boolean {
  return Object.keys(matchLabels).length + matchExpressions.length > 0;
}

/** Runs `work`, and puts the Policy's name in front of a `PolicyFailed` that it throws. */
export async function naming<T>(key: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    const failure = policyFailureIn(cause);
    const message = `Policy ${key} cannot judge plans. ${failure.message}`;
    throw new FailureError('PolicyFailed', { ...failure, message }, { cause });
  }
}

/** Returns the failure of a `PolicyFailed` error, with its text not yet shortened. Any other error is thrown again. */
export function policyFailureIn(error: unknown): Failure {
  if (error instanceof FailureError && error.failure.reason === 'PolicyFailed') return error.uncut;
  throw error;
}

async function regoOf(
  { inline = {}, configMapRef, packages }: RegoSpec,
  namespace: string,
  readConfigMap: LoadOptions['readConfigMap'],
): Promise<RegoSource> {
  const entries = configMapRef
    ? await readConfigMap({ namespace, name: configMapRef.name })
    : Object.entries(inline).map(([name, text]): [string, Buffer] => [name, Buffer.from(text)]);
  if (entries) return { files: regoFilesIn(entries), packages };
  const message = `Its ConfigMap ${configMapRef?.name ?? ''} does not exist in namespace ${namespace}.`;
  throw new FailureError('PolicyFailed', { message });
}
