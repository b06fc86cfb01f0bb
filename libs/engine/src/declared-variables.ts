import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';

/**
 * The variables that a module declares, by a scan of its text. An engine warns of only the first two
 * undeclared values by name; this serves to name the rest, and decides nothing.
 */
export async function declaredVariables(moduleDir: string): Promise<string[]> {
  const names: string[] = [];
  for (const file of (await readdir(moduleDir)).filter((name) => /\.(tf|tofu)(\.json)?$/.test(name))) {
    const text = await readFile(join(moduleDir, file), 'utf8');
    if (file.endsWith('.json')) {
      const { variable = {} } = JSON.parse(text) as { variable?: object | object[] };
      names.push(...[variable].flat().flatMap((block: object) => Object.keys(block)));
    } else {
      names.push(...[...text.matchAll(/^\s*variable\s+"?([^\s"{]+)/gm)].map(([, name = '']) => name));
    }
  }
  return names;
}
