import { z } from 'zod';
import { time } from './fields';
import { FAILURES, STAGES, type Failure, type FailureReason } from './reasons';

export const stage = z.enum(STAGES);

export const failureStatus = z.object({
  reason: z.enum(Object.keys(FAILURES) as FailureReason[]).describe('A name from the reason catalogue.'),
  stage: stage.describe('Where it happened.'),
  message: z.string().describe('What happened.'),
  hint: z.string().describe('What to do about it.'),
  evidence: z.array(z.string()).describe('What was seen.'),
  terminal: z.boolean().optional().describe('Retrying cannot mend it.'),
}) satisfies z.ZodType<Failure>;

const condition = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  lastTransitionTime: time,
  observedGeneration: z.int().optional(),
});
export type Condition = z.infer<typeof condition>;

export const conditions = z
  .array(condition)
  .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] });

export const changes = z.object({
  create: z.int(),
  update: z.int(),
  replace: z.int(),
  delete: z.int(),
  import: z.int(),
  move: z.int(),
  forget: z.int(),
  outputs: z.int(),
});
export type Changes = z.infer<typeof changes>;

/** "2 to create, 1 to delete". */
export function describeChanges({ outputs, ...resources }: Changes): string {
  const parts = changes
    .keyof()
    .exclude(['outputs'])
    .options.filter((action) => resources[action] > 0)
    .map((action) => `${resources[action]} to ${action}`);
  if (parts.length > 0) return parts.join(', ');
  return outputs > 0 ? `${outputs} ${outputs === 1 ? 'output' : 'outputs'} to change` : 'no resource changes';
}

export const engineStatus = z.object({ name: z.string(), version: z.string() });
export type EngineStatus = z.infer<typeof engineStatus>;
