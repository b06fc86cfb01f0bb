import { z } from 'zod';
import { FREE_FORM, objectName, stringMap } from './fields';

export const podTemplate = z.strictObject({
  metadata: z
    .strictObject({
      labels: stringMap.optional().describe('Added to the pod.'),
      annotations: stringMap.optional().describe('Added to the pod.'),
    })
    .optional()
    .describe("The pod's labels and annotations."),
  spec: z
    .record(z.string(), z.unknown())
    .meta(FREE_FORM)
    .optional()
    .describe('A partial pod spec. The container that runs the engine is named `runner`.'),
});
export type PodTemplate = z.output<typeof podTemplate>;

export const runnerSpec = z.strictObject({
  pool: objectName.optional().describe("A RunnerPool in the Stack's namespace. Default: `default`, if there is one."),
  priority: z
    .int()
    .min(-1000)
    .max(1000)
    .optional()
    .describe("The highest goes first among this namespace's queued Runs that are equally urgent. Default: 0."),
  serviceAccountName: objectName
    .optional()
    .describe("The runner pod's identity. It needs no permissions. Kubernetes only."),
  podTemplate: podTemplate.optional().describe("Laid over the default runner pod, and the pool's. Kubernetes only."),
});
export type RunnerSpec = z.output<typeof runnerSpec>;

/** Such a Stack gets a fresh runner each time, and none of its pool's. */
export function hasOwnPod(runner: RunnerSpec | undefined): boolean {
  return runner?.podTemplate !== undefined || runner?.serviceAccountName !== undefined;
}
