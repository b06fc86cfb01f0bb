import { createHash } from 'node:crypto';
import { z } from 'zod';

const MAX_REMEMBERED = 1000;
/** The page generates a new request id each time that it opens a confirmation dialog. */
const identified = z.object({ requestId: z.string().max(64) });

/** Returns a key that every replica computes alike for a request and its repeats, or undefined if it has no id. */
export function requestKeyOf(user: string, path: string, body: unknown): string | undefined {
  const requestId = identified.safeParse(body).data?.requestId;
  if (requestId === undefined) return undefined;
  return createHash('sha256')
    .update(JSON.stringify([user, path, requestId]))
    .digest('hex');
}

/**
 * Gives a repeated request the result of the first. A repeat can also reach another replica, or arrive after a restart.
 * So an action that starts a Run must also store the request's key in the object that it writes.
 */
export class RecentActions {
  private readonly results = new Map<string, Promise<object>>();

  /** Runs `act`, or returns the result of an earlier request with the same key. A failed action may run again. */
  once(key: string | undefined, act: () => Promise<object>): Promise<object> {
    if (key === undefined) return act();
    const known = this.results.get(key);
    if (known) return known;
    const result = act();
    this.results.set(key, result);
    result.catch(() => this.results.delete(key));
    const [oldest = key] = this.results.keys();
    if (this.results.size > MAX_REMEMBERED) this.results.delete(oldest);
    return result;
  }
}
