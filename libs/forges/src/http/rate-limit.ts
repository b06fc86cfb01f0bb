import { setTimeout as delay } from 'node:timers/promises';
import { explanationIn, type Reply } from './reply';

const DEFAULT_WAIT_MS = 60_000;
const MIN_WAIT_MS = 1000;
/** No forge counts requests over more than an hour, so a longer wait is a mistake. */
const MAX_WAIT_MS = 3_600_000;

interface Usage {
  /** The Unix time in milliseconds before which no request may be sent. */
  retryAt: number;
  /** The Unix time in milliseconds before which no write may be sent. */
  nextWriteAt: number;
  /** Settles when every queued write has ended. */
  queue: Promise<unknown>;
  queuedWrites: number;
}

/** A forge limits each token, however many repositories it is used for. This map is therefore shared by all clients. */
const usageByToken = new Map<string, Usage>();

/** Keeps one token's requests within the forge's limits. Instances with the same `key` share their state. */
export class RateLimit {
  private readonly key: string;

  constructor(key: string) {
    this.key = key;
  }

  /** The time at which the forge accepts requests again, or undefined if it accepts them now. */
  get retryAt(): number | undefined {
    const retryAt = usageByToken.get(this.key)?.retryAt ?? 0;
    return retryAt > Date.now() ? retryAt : undefined;
  }

  /** Returns whether the reply says that the rate is limited, and if so sets `retryAt`. */
  record(reply: Reply): boolean {
    const waitMs = waitAskedIn(reply);
    if (waitMs === undefined) return false;
    const usage = this.usage();
    usage.retryAt = Math.max(usage.retryAt, Date.now() + Math.min(Math.max(waitMs, MIN_WAIT_MS), MAX_WAIT_MS));
    return true;
  }

  /** Calls `write` once all earlier writes have ended, and `gapMs` has passed since the last. */
  queueWrite<T>(write: () => Promise<T>, gapMs: number, signal: AbortSignal): Promise<T> {
    const usage = this.usage();
    usage.queuedWrites++;
    const result = usage.queue
      .then(async () => {
        await delay(Math.min(Math.max(usage.nextWriteAt - Date.now(), 0), gapMs), undefined, { signal });
        return write().finally(() => (usage.nextWriteAt = Date.now() + gapMs));
      })
      .finally(() => usage.queuedWrites--);
    usage.queue = result.catch(() => undefined);
    return result;
  }

  private usage(): Usage {
    for (const [key, { retryAt, nextWriteAt, queuedWrites }] of usageByToken)
      if (queuedWrites === 0 && Math.max(retryAt, nextWriteAt) < Date.now()) usageByToken.delete(key);
    const usage = usageByToken.get(this.key) ?? {
      retryAt: 0,
      nextWriteAt: 0,
      queue: Promise.resolve(),
      queuedWrites: 0,
    };
    usageByToken.set(this.key, usage);
    return usage;
  }
}

/** Returns how long a reply asks the client to wait, or undefined if the reply is not about a rate limit. */
function waitAskedIn(reply: Reply): number | undefined {
  const { status, headers } = reply;
  const retryAfter = headers['retry-after'];
  const isUsedUp = (headers['x-ratelimit-remaining'] ?? headers['ratelimit-remaining']) === '0';
  // GitHub answers 403 both for a rate limit and for a missing permission.
  const isLimit = retryAfter !== undefined || isUsedUp || /rate limit/i.test(explanationIn(reply));
  if (status !== 429 && !(status === 403 && isLimit)) return undefined;
  // The times in the headers are by the forge's clock, which may differ from ours.
  const forgeNow = Date.parse(headers.date ?? '') || Date.now();
  const resetAt = Number(headers['x-ratelimit-reset'] ?? headers['ratelimit-reset']) * 1000;
  const waits = [
    Number(retryAfter) * 1000,
    Date.parse(retryAfter ?? '') - forgeNow,
    isUsedUp ? resetAt - forgeNow : NaN,
  ];
  return waits.find(Number.isFinite) ?? DEFAULT_WAIT_MS;
}
