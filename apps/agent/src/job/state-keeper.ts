import { readWholeState } from '@terrapulse/engine';
import { pause } from '../waiting';

const POLL_MS = 500;

/** Follows the engine's state file during an apply, and stores the newest whole snapshot that it has seen. */
export class StateKeeper {
  private readonly file: string;
  private readonly store: (state: Buffer) => Promise<void>;
  private readonly ending = new AbortController();
  private stored: Buffer | undefined;
  private newest: Buffer | undefined;
  private watching: Promise<void> = Promise.resolve();

  constructor(file: string, initial: Buffer | undefined, store: (state: Buffer) => Promise<void>) {
    this.file = file;
    this.stored = this.newest = initial;
    this.store = store;
  }

  start(): void {
    this.watching = this.watch();
  }

  /** Stores the final state, and returns it. `intact` says whether the engine left a whole file behind. */
  async finish(): Promise<{ state: Buffer | undefined; intact: boolean }> {
    this.ending.abort();
    await this.watching;
    const intact = await this.look();
    await this.storeNewest();
    return { state: this.newest, intact };
  }

  private async watch(): Promise<void> {
    let storing: Promise<void> | undefined;
    while (!this.ending.signal.aborted) {
      await pause(POLL_MS, this.ending.signal);
      await this.look().catch(() => false);
      // Snapshots that appear during an upload are coalesced. An error here comes up again in `finish`.
      storing ??= this.storeNewest()
        .catch(() => undefined)
        .finally(() => (storing = undefined));
    }
    await storing;
  }

  private async look(): Promise<boolean> {
    const whole = await readWholeState(this.file);
    this.newest = whole ?? this.newest;
    return whole !== undefined;
  }

  private async storeNewest(): Promise<void> {
    const state = this.newest;
    if (!state || this.stored?.equals(state)) return;
    await this.store(state);
    this.stored = state;
  }
}
