import { timestamp, type Notifier, type NotifierStatus } from '@terrapulse/api';
import { stampConditions } from '@terrapulse/controller';
import type { Failure } from '@terrapulse/failures';
import type { OutboxState } from './delivery/outbox';

interface NotifierFacts {
  outbox: OutboxState | undefined;
  /** Whatever keeps the Notifier from even trying to deliver. */
  problem: Failure | undefined;
  selectsNothing: boolean;
  now: number;
}

/** Returns a Notifier's status. Pure. */
export function statusOf(
  { metadata, status }: Notifier,
  { outbox, problem, selectsNothing, now }: NotifierFacts,
): NotifierStatus {
  const failure = problem ?? outbox?.failure;
  const droppedEvents = outbox?.droppedEvents ?? status?.droppedEvents;
  const lastDeliveredAt = outbox?.deliveredAt === undefined ? status?.lastDeliveredAt : timestamp(outbox.deliveredAt);
  const sentences = [
    failure?.message ??
      (lastDeliveredAt ? `A message was last delivered at ${lastDeliveredAt}.` : 'No message has been delivered yet.'),
    failure && !problem && (outbox?.current ? 'The message will be tried again.' : 'The next event will be tried.'),
    selectsNothing && 'Its stackSelector matches no Stack.',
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
