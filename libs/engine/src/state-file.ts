import { readFile } from 'node:fs/promises';
import { codeOf } from '@terrapulse/api/reasons';

interface StateDocument {
  lineage?: unknown;
  resources?: {
    module?: string;
    type: string;
    name: string;
    instances?: { status?: string; index_key?: string | number }[];
  }[];
}

/** Engines truncate the state file and then write it, so it is often empty or torn. Only a whole one is returned. */
export async function readWholeState(file: string): Promise<Buffer | undefined> {
  try {
    const bytes = await readFile(file);
    return typeof (JSON.parse(bytes.toString()) as StateDocument | null)?.lineage === 'string' ? bytes : undefined;
  } catch (error) {
    if (error instanceof SyntaxError || codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** An engine prints an empty lineage where there is no state. */
export function identityOf(state: Buffer | undefined): { lineage: string; serial: number } {
  const { lineage = '', serial = 0 } = state
    ? (JSON.parse(state.toString()) as { lineage?: string; serial?: number })
    : {};
  return { lineage, serial };
}

/** Whether the state names a provider that the lock file does not. An encrypted one may. */
export function needsOtherProviders(state: Buffer, lockFile: string): boolean {
  const text = state.toString();
  const named = new Set(
    [...text.matchAll(/"provider": ?"[^"]*provider\[\\"([^\\"]+)/g)].map(([, address = '']) => address),
  );
  const missing = [...named].some(
    (address) => !address.startsWith('terraform.io/builtin/') && !lockFile.includes(`"${address}"`),
  );
  return missing || !text.includes('"resources"');
}

/** Where the local backend keeps a workspace's state, relative to the module. */
export function localStatePath(workspace: string): string {
  return workspace === 'default' ? 'terraform.tfstate' : `terraform.tfstate.d/${workspace}/terraform.tfstate`;
}

export function taintedIn(state: Buffer): string[] {
  const { resources = [] } = JSON.parse(state.toString()) as StateDocument;
  return resources.flatMap(({ module, type, name, instances = [] }) =>
    instances
      .filter(({ status }) => status === 'tainted')
      .map(
        ({ index_key: key }) =>
          `${module ? `${module}.` : ''}${type}.${name}${key === undefined ? '' : `[${JSON.stringify(key)}]`}`,
      ),
  );
}
