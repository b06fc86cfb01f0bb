import { FailureError, messageOf } from '@terrapulse/api';
import { parseAddress } from '@terrapulse/credentials';
import { git, type GitContext } from './git-command';
import type { SourceEntry, SourceFile } from './source';

export interface TreeOptions {
  submodules: boolean;
  /** Throws once the source is too large. */
  count: (bytes: number) => void;
  signal: AbortSignal;
}

const KINDS: Record<string, SourceEntry['kind']> = { '100755': 'executable', '120000': 'symlink' };
const MAX_SUBMODULE_DEPTH = 8;
const MAX_SETTING_LENGTH = 2048;
/** git's own value for a depth with no limit. */
const ALL_HISTORY = 2 ** 31 - 1;

/** Every file of a commit. Submodules are fetched into the same object store, and listed in their places. */
export async function listTree(
  context: GitContext,
  commit: string,
  options: TreeOptions,
  above: string[] = [],
): Promise<SourceEntry[]> {
  const listing = (await git(context, { args: ['ls-tree', '-r', '-l', '-z', commit] })).toString();
  const entries: SourceEntry[] = [];
  const pinned = new Map<string, string>();
  for (const line of listing.split('\0').filter(Boolean)) {
    const [, mode = '', type, id = '', size = '', path = ''] = /^(\d+) (\w+) (\w+) +(\S+)\t(.*)$/s.exec(line) ?? [];
    options.count(Number(size) || 0);
    if (type === 'commit') pinned.set(path, id);
    else entries.push({ path: [...above, path].join('/'), id, kind: KINDS[mode] ?? 'file' });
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

/** Resolves to its commit. */
export async function fetchRef(context: GitContext, ref: string, signal: AbortSignal): Promise<string> {
  await fetch(context, 1, [`+${ref}:refs/source`], signal);
  return (await git(context, { args: ['rev-parse', 'refs/source^{commit}'] })).toString().trim();
}

/** Fetches one commit, unless it is there already. */
export async function fetchCommit(context: GitContext, id: string, signal: AbortSignal): Promise<void> {
  const ref = `refs/commits/${id}`;
  if ((await git(context, { args: ['for-each-ref', ref] })).length > 0) return;
  try {
    await fetch(context, 1, [`+${id}:${ref}`], signal);
  } catch (error) {
    if (!messageOf(error).includes('unadvertised object')) throw error;
    // A host on git's older protocol, as plain sshd is, gives only what a ref leads to.
    const everyRef = [`+refs/heads/*:refs/history/${id}/heads/*`, `+refs/tags/*:refs/history/${id}/tags/*`];
    await fetch(context, ALL_HISTORY, everyRef, signal);
    await git(context, { args: ['update-ref', ref, id] }).catch(() => {
      throw error;
    });
  }
}

export async function readFiles(context: GitContext, entries: SourceEntry[]): Promise<SourceFile[]> {
  if (entries.length === 0) return [];
  const input = entries.map(({ id }) => `${id}\n`).join('');
  const output = await git(context, { args: ['cat-file', '--batch=%(objectsize)'], input });
  let position = 0;
  return entries.map(({ path, kind }) => {
    const start = output.indexOf('\n', position) + 1;
    const size = Number(output.subarray(position, start).toString());
    if (start === 0 || !Number.isInteger(size)) {
      throw new FailureError('SourceUnreachable', { message: `The fetched copy of the repository lacks ${path}.` });
    }
    position = start + size + 1;
    return { path, kind, content: output.subarray(start, start + size) };
  });
}

function fetch(context: GitContext, depth: number, refs: string[], signal: AbortSignal): Promise<Buffer> {
  return git(context, {
    args: ['fetch', '--quiet', `--depth=${depth}`, '--no-tags', '--', context.url, ...refs],
    signal,
  });
}

async function declaredSubmodules(context: GitContext, blob: string): Promise<Record<string, string>[]> {
  const listing = (
    await git(context, { args: ['config', '--no-includes', '--blob', blob, '--list', '-z'] })
  ).toString();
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
function resolveUrl(url: string, parent: string): string {
  const steps = /^(\.\.?\/)*/.exec(url)?.[0] ?? '';
  if (steps === '') return url;
  const parts = parent.split(/(?<=[/:])/);
  if (!parent.endsWith('/')) parts.push(`${parts.pop() ?? ''}/`);
  const climbs = steps.split('/').filter((step) => step === '..').length;
  return parts.slice(0, Math.max(0, parts.length - climbs)).join('') + url.slice(steps.length);
}
