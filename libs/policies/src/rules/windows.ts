import { timestamp, type WindowSpec } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { durationMs, messageOf } from '@terrapulse/text';
import { Cron } from 'croner';

/** A span of time in which the windows stay open, or stay closed. */
export interface Span {
  open: boolean;
  /** The span lasts at least until this time. */
  until: number;
  /** False if the search stopped at `until` without finding the span's end. */
  isExact: boolean;
}

/** How often a window may be looked at in search of a span's end. Each look takes up to a millisecond. */
const MAX_LOOKS = 400;

class Window {
  readonly kind: WindowSpec['kind'];
  private readonly cron: Cron;
  private readonly lengthMs: number;

  constructor({ kind, schedule, duration, timeZone }: WindowSpec) {
    this.kind = kind;
    this.cron = new Cron(schedule.trim(), { timezone: timeZone });
    this.lengthMs = durationMs(duration);
  }

  nextStart(after: number): number {
    return this.cron.nextRun(new Date(after))?.getTime() ?? Infinity;
  }

  /** Returns a time until which the window stays open, or undefined if it is closed at `time`. */
  openUntil(time: number): number | undefined {
    const first = this.nextStart(time - this.lengthMs);
    if (first > time) return undefined;
    // A schedule such as "* * 24-31 12 *" opens every minute. Skip to its latest start, to get past the week in few steps.
    const [latest] = this.cron.previousRuns(1, new Date(time));
    return Math.max(first, Math.min(latest?.getTime() ?? first, time)) + this.lengthMs;
  }
}

/**
 * One Policy's windows. A window opens by its time zone's clock, and lasts for its duration in real time. If the clock
 * skips the time at which a window opens, it opens at the change. If the clock repeats that time, it opens once.
 */
export class Windows {
  private readonly allow: Window[];
  private readonly deny: Window[];
  private current: Span | undefined;

  /** Throws `PolicyFailed` for a schedule or a time zone that is not valid, or a window that never opens. */
  constructor(specs: WindowSpec[], now: number) {
    const windows = specs.map((spec, index) => {
      try {
        new Intl.DateTimeFormat('en', { timeZone: spec.timeZone });
        const window = new Window(spec);
        if (window.nextStart(now) === Infinity) throw new Error(`The schedule "${spec.schedule}" never occurs.`);
        return window;
      } catch (cause) {
        const message = `spec.windows[${index}] is not valid: ${messageOf(cause).replace('CronPattern: ', '')}`;
        throw new FailureError('PolicyFailed', { message }, { cause });
      }
    });
    this.allow = windows.filter(({ kind }) => kind === 'Allow');
    this.deny = windows.filter(({ kind }) => kind === 'Deny');
  }

  get count(): number {
    return this.allow.length + this.deny.length;
  }

  /** Returns the current span, which is worked out only once. */
  now(): Span {
    const time = Date.now();
    if (!this.current || time >= this.current.until) this.current = spanAt([this], time);
    return this.current;
  }

  /** Returns whether an apply may start at `time`, and a time before which that cannot change. */
  at(time: number): Omit<Span, 'isExact'> {
    const ends = (windows: Window[]): number[] => windows.flatMap((window) => window.openUntil(time) ?? []);
    const nextStart = (windows: Window[]): number => Math.min(...windows.map((window) => window.nextStart(time)));
    const denied = ends(this.deny);
    if (denied.length > 0) return { open: false, until: Math.max(...denied) };
    const allowed = this.allow.length > 0 ? ends(this.allow) : [Infinity];
    if (allowed.length === 0) return { open: false, until: nextStart(this.allow) };
    return { open: true, until: Math.min(Math.max(...allowed), nextStart(this.deny)) };
  }
}

/** Returns the span that begins at `now`. It is open if the windows of all the Policies are open. */
export function spanAt(all: Windows[], now: number): Span {
  const together = (time: number): Omit<Span, 'isExact'> => {
    const spans = all.map((windows) => windows.at(time));
    const closed = spans.filter(({ open }) => !open).map(({ until }) => until);
    return closed.length > 0
      ? { open: false, until: Math.max(...closed) }
      : { open: true, until: Math.min(...spans.map(({ until }) => until)) };
  };
  const windowCount = all.reduce((sum, { count }) => sum + count, 0);
  let span = together(now);
  for (let step = 0; step * windowCount < MAX_LOOKS && span.until !== Infinity; step++) {
    const next = together(span.until);
    if (next.open !== span.open) return { ...span, isExact: true };
    span = next;
  }
  return { ...span, isExact: false };
}

export function describeSpan({ open, until, isExact }: Span): string {
  return `${open ? 'Applies may start' : 'No apply may start'}${isExact ? ` until ${timestamp(until)}` : ''}.`;
}
