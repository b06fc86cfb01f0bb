import { rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import type { CommandRunner } from './command-runner';
import { moduleMentions } from './module-files';

/**
 * OpenTofu before 1.11 refuses `-var-file` with a saved plan, though an encryption key may need a variable. It still
 * loads `*.auto.tfvars`. The links are made only where a key could need them, since `fileset()` would see them.
 */
export async function withLinkedVarFiles<T>(engine: CommandRunner, work: () => Promise<T>): Promise<T> {
  const { moduleDir, release, env, setup } = engine;
  const hasKey = env['TF_ENCRYPTION']?.includes('var.') || (await moduleMentions(moduleDir, release, 'key_provider'));
  const links = (hasKey ? setup.varFiles : []).map((file, index) => {
    const name = `zzzz_terrapulse_${String(index).padStart(3, '0')}.auto.tfvars${file.endsWith('.json') ? '.json' : ''}`;
    return { file, link: join(moduleDir, name) };
  });
  try {
    for (const { file, link } of links) await symlink(file, link);
    return await work();
  } finally {
    for (const { link } of links) await rm(link, { force: true });
  }
}
