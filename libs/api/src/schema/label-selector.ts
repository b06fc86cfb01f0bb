import { z } from 'zod';
import { cel, stringMap } from './fields';

const VALUES_FIT = 'In and NotIn need values, and Exists and DoesNotExist take none';

const requirement = z
  .strictObject({
    key: z.string().min(1).max(317).describe("The label's key."),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('How the label is tested.'),
    values: z.array(z.string().max(63)).max(100).optional().describe('The values for `In` and `NotIn`.'),
  })
  .refine(({ operator, values = [] }) => values.length > 0 === operator.endsWith('In'), VALUES_FIT)
  .meta(cel("(has(self.values) && size(self.values) > 0) == (self.operator in ['In', 'NotIn'])", VALUES_FIT));

export const labelSelector = z.strictObject({
  matchLabels: stringMap.optional().describe('Labels that must all be present, with these values.'),
  matchExpressions: z.array(requirement).max(20).optional().describe('Tests that must all pass.'),
});

/** A Kubernetes label selector. The operator is any string, so that the selectors of built-in kinds fit too. */
export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

/** Whether the labels pass every test of the selector. An empty selector selects everything. */
export function selects(selector: LabelSelector, labels: Record<string, string> = {}): boolean {
  const equal = Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels[key] === value);
  const expressions = (selector.matchExpressions ?? []).every(({ key, operator, values = [] }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
    return (value !== undefined && values.includes(value)) === (operator === 'In');
  });
  return equal && expressions;
}
