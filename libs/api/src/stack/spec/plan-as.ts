import { z } from 'zod';
import { podTemplate } from '../../pool/runner-spec';
import { objectName } from '../../schema/fields';
import { homeFile, inputFields } from './inputs';

export const planAs = z.strictObject({
  serviceAccountName: objectName
    .optional()
    .describe("The ServiceAccount of the plan's runner pod. Setting it gives each plan a new pod. Kubernetes only."),
  pool: objectName
    .optional()
    .describe('The RunnerPool for plans. If this is unset, plans use no pool, not even the one named `default`.'),
  podTemplate: podTemplate
    .optional()
    .describe(
      "A template for the plan's runner pod. If this and `pool` are unset, the pod takes only its image, resources, security context and placement from `spec.runner.podTemplate`. Kubernetes only.",
    ),
  env: inputFields.env.describe('Environment variables for plans, in place of `spec.env`.'),
  envFrom: inputFields.envFrom.describe(
    'Secrets and ConfigMaps for the environment of plans, in place of `spec.envFrom`.',
  ),
  files: z
    .array(homeFile)
    .max(64)
    .optional()
    .describe(
      'Files to write into `$HOME` for plans, in place of the entries of `spec.files` that have `location: Home`.',
    ),
});
export type PlanAsSpec = z.output<typeof planAs>;
