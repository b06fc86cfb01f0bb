import { z } from 'zod';
import { API_VERSION, type Resource, type ResourceType } from '../meta/resource';
import { localReference } from '../schema/fields';
import { labelSelector } from '../schema/label-selector';
import { conditions, failureStatus } from '../schema/status-fields';

export const notifierSpec = z.strictObject({
  format: z.enum(['Slack', 'Teams', 'JSON']).describe('The format of the messages.'),
  secretRef: localReference.describe('A Secret with the key `address`, and for `JSON` a signing `token`.'),
  stackSelector: labelSelector.optional().describe("The namespace's Stacks to report on. Default: all of them."),
  on: z
    .array(z.enum(['Failed', 'AwaitingApproval', 'Drifted', 'Applied', 'Recovered']))
    .min(1)
    .max(5)
    .optional()
    .describe('The events to report. Default: all of them.'),
});

/** A spec with its defaults filled in. */
export type NotifierSpec = z.output<typeof notifierSpec>;

export const notifierStatus = z.object({
  observedGeneration: z.int().optional().describe('The `metadata.generation` that this status is about.'),
  conditions: conditions.optional().describe('One condition, `Ready`. It is False while messages cannot be delivered.'),
  failure: failureStatus.optional().describe('Why messages cannot be delivered.'),
});
export type NotifierStatus = z.infer<typeof notifierStatus>;

export interface Notifier extends Resource {
  kind: 'Notifier';
  /** The spec as it was stored. `notifierSpec` validates it and fills in the defaults. */
  spec: z.input<typeof notifierSpec>;
  status?: NotifierStatus;
}

export const NOTIFIERS: ResourceType<Notifier> = { apiVersion: API_VERSION, kind: 'Notifier', plural: 'notifiers' };
