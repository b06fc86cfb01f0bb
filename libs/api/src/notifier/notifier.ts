import { z } from 'zod';
import { API_VERSION, type Resource, type ResourceType } from '../meta/resource';
import { cel, localReference, time } from '../schema/fields';
import { labelSelector } from '../schema/label-selector';
import { conditions, failureStatus } from '../schema/status-fields';

export const notifierEvent = z.enum(['Failed', 'AwaitingApproval', 'Drifted', 'Applied', 'Recovered']);
export type NotifierEvent = z.infer<typeof notifierEvent>;

const events = z.array(notifierEvent).min(1).max(5).optional();
const ONE_LIST = 'set only one of on and true, which is how kubectl and Helm read an unquoted on';

export const notifierSpec = z
  .strictObject({
    format: z.enum(['Slack', 'Teams', 'JSON']).describe('The format of the messages.'),
    secretRef: localReference.describe('A Secret with the key `address`, and for `JSON` a signing `token`.'),
    stackSelector: labelSelector.optional().describe("The namespace's Stacks to report on. Default: all of them."),
    on: events.describe('The events to report. Default: all of them.'),
    true: events.describe(
      'The same as `on`. kubectl and Helm follow YAML 1.1, and send an unquoted `on` under this name.',
    ),
  })
  .refine((spec) => !(spec.on && spec.true), ONE_LIST)
  .meta(cel('!(has(self.on) && has(self.__true__))', ONE_LIST));

/** A spec with its defaults filled in. */
export type NotifierSpec = z.output<typeof notifierSpec>;

/** Returns the events that a Notifier reports. Never read `spec.on` directly, because the list may be in `spec.true`. */
export function eventsOf(spec: NotifierSpec): NotifierEvent[] {
  return spec.on ?? spec.true ?? notifierEvent.options;
}

export const notifierStatus = z.object({
  observedGeneration: z.int().optional().describe('The `metadata.generation` that this status is about.'),
  conditions: conditions.optional().describe('One condition, `Ready`. It is False while messages cannot be delivered.'),
  failure: failureStatus.optional().describe('Why messages cannot be delivered.'),
  lastDeliveredAt: time.optional().describe('When a message was last delivered.'),
  droppedEvents: z.int().optional().describe('How many events the Notifier has given up on since it was created.'),
});
export type NotifierStatus = z.infer<typeof notifierStatus>;

export interface Notifier extends Resource {
  kind: 'Notifier';
  /** The spec as it was stored. `notifierSpec` validates it and fills in the defaults. */
  spec: z.input<typeof notifierSpec>;
  status?: NotifierStatus;
}

export const NOTIFIERS: ResourceType<Notifier> = { apiVersion: API_VERSION, kind: 'Notifier', plural: 'notifiers' };
