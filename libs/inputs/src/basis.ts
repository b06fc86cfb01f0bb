import type { Basis, Stack, StackSpec } from '@terrapulse/api';
import { moduleNameOf } from './module/name';
import type { ResolvedInputs } from './resolver';

/**
 * Returns a plan's basis, which records the Stack, the module and the sources of variables that the plan is made from.
 * A plan needs a person's approval if its basis differs too much from the basis of the last apply.
 */
export function basisOf({ metadata }: Stack, spec: StackSpec, { variables = [], declared }: ResolvedInputs): Basis {
  const given = new Set(variables.flatMap(({ names }) => names));
  return {
    stackUid: metadata.uid,
    module: moduleNameOf(spec, metadata.namespace),
    variables,
    unset: declared?.filter((name) => !given.has(name)),
    targets: spec.targets?.length ? spec.targets : undefined,
  };
}
