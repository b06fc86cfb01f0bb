import { lstat, readdir, readFile, readlink, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, FailureError, messageOf } from '@terrapulse/api';
import type { Limits } from '@terrapulse/platform';
import { versionOfFiles, type Fetcher, type SourceFile } from './source';
import { SourceSize } from './source-size';

export interface DirectoryOptions {
  limits: Limits;
  /** Folders that are no part of any source, such as the data directory. */
  excludedPaths: string[];
}

interface Listed extends Omit<SourceFile, 'content'> {
  /** Changes whenever the file may have. */
  stamp: string;
}

const TOOL_FOLDERS = new Set(['.git', '.terraform', '.terragrunt-cache', '.terrapulse']);
/** What editors keep beside a file that is open. The engines ignore the same names. */
const EDITOR_FILES = /^\.#|^#.*#$|~$|^\..*\.sw[a-p]$/;

/** Follows a folder of this machine. Files are read again only after a listing shows a change. */
export function directoryFetcher(root: string, options: DirectoryOptions): Fetcher {
  let lastListing = '';
  return {
    fetch: async (previous) => {
      try {
        const entries = await list(await realpath(root), options);
        const listing = JSON.stringify(entries);
        if (previous && listing === lastListing) return previous;
        const files: SourceFile[] = [];
        for (const entry of entries) files.push(await read(root, entry));
        const version = await versionOfFiles(root, files);
        lastListing = listing;
        return version;
      } catch (cause) {
        if (cause instanceof FailureError) throw cause;
        const missing = codeOf(cause) === 'ENOENT' || codeOf(cause) === 'ENOTDIR';
        const message = `Could not read the directory ${root}: ${messageOf(cause)}`;
        const hint = missing
          ? 'Check spec.source.directory, which is relative to the manifest.'
          : 'Check its permissions.';
        throw new FailureError(missing ? 'SourceNotFound' : 'SourceUnreachable', { message, hint }, { cause });
      }
    },
  };
}

async function list(root: string, { limits, excludedPaths }: DirectoryOptions): Promise<Listed[]> {
  const excluded = await Promise.all(excludedPaths.map((path) => realpath(path).catch(() => path)));
  const size = new SourceSize(`The directory ${root}`, limits);
  const entries: Listed[] = [];
  const visit = async (folder: string): Promise<void> => {
    for (const name of (await readdir(join(root, folder))).sort()) {
      const path = folder === '' ? name : `${folder}/${name}`;
      if (TOOL_FOLDERS.has(name) || EDITOR_FILES.test(name) || excluded.includes(join(root, path))) continue;
      const stat = await lstat(join(root, path));
      if (stat.isDirectory()) await visit(path);
      if (!stat.isFile() && !stat.isSymbolicLink()) continue;
      size.addFile(path, stat.size);
      const kind = stat.isSymbolicLink() ? 'symlink' : stat.mode & 0o100 ? 'executable' : 'file';
      entries.push({ path, kind, stamp: `${stat.ino} ${stat.size} ${stat.ctimeMs}` });
    }
  };
  await visit('');
  return entries;
}

async function read(root: string, { path, kind }: Listed): Promise<SourceFile> {
  const file = join(root, path);
  return { path, kind, content: await (kind === 'symlink' ? readlink(file, 'buffer') : readFile(file)) };
}
