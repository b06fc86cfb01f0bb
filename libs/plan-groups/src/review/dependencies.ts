import { dependenciesOf, keyOf, type PlanRef, type Stack } from '@terrapulse/api';

export const stackKeyOf = ({ namespace, stack }: PlanRef): string => keyOf({ namespace, name: stack });

/**
 * Returns, for each plan, the other plans that must be applied before it. Those are the plans of its Stack's
 * dependencies. Between two plans that destroy their Stacks, the order is the reverse.
 */
export function prerequisitesOf(plans: PlanRef[], stacks: ReadonlyMap<string, Stack>): Map<PlanRef, Set<PlanRef>> {
  const byStack = new Map(plans.map((plan) => [stackKeyOf(plan), plan]));
  const prerequisites = new Map(plans.map((plan) => [plan, new Set<PlanRef>()]));
  for (const [key, plan] of byStack)
    for (const upstream of upstreamOf(key, stacks)) {
      const other = byStack.get(upstream);
      if (!other) continue;
      if (destroys(stacks.get(key)) && destroys(stacks.get(upstream))) prerequisites.get(other)?.add(plan);
      else prerequisites.get(plan)?.add(other);
    }
  return prerequisites;
}

/** Like `prerequisitesOf`, for every waiting plan of these Stacks. The result has the keys of Stacks. */
export function waitingPrerequisitesOf(stacks: Stack[]): Map<string, string[]> {
  const plans = stacks.flatMap(({ metadata: { namespace, name }, status: { pendingPlan, lastRun } = {} }) =>
    pendingPlan && lastRun ? { namespace, stack: name, run: lastRun.name, planId: pendingPlan.id } : [],
  );
  const found = prerequisitesOf(plans, new Map(stacks.map((stack) => [keyOf(stack.metadata), stack])));
  return new Map([...found].map(([plan, before]) => [stackKeyOf(plan), [...before].map(stackKeyOf)]));
}

function destroys(stack: Stack | undefined): boolean {
  const { destroy, options } = stack?.status?.lastRun ?? {};
  return [destroy, options?.destroy, stack?.spec.destroy].includes(true);
}

/** Returns the keys of a Stack's direct and indirect dependencies, as far as `stacks` shows them. */
function upstreamOf(key: string, stacks: ReadonlyMap<string, Stack>): Set<string> {
  const reached = new Set([key]);
  for (const found of reached) {
    const stack = stacks.get(found);
    for (const dependency of stack ? dependenciesOf(stack) : []) reached.add(keyOf(dependency));
  }
  reached.delete(key);
  return reached;
}
