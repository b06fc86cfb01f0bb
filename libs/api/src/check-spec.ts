import { z } from 'zod';
import { duration, FREE_FORM, template, withOneOf } from './fields';

const healthCheck = withOneOf(
  z.strictObject({
    name: z.string().min(1).max(253).describe('What messages call this check.'),
    tcp: template.optional().describe('A `host:port` that must accept a connection. `${{ .name }}` is an output.'),
    http: template
      .optional()
      .describe('A URL that must answer GET with a status of 200 to 399. It may use outputs too.'),
    timeout: duration.default('20s').describe('How long to keep trying.'),
  }),
  ['tcp', 'http'],
);

const planWebhook = z.strictObject({
  url: z
    .string()
    .max(2048)
    .regex(/^https?:\/\/\S+$/, 'must be an http or https URL')
    .describe('It is sent JSON by POST, and must answer 200 with a JSON object.'),
  payload: z
    .enum(['Plan', 'Object', 'ObjectAndPlan'])
    .default('Plan')
    .describe(
      'What is sent. `Plan` is what `show -json` prints, with its secrets. `Object` is `object`, and `ObjectAndPlan` is that with the plan in `status.tfplan`.',
    ),
  object: z.record(z.string(), z.unknown()).meta(FREE_FORM).optional().describe('The object to send. Default: `{}`.'),
  test: template.describe(
    'A template over the answer, such as `${{ .passed }}`. `true` or `yes` passes; `false` or `no` rejects.',
  ),
  message: template
    .optional()
    .describe('A template over the answer that says why the plan was rejected. Default: the whole answer.'),
  certDir: z
    .string()
    .max(1024)
    .optional()
    .describe('A folder in the runner. Its `tls.crt`, `tls.key` and `ca.crt` are used for TLS if they are there.'),
  timeout: duration.default('1m').describe('How long to wait for the answer.'),
});

/** The fields of a Stack that have its runner ask something else. */
export const checkFields = {
  planWebhooks: z
    .array(planWebhook)
    .max(16)
    .optional()
    .describe(
      'Services that can reject a plan. The runner calls them in order after each plan, except a drift check that finds nothing.',
    ),
  healthChecks: z
    .array(healthCheck)
    .max(32)
    .optional()
    .describe(
      'Checks that must pass for the Stack to be Ready. The runner makes them in order after each apply, and after a plan with no changes, except a drift check.',
    ),
};

export type HealthCheck = z.output<typeof healthCheck>;
export type PlanWebhook = z.output<typeof planWebhook>;
