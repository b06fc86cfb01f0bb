import type { VariableSource } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { nameSome } from '@terrapulse/text';
import { ENV_PREFIX } from './variable-sources';

/**
 * Throws if the apply's environment sets a variable that the plan does not get. An apply takes its variables from the
 * saved plan, so the variable would silently have its default value.
 */
export function refuseApplyOnlyVariables(
  applyEnv: Record<string, string>,
  ofPlan: VariableSource[],
  declared: Set<string> | undefined,
): void {
  const given = new Set(ofPlan.flatMap(({ names }) => names));
  const lost = Object.keys(applyEnv)
    .filter((name) => name.startsWith(ENV_PREFIX))
    .filter((name) => {
      const variable = name.slice(ENV_PREFIX.length);
      return !given.has(variable) && (declared?.has(variable) ?? true);
    });
  if (lost.length === 0) return;
  throw new FailureError('InvalidSpec', {
    message: `spec.env or spec.envFrom sets ${nameSome(lost)}, but plans use the environment in spec.planAs, and would be made without that value.`,
    hint: 'Move the variable to spec.vars or spec.varsFrom, or set it in spec.planAs too.',
  });
}
