import type { EngineEvent } from '@terrapulse/engine';

const MAX_HELD_CHARACTERS = 16 * 1024 * 1024;

interface Line {
  text: string;
  fromProvisioner?: boolean;
}

/**
 * Keeps a log's lines back, in their order, while they may quote a secret that is not known yet. An engine's line comes
 * just before its event, so each line waits for the end of the current tick.
 */
export class HeldLog {
  private readonly write: (text: string) => void;
  private lines: Line[] = [];
  private characters = 0;
  private dropped = 0;
  private holding = false;

  /** `write` masks and ships a line. */
  constructor(write: (text: string) => void) {
    this.write = write;
  }

  get isHolding(): boolean {
    return this.holding;
  }

  add(text: string): void {
    if (this.lines.push({ text }) === 1) queueMicrotask(() => this.flush());
    this.characters += text.length;
    if (!this.holding || this.characters <= MAX_HELD_CHARACTERS) return;
    // The end of a log says what went wrong.
    for (const line of this.lines.splice(0, this.lines.length >> 1)) {
      this.characters -= line.text.length;
      this.dropped++;
    }
  }

  /** Holds the line that `event` came from, and all that follow. `notice` says so in the log. */
  holdFrom(event: EngineEvent, notice?: string): void {
    const line = this.lines.at(-1);
    if (line && event.type === 'provisioner') line.fromProvisioner = true;
    if (this.holding) return;
    this.lines.pop();
    this.flush();
    if (notice !== undefined) this.write(notice);
    this.holding = true;
    if (line) this.lines.push(line);
  }

  /** Writes what is not held. */
  flush(): void {
    if (this.holding) return;
    if (this.dropped > 0) this.write(`[${this.dropped} lines came faster than they could be stored]`);
    for (const { text } of this.lines) this.write(text);
    [this.lines, this.characters, this.dropped] = [[], 0, 0];
  }

  release(): void {
    this.holding = false;
    this.flush();
  }

  /** For when the secrets will never be known. */
  releaseWithoutProvisioners(): void {
    const kept = this.lines.filter(({ fromProvisioner }) => !fromProvisioner);
    const count = this.lines.length - kept.length;
    this.lines = kept.map(({ text }) => ({ text: withoutProvisioner(text) }));
    if (count > 0) {
      this.lines.push({
        text: `[${count} lines of provisioners are left out: they may hold secrets that this apply made, and its state could not be read]`,
      });
    }
    this.release();
  }
}

/** The error of a provisioner quotes its command and its output. */
export function withoutProvisioner(message: string): string {
  return message.replace(/(Error running command) '.*/s, '$1.');
}
