/**
 * Remembers the results of asynchronous calls for a fixed time. Callers that ask for the same key share one call. The
 * time counts from the start of the call, so a result never describes a moment that is more than `maxAgeMs` before it
 * was asked for. A failure is not remembered.
 */
export class ExpiringCache<T> {
  private readonly maxAgeMs: number;
  /** In order of age, oldest first. */
  private readonly entries = new Map<string, { startedAt: number; result: Promise<T> }>();

  constructor(maxAgeMs: number) {
    this.maxAgeMs = maxAgeMs;
  }

  get(key: string, load: () => Promise<T>): Promise<T> {
    const now = performance.now();
    for (const [oldest, { startedAt }] of this.entries) {
      if (now - startedAt < this.maxAgeMs) break;
      this.entries.delete(oldest);
    }
    const known = this.entries.get(key);
    if (known) return known.result;
    const entry = { startedAt: now, result: load() };
    this.entries.set(key, entry);
    entry.result.catch(() => this.entries.get(key) === entry && this.entries.delete(key));
    return entry.result;
  }
}
