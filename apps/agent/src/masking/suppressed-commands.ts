import type { Diagnostic, EngineEvent } from '@terrapulse/engine';

const OPENING = 'Error running command ';
const EXIT = /': (exit status \d+|signal: [a-z ]+)\. Output:/;

/**
 * An engine hides what a provisioner prints if its configuration has a sensitive or ephemeral value, and then quotes the
 * command and its output in the error. Such a value may be in no state and no plan, so it cannot be masked.
 */
export class SuppressedCommands {
  private readonly addresses = new Set<string>();

  note(event: EngineEvent): void {
    if (event.type === 'provisioner' && event.suppressed) this.addresses.add(event.address);
  }

  /** Returns the same object if there is nothing to leave out. */
  redact(diagnostic: Diagnostic): Diagnostic {
    const { address, detail } = diagnostic;
    const suppressed = address === undefined ? this.addresses.size > 0 : this.addresses.has(address);
    if (!suppressed || !detail.includes(OPENING)) return diagnostic;
    const [, exit = 'an error'] = EXIT.exec(detail) ?? [];
    return {
      ...diagnostic,
      detail: `The command ended with ${exit}. It and its output are left out, because it has a sensitive or ephemeral value.`,
    };
  }
}
