import { dependenciesOf, keyOf, type PlanRef, type Stack } from '@terrapulse/api';

export const stackKeyOf = ({ namespace, stack }: PlanRef): string => keyOf({ namespace, name: stack });

/** Returns the keys of a Stack's direct and indirect dependencies, as far as `stacks` shows them. */
export function upstreamOf(key: string, stacks: ReadonlyMap<string, Stack>): Set<string> {
  const reached = new Set([key]);
  for (const found of reached) {
    const stack = stacks.get(found);
    for (const dependency of stack ? dependenciesOf(stack) : []) reached.add(keyOf(dependency));
  }
  reached.delete(key);
  return reached;
}
