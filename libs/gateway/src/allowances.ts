import { status } from '@grpc/grpc-js';
import type { Bounds } from './bounds';
import { Refusal } from './refusal';

interface Use {
  calls: number;
  /** When the messages read so far would all have been read at the steady pace. */
  paidUpAt: number;
  expiry?: NodeJS.Timeout;
}

/** What each runner is using, over all its connections. */
export class Allowances {
  private readonly bounds: Bounds;
  private readonly uses = new Map<string, Use>();

  constructor(bounds: Bounds) {
    this.bounds = bounds;
  }

  /** Counts a call until `ended` aborts. Throws a Refusal. */
  openCall(runner: string, ended: AbortSignal): void {
    const { callsPerRunner } = this.bounds;
    const use = this.uses.get(runner) ?? { calls: 0, paidUpAt: 0 };
    if (use.calls >= callsPerRunner)
      throw new Refusal(status.RESOURCE_EXHAUSTED, `runner ${runner} already has ${callsPerRunner} calls open`);
    this.uses.set(runner, use);
    use.calls++;
    clearTimeout(use.expiry);
    ended.addEventListener('abort', () => {
      if (--use.calls > 0) return;
      // Kept until it is paid up, or hanging up and calling again would start a new burst.
      use.expiry = setTimeout(() => this.uses.delete(runner), Math.max(0, use.paidUpAt - performance.now())).unref();
    });
  }

  /** Counts a session message of an open call, and says how long it has to wait. */
  delayMs(runner: string): number {
    const { sessionMessageMs, sessionBurst } = this.bounds;
    const use = this.uses.get(runner);
    if (!use) return 0;
    const now = performance.now();
    const due = Math.max(use.paidUpAt, now) + sessionMessageMs;
    // A call that is cancelled while it waits must not add to the wait of all later ones without end.
    use.paidUpAt = Math.min(due, now + (sessionBurst + this.bounds.callsPerRunner) * sessionMessageMs);
    return Math.max(0, due - now - sessionBurst * sessionMessageMs);
  }
}
