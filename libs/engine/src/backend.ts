import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '@terrapulse/api/reasons';

export interface Backend {
  type: string;
  /** For a `local` backend, the state file that the module asks for. */
  path?: string;
}

/** Which backend `init` found in the module. With none, an engine uses `local`. */
export async function initialisedBackend(moduleDir: string): Promise<Backend> {
  try {
    const record = await readFile(join(moduleDir, '.terraform', 'terraform.tfstate'), 'utf8');
    const { backend } = JSON.parse(record) as { backend?: { type: string; config?: { path?: string | null } } };
    return backend?.type === 'local'
      ? { type: 'local', path: backend.config?.path ?? undefined }
      : { type: backend?.type ?? 'local' };
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return { type: 'local' };
    throw error;
  }
}
