import { writeFile } from 'node:fs/promises';
import type { Captured } from '../commands/command-runner';
import type { Engine } from '../commands/engine';
import { withScratchBackend } from '../state/scratch-backend';

/**
 * Makes OpenTofu decrypt a state file with the module's own keys, and print the result. This is needed because
 * `state push` accepts only unencrypted state, and no command decrypts a file. So this runs `state pull` on a local
 * backend that holds the encrypted file.
 */
export function decryptState(engine: Engine, state: Buffer, scratchDir: string): Promise<Captured> {
  return withScratchBackend(engine, scratchDir, async (file) => {
    await writeFile(file, state, { mode: 0o600 });
    return engine.capture(['state', 'pull']);
  });
}
