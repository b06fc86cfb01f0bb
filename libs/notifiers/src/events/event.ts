import { changes, notifierEvent, type NotifierEvent } from '@terrapulse/api';
import { clipMiddle } from '@terrapulse/text';
import { stripVTControlCharacters } from 'node:util';
import { z } from 'zod';

/** Something that happened to a Stack in the Notifier's namespace. */
export const stackEvent = z.object({
  type: notifierEvent,
  at: z.string(),
  stack: z.string(),
  run: z.string().optional(),
  /** The Run's trigger, such as `OneOff`. */
  trigger: z.string().optional(),
  /** True if the Run destroys the Stack's resources. */
  destroy: z.boolean().optional(),
  revision: z.string().optional(),
  planId: z.string().optional(),
  changes: changes.optional(),
  approver: z.string().optional(),
  pullRequest: z.string().optional(),
  /** The reason of a failure, from the catalogue. */
  reason: z.string().optional(),
  message: z.string().optional(),
  fix: z.string().optional(),
});
export type StackEvent = z.infer<typeof stackEvent>;

/** The content of one message. */
export const batch = z.object({
  events: z.array(stackEvent),
  /** How many events of each type were dropped since the last message that was delivered. */
  dropped: z.partialRecord(notifierEvent, z.int()),
});
export type Batch = z.infer<typeof batch>;
export type EventCounts = Partial<Record<NotifierEvent, number>>;

const MAX_TEXT = 700;
const MAX_NAME = 256;

/** Shortens the fields that users or engines wrote, and removes whatever could control or reorder their display. */
export function sanitized(event: StackEvent): StackEvent {
  const name = (text: string | undefined): string | undefined =>
    text && clipMiddle(withoutControls(text).replace(/\s+/g, ' '), MAX_NAME);
  const prose = (text: string | undefined): string | undefined => text && clipMiddle(withoutControls(text), MAX_TEXT);
  return {
    ...event,
    revision: name(event.revision),
    approver: name(event.approver),
    pullRequest: name(event.pullRequest),
    message: prose(event.message),
    fix: prose(event.fix),
  };
}

function withoutControls(text: string): string {
  return stripVTControlCharacters(text)
    .replaceAll('\t', ' ')
    .replace(/[^\P{Cc}\n]|[\p{Bidi_Control}\p{Cs}\p{Zl}\p{Zp}]/gu, '');
}
