const RECENT_MS = 30_000;
const QUIET = { baseMs: 1000, perEventMs: 500, maxMs: 10_000 };
const LONGEST = { baseMs: 5000, perEventMs: 6000, maxMs: 120_000 };

/**
 * Decides when collected events are sent: after a quiet time with no new event, or else after a longest wait. Both
 * times grow with the number of recent events. So a lone event goes out at once, and the start of a burst does too,
 * while the rest of the burst is gathered into a few messages.
 */
export class Pacing {
  private sent: { at: number; events: number }[] = [];
  private open: { firstAt: number; lastAt: number; events: number; sentBefore: number } | undefined;

  onEvent(now: number): void {
    this.sent = this.sent.filter(({ at }) => at > now - RECENT_MS);
    this.open ??= { firstAt: now, lastAt: now, events: 0, sentBefore: this.sent.reduce((n, s) => n + s.events, 0) };
    this.open.lastAt = now;
    this.open.events++;
  }

  onSent(now: number): void {
    this.sent.push({ at: now, events: this.open?.events ?? 0 });
    this.open = undefined;
  }

  /** Events that an earlier leader collected have waited already, so for them the result is 0. */
  get dueAt(): number {
    if (!this.open) return 0;
    const { firstAt, lastAt, events, sentBefore } = this.open;
    return Math.min(lastAt + waitMs(QUIET, sentBefore + events), firstAt + waitMs(LONGEST, sentBefore));
  }
}

function waitMs({ baseMs, perEventMs, maxMs }: typeof QUIET, events: number): number {
  return Math.min(maxMs, baseMs + perEventMs * events);
}
