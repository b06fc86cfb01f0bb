import { describeChanges, type Changes } from '@terrapulse/api';
import { MIB } from '@terrapulse/text';
import type { VaryingValue } from '../views';
import type { Outline } from './outline';

/** A longer plan is not compared with others, which bounds the time and memory that a listing takes. */
export const MAX_COMPARED_BYTES = 2 * MIB;

export interface Shaped {
  /** The plan's Stack, as `namespace/name`. */
  stack: string;
  /** Unset if the plan's text could not be read. */
  outline: Outline | undefined;
  /** Plans of the same shape are grouped only if these are equal too. */
  cautions?: string[];
}

/** Groups plans of the same shape, and keeps their order. A plan that is not understood is alone in its group. */
export function groupByShape<T extends Shaped>(plans: T[]): [T, ...T[]][] {
  const groups = new Map<string | T, [T, ...T[]]>();
  for (const plan of plans) {
    const key = plan.outline?.type === 'understood' ? JSON.stringify([plan.outline.shape, plan.cautions]) : plan;
    const group = groups.get(key);
    if (group) group.push(plan);
    else groups.set(key, [plan]);
  }
  return [...groups.values()];
}

/** Returns each attribute whose value is not the same in all the plans of a group. */
export function varyingValues(group: Shaped[]): VaryingValue[] {
  const plans = group.flatMap(({ stack, outline }) => (outline?.type === 'understood' ? { stack, ...outline } : []));
  const subjects = new Set(plans.flatMap(({ values }) => [...values.keys()]));
  return [...subjects].flatMap((subject) => {
    const attributes = new Set(plans.flatMap(({ values }) => [...(values.get(subject)?.keys() ?? [])]));
    return [...attributes].flatMap((attribute): VaryingValue[] => {
      const stacksByValue = new Map<string, string[]>();
      for (const { stack, values } of plans) {
        const value = values.get(subject)?.get(attribute) ?? '(not in this plan)';
        const stacks = stacksByValue.get(value);
        if (stacks) stacks.push(stack);
        else stacksByValue.set(value, [stack]);
      }
      // The rarest value is the one most likely to be a mistake, so it comes first.
      const values = [...stacksByValue]
        .map(([value, stacks]) => ({ value, stacks }))
        .sort((a, b) => a.stacks.length - b.stacks.length);
      return values.length > 1 ? [{ subject, attribute, values }] : [];
    });
  });
}

export function describeGroup(size: number, changes: Changes): string {
  return size === 1 ? `1 plan: ${describeChanges(changes)}` : `${size} plans, each with ${describeChanges(changes)}`;
}
