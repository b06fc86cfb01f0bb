import { timestamp, type Notifier, type NotifierStatus } from '@terrapulse/api';
import { stampConditions } from '@terrapulse/controller';
import type { Failure } from '@terrapulse/failures';
import type { OutboxState } from './delivery/outbox';

/** Returns a Notifier's status. `problem` is whatever keeps it from even trying to deliver. Pure. */
export function statusOf(
  { metadata, status }: Notifier,
  { outbox, problem, now }: { outbox: OutboxState | undefined; problem: Failure | undefined; now: number },
): NotifierStatus {
  const failure = problem ?? outbox?.failure;
  const droppedEvents = outbox?.droppedEvents ?? status?.droppedEvents;
  const lastDeliveredAt = outbox?.deliveredAt === undefined ? status?.lastDeliveredAt : timestamp(outbox.deliveredAt);
  const sentences = [
    failure?.message ??
      (lastDeliveredAt ? `A message was last delivered at ${lastDeliveredAt}.` : 'No message has been delivered yet.'),
    failure && !problem && (outbox?.current ? 'The message will be tried again.' : 'The next event will be tried.'),
    droppedEvents && `${droppedEvents} ${droppedEvents === 1 ? 'event has' : 'events have'} been dropped in all.`,
  ];
  const observedGeneration = metadata.generation;
  const ready = {
    type: 'Ready',
    status: failure ? 'False' : 'True',
    reason: failure?.reason ?? 'Ready',
    message: sentences.filter(Boolean).join(' '),
    observedGeneration,
  } as const;
  const conditions = stampConditions([ready], status?.conditions, now);
  return { observedGeneration, conditions, failure, droppedEvents, lastDeliveredAt };
}
