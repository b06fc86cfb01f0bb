import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from './shell';

/** The reasons that tests have seen the running product give, since `npm test` last started. */
const FILE = join(ROOT, 'dist/provoked-reasons.txt');

export function recordProvoked(reason: string | undefined): void {
  mkdirSync(dirname(FILE), { recursive: true });
  if (reason) appendFileSync(FILE, `${reason}\n`);
}

export function readProvoked(): string[] {
  return existsSync(FILE) ? readFileSync(FILE, 'utf8').split('\n') : [];
}

export function forgetProvoked(): void {
  rmSync(FILE, { force: true });
}
