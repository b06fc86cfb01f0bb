import { NOTIFIERS, POLICIES, type Notifier, type Policy, type ResourceType } from '@terrapulse/api';
import { Cache } from '@terrapulse/controller';
import { messageOf } from '@terrapulse/text';
import type { Connection } from '../connection/connection';
import { withConnectionFlags } from '../connection/suggested-commands';
import { explainReadiness } from '../format/readiness';
import { sanitize } from '../io/terminal';

/** Logs each new failure of a Policy or a Notifier, and its end, until `signal` aborts. */
export async function reportReadiness(
  connection: Connection,
  { signal, log }: { signal: AbortSignal; log: (text: string) => void },
): Promise<void> {
  const types: ResourceType<Policy | Notifier>[] = [POLICIES, NOTIFIERS];
  for (const type of types) {
    const cache = new Cache({ store: connection.store, type, onError: (error) => log(sanitize(messageOf(error))) });
    cache.onChange(({ object, previous, deleted }) => {
      if (!deleted && object.status?.failure?.message !== previous?.status?.failure?.message)
        log(withConnectionFlags(explainReadiness(object), connection));
    });
    await cache.start(signal);
  }
}
