import { createInterface } from 'node:readline/promises';
import { stripVTControlCharacters, styleText } from 'node:util';
import type { Failure } from '@terrapulse/failures';
import { clip } from '@terrapulse/text';

type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';

/**
 * Removes escape sequences and control characters, except newlines and tabs. Names, logs and plans come from users'
 * code, and must not be able to control the terminal.
 */
export function sanitize(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, '');
}

/**
 * Sanitizes text that a stranger wrote, such as a pull request's title. Line breaks and bidirectional controls go too,
 * so that the text can neither pose as another line of output nor reorder its own.
 */
export function oneLine(text: string): string {
  return sanitize(text)
    .replace(/\p{Bidi_Control}/gu, '')
    .replace(/\s+/g, ' ');
}

export function paint(style: Style, text: string): string {
  return process.stdout.isTTY && !process.env['NO_COLOR'] ? styleText(style, text) : text;
}

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

export function isInteractive(): boolean {
  return process.stdin.isTTY && process.stdout.isTTY;
}

/** Asks a yes-or-no question. Only "y" or "yes" counts as yes, and the end of input counts as no. */
export async function confirm(question: string): Promise<boolean> {
  // With `terminal: true`, readline would intercept Ctrl-C, and the process would get no SIGINT.
  const lines = createInterface({ input: process.stdin, output: process.stdout, terminal: false });
  const closed = new Promise<string>((resolve) => lines.once('close', () => resolve('')));
  try {
    return /^y(es)?$/i.test((await Promise.race([lines.question(`${question} [y/N] `), closed])).trim());
  } catch {
    return false;
  } finally {
    lines.close();
  }
}

/**
 * Asks for confirmation, and throws if the user declines. Does not ask if `--yes` was given or there is no terminal.
 */
export async function requireConsent(question: string, yes: boolean | undefined): Promise<void> {
  if (!yes && isInteractive() && !(await confirm(question))) throw new Error('Nothing was changed.');
}

export function table(rows: string[][]): string {
  const cells = rows.map((row) => row.map((cell) => sanitize(cell).replace(/\s+/g, ' ')));
  const widths = cells.reduce<number[]>(
    (found, row) => row.map((cell, column) => Math.max(cell.length, found[column] ?? 0)),
    [],
  );
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('   ')
        .trimEnd(),
    )
    .join('\n');
}

/**
 * Clips each line to the terminal's width, less `reserved` columns. Output that goes to a pipe or a file stays whole, as
 * it does on a terminal that reports no width.
 */
export function fitToTerminal(text: string, reserved = 0): string {
  const { isTTY, columns } = process.stdout;
  if (!isTTY || columns <= reserved) return text;
  return text
    .split('\n')
    .map((line) => clip(line, columns - reserved))
    .join('\n');
}

export function describeFailure({ reason, stage, message, hint, evidence }: Failure): string[] {
  return [
    `${paint('red', sanitize(reason))} (${sanitize(stage)}): ${sanitize(message)}`,
    ...evidence.map((line) => paint('dim', `  ${sanitize(line)}`)),
    `  Fix: ${sanitize(hint)}`,
  ];
}
