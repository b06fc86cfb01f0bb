import { FailureError } from '@terrapulse/failures';
import { withoutCredentials } from '@terrapulse/text';
import type { SourceEntry } from '../source/version';
import { applyAttributes } from './attributes';
import type { Checkout, CheckoutOptions, TreeFile } from './checkout';
import { gitOutput, mayNameFiles, settingsIn, type GitContext } from './command';
import { recordsIn, treeEntryOf } from './output';
import { fetchCommit } from './remote';

export interface TreeOptions extends CheckoutOptions {
  submodules: boolean;
  /** Returns the context with which to fetch a submodule, given the context that a clone would use. */
  forSubmodule?: (context: GitContext) => GitContext;
}

export interface Tree {
  entries: SourceEntry[];
  /** The folders of the submodules that were not fetched. */
  emptyFolders: string[];
  submodules: Checkout[];
}

const KINDS: Record<string, SourceEntry['kind']> = { '100755': 'executable', '120000': 'symlink' };
const MAX_SUBMODULE_DEPTH = 8;

/**
 * Lists every file of a commit as a clone would have it. Submodules are fetched into the same bare repository, and
 * their files are listed under their paths. When this function recurses into a submodule, `above` lists the submodule
 * paths that lead to it from the top-level repository.
 */
export async function listTree(
  context: GitContext,
  commit: string,
  options: TreeOptions,
  above: string[] = [],
): Promise<Tree> {
  const fromRoot = (path: string): string => [...above, path].join('/');
  const files: TreeFile[] = [];
  const pinned = new Map<string, string>();
  // The flag -t lists folders too, so that they count against the limits on a source's size. Otherwise a huge tree of
  // empty folders would keep git busy without ever reaching a limit.
  const listing = gitOutput(context, { args: ['ls-tree', '-r', '-t', '-l', '-z', commit], signal: options.signal });
  for await (const record of recordsIn(listing)) {
    const { mode, type, id, size, path } = treeEntryOf(record);
    const kind = KINDS[mode] ?? 'file';
    if (/(^|\/)\.git(\/|$)/i.test(path)) throw gitFolderError(context, path);
    if (type === 'tree') options.size.addName(fromRoot(path).length);
    else options.size.addFile(fromRoot(path), size);
    if (kind === 'symlink') options.size.addName(size);
    if (type === 'commit') pinned.set(path, id);
    else if (type !== 'tree') files.push({ path, id, kind, size });
  }
  const declaration = files.find(({ path }) => path === '.gitmodules');
  const declared =
    options.submodules && pinned.size > 0 && declaration ? await declaredSubmodules(context, declaration.id) : [];
  const checkedOut = await applyAttributes(context, commit, files, options);
  const nested: Tree[] = [];
  for (const { path = '', url = '', update } of declared) {
    const id = pinned.get(path);
    if (id === undefined || update === 'none' || !pinned.delete(path)) continue;
    const place = [...above, path];
    const inner = await fetchSubmodule(context, { url, id, place }, options);
    const tree = await listTree(inner, id, options, place);
    nested.push({ ...tree, submodules: [{ path: fromRoot(path), context: inner, commit: id }, ...tree.submodules] });
  }
  const own = checkedOut.map(({ path, id, kind }) => ({ path: fromRoot(path), id, kind }));
  return {
    entries: [...own, ...nested.flatMap(({ entries }) => entries)],
    emptyFolders: [...[...pinned.keys()].map(fromRoot), ...nested.flatMap(({ emptyFolders }) => emptyFolders)],
    submodules: nested.flatMap(({ submodules }) => submodules),
  };
}

function gitFolderError({ url }: GitContext, path: string): FailureError {
  return new FailureError('InvalidSpec', {
    stage: 'source',
    message: `${withoutCredentials(url)} holds ${path}, which git refuses to check out.`,
    hint: 'Commit the source again without it.',
  });
}

async function declaredSubmodules(context: GitContext, blob: string): Promise<Record<string, string>[]> {
  const byName = new Map<string, Record<string, string>>();
  for (const [setting, value] of await settingsIn(context, blob)) {
    const [, name, field = ''] = /^submodule\.(.+)\.(path|url|update)$/.exec(setting) ?? [];
    if (name !== undefined) byName.set(name, { ...byName.get(name), [field]: value });
  }
  return [...byName.values()];
}

async function fetchSubmodule(
  parent: GitContext,
  { url, id, place }: { url: string; id: string; place: string[] },
  { signal, forSubmodule }: TreeOptions,
): Promise<GitContext> {
  const inherited = { ...parent, url: resolveUrl(url, parent.url), mayReadFiles: mayNameFiles(parent) };
  const context = forSubmodule?.(inherited) ?? inherited;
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

/** Resolves a submodule's relative URL as git does: "../x" is a sibling of the parent repository. */
export function resolveUrl(url: string, parent: string): string {
  const steps = /^(\.\.?\/)*/.exec(url)?.[0] ?? '';
  if (steps === '') return url;
  const parts = parent.split(/(?<=[/:])/);
  if (!parent.endsWith('/')) parts.push(`${parts.pop() ?? ''}/`);
  const climbs = steps.split('/').filter((step) => step === '..').length;
  return parts.slice(0, Math.max(0, parts.length - climbs)).join('') + url.slice(steps.length);
}
