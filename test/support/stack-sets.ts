import { STACK_SETS, STACKS } from '@terrapulse/api';
import { expect } from 'vitest';
import { conditionOf } from './stacks';
import type { Site } from './team';
import { until } from './wait';

export function setManifest(name: string, spec: object) {
  return { apiVersion: 'terrapulse.dev/v1alpha1', kind: 'StackSet', metadata: { name }, spec };
}

export const calling = (source: string, body = '') => `module "m" {\n  source = "${source}"\n  ${body}\n}\n`;

/** Waits until a StackSet's Ready condition has this reason, and for this commit if one is given. */
export function setReaches({ store, namespace }: Site, name: string, reason: string, commit = '') {
  return until(async () => {
    const set: any = await store.get(STACK_SETS, { namespace, name });
    expect(conditionOf(set)?.reason, conditionOf(set)?.message).toBe(reason);
    expect(set.status.observedGeneration).toBe(set.metadata.generation);
    expect(set.status.revision ?? '').toContain(commit);
    return set;
  });
}

/** Returns a value for each Stack of the namespace, by name. */
export async function eachStack({ store, namespace }: Site, pick: (stack: any) => unknown) {
  const stacks = await store.list(STACKS, { namespace });
  return Object.fromEntries(stacks.map((stack) => [stack.metadata.name, pick(stack)]));
}
