import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { MODULE_FILE, variablesDeclaredIn } from '@terrapulse/api/reasons';

/** An engine warns of only the first two undeclared values by name. This serves to name the rest. */
export async function declaredVariables(moduleDir: string): Promise<string[]> {
  const names: string[] = [];
  for (const file of (await readdir(moduleDir)).filter((name) => MODULE_FILE.test(name))) {
    names.push(...variablesDeclaredIn(file, await readFile(join(moduleDir, file), 'utf8')));
  }
  return names;
}
