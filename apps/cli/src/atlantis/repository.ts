import { execFile } from 'node:child_process';
import { dirname, posix, resolve } from 'node:path';
import { promisify } from 'node:util';
import { codeOf, MODULE_FILE } from '@terrapulse/text';

export interface RepositoryFlags {
  repository?: string;
  branch?: string;
}

/** The repository that an atlantis.yaml belongs to. The file itself does not name it. */
export interface Repository {
  url: string;
  /** Unset means the repository's default branch. */
  branch: string | undefined;
  /** Unset if the file is in no clone. */
  clone: Clone | undefined;
  notes: string[];
}

export interface Clone {
  /** The branch that is checked out, by its name on the remote. */
  branch: string | undefined;
  /** Paths from the repository's root. */
  files: Set<string>;
  /** The folders that have a module's files or a terragrunt.hcl. */
  folders: Set<string>;
  /** Returns those of `folders` that match a glob. */
  foldersMatching: (glob: string) => Promise<string[]>;
}

const MAX_GIT_OUTPUT_BYTES = 256 * 2 ** 20;

/** Reads the clone that holds `file`, without contacting its remote. Throws if the URL or the branch is unknown. */
export async function findRepository(file: string, flags: RepositoryFlags): Promise<Repository> {
  const root = file === '-' ? undefined : await git(dirname(file), 'rev-parse', '--show-toplevel');
  if (root === undefined) {
    if (flags.repository === undefined)
      throw new Error('git finds no clone that holds this file; give the URL of its repository with --repository');
    return { url: withoutLogin(flags.repository), branch: flags.branch, clone: undefined, notes: [] };
  }
  const local = await git(root, 'branch', '--show-current');
  const setting = async (name: string): Promise<string | undefined> =>
    local && (await git(root, 'config', `branch.${local}.${name}`));
  const remotes = (await git(root, 'remote'))?.split('\n') ?? [];
  const remote = [await setting('remote'), 'origin', ...(remotes.length === 1 ? remotes : [])].find(
    (name) => name !== undefined && remotes.includes(name),
  );
  const remoteUrl = remote && (await git(root, 'remote', 'get-url', '--', remote));
  // Git reads a relative path from the clone's root, which is not where the control plane runs.
  const url = flags.repository ?? (remoteUrl && !remoteUrl.includes(':') ? resolve(root, remoteUrl) : remoteUrl);
  if (url === undefined)
    throw new Error(`the clone at ${root} has no remote named origin; give the repository's URL with --repository`);
  const checkedOut = (await setting('merge'))?.replace(/^refs\/heads\//, '') ?? local;
  const branch = flags.branch ?? checkedOut;
  if (branch === undefined) throw new Error(`the clone at ${root} is on no branch; name one with --branch`);

  const head = remote && (await git(root, 'symbolic-ref', '--short', `refs/remotes/${remote}/HEAD`));
  const isUnusual = flags.branch === undefined && head !== undefined && head !== `${remote}/${branch}`;
  const notes = isUnusual
    ? [`The clone is on the branch ${branch}, and not on ${head}. If Stacks should follow another one, use --branch`]
    : [];
  return { url: withoutLogin(url), branch, clone: { branch: checkedOut, ...(await filesIn(root)) }, notes };
}

async function filesIn(root: string): Promise<Omit<Clone, 'branch'>> {
  const list = async (...pathspecs: string[]): Promise<string[]> => {
    const listed = await git(root, 'ls-files', '-z', '--cached', '--others', '--exclude-standard', '--', ...pathspecs);
    return (listed?.split('\0') ?? []).filter((file) => !/(^|\/)\.(terraform|terragrunt-cache)\//.test(file));
  };
  const files = await list();
  return {
    files: new Set(files),
    folders: new Set(moduleFoldersOf(files)),
    foldersMatching: async (glob) =>
      moduleFoldersOf(await list(...withoutBraces(glob).map((one) => `:(glob)${one}/*`))),
  };
}

function moduleFoldersOf(files: string[]): string[] {
  const modules = files.filter((file) => MODULE_FILE.test(file) || posix.basename(file) === 'terragrunt.hcl');
  return [...new Set(modules.map((file) => posix.dirname(file)))].sort();
}

/** Expands `{a,b}`, which Atlantis's globs have and neither git's nor a StackSet's do. */
export function withoutBraces(glob: string): string[] {
  const [, before, choices, after] = /^(.*)\{([^{}]*)\}(.*)$/s.exec(glob) ?? [];
  return choices?.split(',').flatMap((choice) => withoutBraces(`${before}${choice}${after}`)) ?? [glob];
}

/** A token can be the password or the user of an http URL, or be in its query. An ssh URL needs its user. */
function withoutLogin(url: string): string {
  return /^https?:\/\//i.test(url)
    ? url.replace(/(?<=^\w+:\/\/)[^/]*@/, '').replace(/\?.*/, '')
    : url.replace(/(?<=^[\w+]+:\/\/[^/:]*):[^/]*(?=@)/, '');
}

/** Returns git's output, or undefined if git has no answer or is not installed. */
async function git(folder: string, ...args: string[]): Promise<string | undefined> {
  try {
    const { stdout } = await promisify(execFile)('git', ['-C', folder, ...args], { maxBuffer: MAX_GIT_OUTPUT_BYTES });
    return stdout.trimEnd() || undefined;
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || typeof (error as { code?: unknown }).code === 'number') return undefined;
    throw error;
  }
}
