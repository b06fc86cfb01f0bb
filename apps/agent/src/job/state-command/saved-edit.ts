import { readFile, writeFile } from 'node:fs/promises';
import type { Workspace } from '../workspace/workspace';

/** An edit that waits for approval. It takes the place of the saved plan, and travels to the apply in the same way. */
export interface SavedEdit {
  /** Identifies the state that was edited. The lineage is empty if there was none. */
  base: { lineage: string; serial: number };
  /** Both states are encrypted if the module encrypts its state. */
  before: Buffer | undefined;
  after: Buffer;
}

interface Header extends Pick<SavedEdit, 'base'> {
  bytesBefore: number;
}

/** Writes a line of JSON, followed by the two states byte for byte. */
export function saveEdit({ planFile }: Workspace, { base, before, after }: SavedEdit): Promise<void> {
  const header: Header = { base, bytesBefore: before?.length ?? 0 };
  return writeFile(planFile, [`${JSON.stringify(header)}\n`, before ?? '', after], { mode: 0o600 });
}

export async function loadEdit({ planFile }: Workspace): Promise<SavedEdit> {
  const saved = await readFile(planFile);
  const start = saved.indexOf('\n') + 1;
  const { base, bytesBefore } = JSON.parse(saved.toString('utf8', 0, start)) as Header;
  const before = bytesBefore > 0 ? saved.subarray(start, start + bytesBefore) : undefined;
  return { base, before, after: saved.subarray(start + bytesBefore) };
}
