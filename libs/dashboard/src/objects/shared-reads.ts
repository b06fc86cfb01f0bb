import { isDeepStrictEqual } from 'node:util';
import { MIB } from '@terrapulse/text';
import type { Change, ChangeFeed } from '../changes/change-feed';

const KEEP_MS = 60_000;
/** How long an error, or a result that says that there is nothing, is kept. */
const KEEP_BRIEFLY_MS = 1000;
/** A followed read is repeated for this long after a page last asked for it. */
const FOLLOW_FOR_MS = 10_000;
const MAX_KEPT_BYTES = 64 * MIB;

export interface SharedRead<T> {
  /** Names the result. Unless the read is followed, the key must change whenever the result does. */
  key: string;
  read: () => Promise<T>;
  keepMs?: number;
  /** For what cannot be watched: repeats the read while pages want it, and publishes `change` if the result differs. */
  follow?: { everyMs: number; change: Change };
}

interface Entry {
  request: SharedRead<unknown>;
  result: Promise<unknown>;
  /** Who made the first read. */
  owner: object;
  askedAt: number;
  bytes: number;
  timer?: NodeJS.Timeout;
}

/**
 * Makes one read serve every page that wants the same thing, so that the load on the API server does not depend on the
 * number of pages. It checks no permissions: `Reader` does that first.
 */
export class SharedReads {
  /** The entry that was asked for longest ago comes first. */
  private readonly entries = new Map<string, Entry>();
  private readonly feed: ChangeFeed;
  private bytes = 0;

  constructor(feed: ChangeFeed) {
    this.feed = feed;
  }

  async get<T>(owner: object, request: SharedRead<T>): Promise<T> {
    const entry = this.entries.get(request.key) ?? this.start(owner, request);
    // A followed read is repeated under the identity of the person who asked last, whose session is surely alive.
    Object.assign(entry, { request, askedAt: Date.now() });
    this.entries.delete(request.key);
    this.entries.set(request.key, entry);
    try {
      return (await entry.result) as T;
    } catch (error) {
      if (entry.owner === owner) throw error;
      // An error may be due to the person who read, and names that person. So others read for themselves.
      this.drop(entry);
      return this.get(owner, request);
    }
  }

  forget(key: string): void {
    const entry = this.entries.get(key);
    if (entry) this.drop(entry);
  }

  forgetAll(prefix: string): void {
    for (const [key, entry] of this.entries) if (key.startsWith(prefix)) this.drop(entry);
  }

  private start(owner: object, request: SharedRead<unknown>): Entry {
    const entry: Entry = { request, owner, result: request.read(), askedAt: 0, bytes: 0 };
    entry.result.then(
      (value) => this.keep(entry, value),
      () => this.after(entry, KEEP_BRIEFLY_MS, () => this.drop(entry)),
    );
    return entry;
  }

  private keep(entry: Entry, value: unknown): void {
    if (!this.has(entry)) return;
    const { follow, keepMs = value === undefined ? KEEP_BRIEFLY_MS : KEEP_MS } = entry.request;
    if (follow) this.after(entry, follow.everyMs, () => void this.readAgain(entry, value, follow.change));
    else this.after(entry, keepMs, () => this.drop(entry));
    const bytes = sizeOf(value);
    this.bytes += bytes - entry.bytes;
    entry.bytes = bytes;
    if (bytes > MAX_KEPT_BYTES) this.drop(entry);
    for (const oldest of this.entries.values()) {
      if (this.bytes <= MAX_KEPT_BYTES) break;
      this.drop(oldest);
    }
  }

  private async readAgain(entry: Entry, before: unknown, change: Change): Promise<void> {
    if (Date.now() - entry.askedAt > FOLLOW_FOR_MS) {
      this.drop(entry);
      return;
    }
    try {
      const value = await entry.request.read();
      entry.result = Promise.resolve(value);
      this.keep(entry, value);
      if (!isDeepStrictEqual(value, before)) this.feed.publish(change);
    } catch {
      // The pages ask again, and so get the error of a read of their own.
      this.drop(entry);
    }
  }

  /** Dropping a followed read publishes its change, so that any page that still wants it asks again. */
  private drop(entry: Entry): void {
    if (!this.has(entry)) return;
    const { key, follow } = entry.request;
    clearTimeout(entry.timer);
    this.entries.delete(key);
    this.bytes -= entry.bytes;
    if (follow && entry.bytes > 0) this.feed.publish(follow.change);
  }

  private has(entry: Entry): boolean {
    return this.entries.get(entry.request.key) === entry;
  }

  private after(entry: Entry, ms: number, act: () => void): void {
    if (this.has(entry)) entry.timer = setTimeout(act, ms).unref();
  }
}

/** Estimates the memory that a value takes. The result is never zero. */
function sizeOf(value: unknown): number {
  if (typeof value === 'string' || Buffer.isBuffer(value)) return 16 + value.length;
  const members: unknown[] = typeof value === 'object' && value !== null ? Object.values(value) : [];
  return members.reduce<number>((sum, member) => sum + sizeOf(member), 16);
}
