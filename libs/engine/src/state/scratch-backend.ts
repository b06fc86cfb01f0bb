import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Engine } from '../commands/engine';
import { localStatePath } from './local-file';

/**
 * Runs `work` while the engine uses a local backend in `scratchDir`, in place of the module's own backend. `work` gets
 * the path of that backend's state file, which does not exist yet.
 *
 * `init` records the backend's settings in `.terraform/terraform.tfstate`, so this function edits that record
 * temporarily. The engine accepts the edited record as long as the hash in the record still matches the module's
 * `backend` block.
 */
export async function withScratchBackend<T>(
  engine: Engine,
  scratchDir: string,
  work: (stateFile: string) => Promise<T>,
): Promise<T> {
  const recordFile = join(engine.moduleDir, '.terraform', 'terraform.tfstate');
  const original = await readFile(recordFile, 'utf8');
  const record = JSON.parse(original) as { backend: object };
  const file = join(scratchDir, localStatePath(await selectedWorkspace(engine)));
  const config = {
    path: join(scratchDir, 'terraform.tfstate'),
    workspace_dir: join(scratchDir, 'terraform.tfstate.d'),
  };
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(recordFile, JSON.stringify({ ...record, backend: { ...record.backend, type: 'local', config } }));
    return await work(file);
  } finally {
    await writeFile(recordFile, original);
    await rm(scratchDir, { recursive: true, force: true });
  }
}

/** With a `cloud` block, `init` selects the block's workspace, even if the Stack names none. */
async function selectedWorkspace({ env, moduleDir }: Engine): Promise<string> {
  const selected = await readFile(join(moduleDir, '.terraform', 'environment'), 'utf8').catch(() => '');
  return env['TF_WORKSPACE'] ?? (selected.trim() || 'default');
}
