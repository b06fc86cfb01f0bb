import type { NotifierSpec } from '@terrapulse/api';
import type { Batch } from '../events/event';
import { chatBody } from './digest';
import { commandOf, urlOf, type Origin } from './links';
import { slackPayload } from './slack';
import { teamsPayload } from './teams';

export function bodyOf(format: NotifierSpec['format'], batch: Batch, origin: Origin): string {
  switch (format) {
    case 'Slack':
      return chatBody(batch, origin, slackPayload);
    case 'Teams':
      return chatBody(batch, origin, teamsPayload);
    case 'JSON':
      return JSON.stringify(jsonPayload(batch, origin));
  }
}

/** The envelope of `type`, `timestamp` and `data` is the one that Standard Webhooks recommends. */
function jsonPayload({ events, dropped }: Batch, origin: Origin): object {
  const { namespace, notifier } = origin;
  return {
    type: 'terrapulse.events',
    timestamp: events.at(-1)?.at,
    data: {
      namespace,
      notifier,
      events: events.map((event) => ({ ...event, url: urlOf(event, origin), command: commandOf(event, origin) })),
      dropped,
    },
  };
}
