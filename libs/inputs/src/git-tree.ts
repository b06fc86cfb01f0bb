import { FailureError } from '@terrapulse/api';
import { parseAddress } from '@terrapulse/credentials';
import { git, gitOutput, type GitContext } from './git-command';
import { fetchCommit } from './git-fetch';
import { blobsIn, recordsIn, treeEntryOf } from './git-output';
import type { Piece, SourceEntry } from './source';
import type { SourceSize } from './source-size';

export interface TreeOptions {
  submodules: boolean;
  size: SourceSize;
  signal: AbortSignal;
}

const KINDS: Record<string, SourceEntry['kind']> = { '100755': 'executable', '120000': 'symlink' };
const MAX_SUBMODULE_DEPTH = 8;
const MAX_SETTING_LENGTH = 2048;

/** Every file of a commit. Submodules are fetched into the same object store, and listed in their places. */
export async function listTree(
  context: GitContext,
  commit: string,
  options: TreeOptions,
  above: string[] = [],
): Promise<SourceEntry[]> {
  const entries: SourceEntry[] = [];
  const pinned = new Map<string, string>();
  // With its folders, or a tree of endless empty ones would print nothing to count.
  const listing = gitOutput(context, { args: ['ls-tree', '-r', '-t', '-l', '-z', commit], signal: options.signal });
  for await (const record of recordsIn(listing)) {
    const { mode, type, id, size, path: within } = treeEntryOf(record);
    const path = [...above, within].join('/');
    const kind = KINDS[mode] ?? 'file';
    if (type === 'tree') options.size.addName(path.length);
    else options.size.addFile(path, size);
    if (kind === 'symlink') options.size.addName(size);
    if (type === 'commit') pinned.set(within, id);
    else if (type !== 'tree') entries.push({ path, id, kind });
  }
  const declaration = entries.find(({ path }) => path === [...above, '.gitmodules'].join('/'));
  if (!options.submodules || pinned.size === 0 || !declaration) return entries;
  const nested: SourceEntry[][] = [];
  for (const { path = '', url = '', update } of await declaredSubmodules(context, declaration.id)) {
    const id = pinned.get(path);
    if (id === undefined || update === 'none' || !pinned.delete(path)) continue;
    const place = [...above, path];
    nested.push(await listTree(await fetchSubmodule(context, { url, id, place }, options.signal), id, options, place));
  }
  return entries.concat(...nested);
}

export async function* readFiles(context: GitContext, entries: SourceEntry[]): AsyncGenerator<Piece> {
  if (entries.length === 0) return;
  const input = entries.map(({ id }) => `${id}\n`).join('');
  yield* blobsIn(gitOutput(context, { args: ['cat-file', '--batch=%(objectsize)', '--buffer'], input }), entries);
}

async function declaredSubmodules(context: GitContext, blob: string): Promise<Record<string, string>[]> {
  const listing = await git(context, { args: ['config', '--no-includes', '--blob', blob, '--list', '-z'] });
  const byName = new Map<string, Record<string, string>>();
  for (const setting of listing.split('\0')) {
    const [, name, field = '', value = ''] = /^submodule\.([^\n]+)\.(path|url|update)\n(.*)$/s.exec(setting) ?? [];
    if (name !== undefined) byName.set(name, { ...byName.get(name), [field]: value.slice(0, MAX_SETTING_LENGTH) });
  }
  return [...byName.values()];
}

async function fetchSubmodule(
  parent: GitContext,
  { url, id, place }: { url: string; id: string; place: string[] },
  signal: AbortSignal,
): Promise<GitContext> {
  // A remote repository must not be able to name this machine's.
  const mayReadFiles = parent.mayReadFiles && (!parseAddress(parent.url) || !parent.url.includes(':'));
  const context = { ...parent, url: resolveUrl(url, parent.url), mayReadFiles };
  try {
    if (place.length > MAX_SUBMODULE_DEPTH) {
      throw new FailureError('LimitExceeded', {
        stage: 'source',
        message: `It is more than ${MAX_SUBMODULE_DEPTH} submodules deep.`,
      });
    }
    await fetchCommit(context, id, signal);
    return context;
  } catch (cause) {
    if (!(cause instanceof FailureError)) throw cause;
    const { reason, message, hint } = cause.failure;
    const explained = {
      message: `Submodule ${place.join('/')}: ${message}`,
      hint: `${hint} If the module needs no submodule, set spec.source.git.submodules to false.`,
    };
    throw new FailureError(reason, { ...cause.failure, ...explained }, { cause });
  }
}

/** As git does it: "../x" is a sibling of the parent repository. */
export function resolveUrl(url: string, parent: string): string {
  const steps = /^(\.\.?\/)*/.exec(url)?.[0] ?? '';
  if (steps === '') return url;
  const parts = parent.split(/(?<=[/:])/);
  if (!parent.endsWith('/')) parts.push(`${parts.pop() ?? ''}/`);
  const climbs = steps.split('/').filter((step) => step === '..').length;
  return parts.slice(0, Math.max(0, parts.length - climbs)).join('') + url.slice(steps.length);
}
