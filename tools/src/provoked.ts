import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { adviceName, commandsIn } from './advice';
import { ROOT } from './shell';

/** What tests have seen the running product do since `npm test` last started. */
const DIR = join(ROOT, 'dist/provoked');

/** The reasons that it gave, the commands that it advised, and those of them that a test ran. */
type List = 'reasons' | 'advised' | 'followed';

function append(list: List, line: string): void {
  mkdirSync(DIR, { recursive: true });
  appendFileSync(join(DIR, list), `${line}\n`);
}

export function recordProvoked(reason: string | undefined, hint = ''): void {
  if (!reason) return;
  append('reasons', reason);
  for (const command of commandsIn(hint)) append('advised', adviceName(reason, command));
}

export function recordFollowed(reason: string, command: string): void {
  append('followed', adviceName(reason, command));
}

export function readProvoked(list: List): string[] {
  const file = join(DIR, list);
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
}

export function forgetProvoked(): void {
  rmSync(DIR, { recursive: true, force: true });
}
