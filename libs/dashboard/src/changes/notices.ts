import { setTimeout as delay } from 'node:timers/promises';
import type { Permissions } from '../objects/permissions';
import { problemOf } from '../problem';
import type { Notice, Problem } from '../views';
import type { Change, ChangeFeed } from './change-feed';

/** Changes are gathered for this long, which limits how often a page asks again. */
const GATHER_MS = 250;
/** A notice is sent at least this often, so that proxies keep the stream, and a page can tell that it has lost it. */
const KEEPALIVE_MS = 2000;
/** If more changes than this wait for a slow reader, they are dropped, and the reader is told to ask for everything. */
export const MAX_PENDING = 2000;

export const STORAGE_TOPIC = 'storage';

export interface NoticeSources {
  feed: ChangeFeed;
  permissions: Permissions;
  watchProblem: () => Promise<Problem | undefined>;
  storageWarning: () => string | undefined;
}

/**
 * Yields the notices for one stream until `signal` aborts. A notice is made only when the reader is ready for it, so
 * nothing queues up behind a slow reader, and each notice is filtered by the permissions of that moment.
 *
 * The first notice says that everything may have changed. So a page that reconnects misses nothing, even if it reaches
 * another replica, and the server keeps no history.
 */
export async function* notices(sources: NoticeSources, signal: AbortSignal): AsyncGenerator<Notice> {
  const { feed, permissions, watchProblem, storageWarning } = sources;
  /** Undefined means that changes have been missed. */
  let pending: Map<string, Change> | undefined;
  feed.subscribe((change) => {
    if ((pending?.set(change.topics.join(), change).size ?? 0) > MAX_PENDING) pending = undefined;
  }, signal);
  let [sentAt, accessVersion, warning] = [-Infinity, permissions.version, storageWarning()];

  const next = async (): Promise<Notice> => {
    const changes = pending && [...pending.values()];
    pending = new Map();
    await permissions.recheck();
    const changed = changes && (await topicsFor(permissions, changes));
    const problem = await watchProblem();
    const before = { accessVersion, warning };
    [accessVersion, warning] = [permissions.version, storageWarning()];
    if (accessVersion !== before.accessVersion) return { changed: 'access', problem };
    if (warning !== before.warning) changed?.push(STORAGE_TOPIC);
    return { changed: changed ?? 'everything', problem };
  };

  while (!signal.aborted) {
    const isDue = performance.now() - sentAt >= KEEPALIVE_MS;
    try {
      const notice = isDue || pending?.size !== 0 ? await next() : undefined;
      // An empty notice before it is due would tell the person when other people's objects change.
      if (notice && (isDue || notice.changed.length > 0)) {
        yield notice;
        sentAt = performance.now();
      }
      await delay(GATHER_MS, undefined, { ref: false });
    } catch (error) {
      pending = undefined;
      yield { changed: [], problem: problemOf(error) };
      await delay(KEEPALIVE_MS, undefined, { ref: false });
    }
  }
}

async function topicsFor(permissions: Permissions, changes: Change[]): Promise<string[]> {
  const allowed = await Promise.all(changes.map(async ({ about }) => !about || permissions.follows(about)));
  return [...new Set(changes.flatMap(({ topics }, at) => (allowed[at] ? topics : [])))];
}
