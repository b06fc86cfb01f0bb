import type { Telemetry } from '@terrapulse/platform';

export interface SchedulerOptions {
  maxRunners: number;
  /** Called when a waiting Run has been given its turn. */
  onTurn: (run: string) => void;
  telemetry: Telemetry;
}

/** Limits how many Runs hold a runner, first come first served. It is rebuilt from the Runs at each start. */
export class Scheduler {
  private readonly options: SchedulerOptions;
  private readonly holders = new Set<string>();
  /** Since when each has waited, oldest first. */
  private readonly waiting = new Map<string, number>();

  constructor(options: SchedulerOptions) {
    this.options = options;
  }

  get limit(): number {
    return this.options.maxRunners;
  }

  get depth(): number {
    return this.waiting.size;
  }

  /** Whether the Run may have a runner now. If not, it keeps its place. */
  request(run: string): boolean {
    if (!this.holders.has(run) && !this.waiting.has(run)) {
      this.waiting.set(run, Date.now());
      this.grant();
    }
    return this.holders.has(run);
  }

  /** Counts a Run that already has a runner, even past the limit. */
  adopt(run: string): void {
    this.holders.add(run);
  }

  release(run: string): void {
    this.waiting.delete(run);
    this.holders.delete(run);
    for (const next of this.grant()) this.options.onTurn(next);
  }

  private grant(): string[] {
    const granted: string[] = [];
    for (const [run, since] of this.waiting) {
      if (this.holders.size >= this.limit) break;
      this.waiting.delete(run);
      this.holders.add(run);
      granted.push(run);
      this.options.telemetry({ type: 'queue-wait', durationMs: Date.now() - since });
    }
    return granted;
  }
}
