import { posix } from 'node:path';
import { FailureError, sha256 } from '@terrapulse/api';
import { formatBytes, type Limits } from '@terrapulse/platform';

export interface SourceEntry {
  /** Relative to the source's root, with forward slashes. */
  path: string;
  kind: 'file' | 'executable' | 'symlink';
}

export interface SourceFile extends SourceEntry {
  /** For a symlink, its target. */
  content: Buffer;
}

/** A source at one moment. */
export interface SourceVersion {
  /** For people: `main@sha1:…` or `sha256:…`. */
  revision: string;
  /** Changes exactly when the content does. */
  digest: string;
  /** The folders that hold a module. The root is ".". */
  modules: string[];
  files(): Promise<SourceFile[]>;
}

export interface Fetcher {
  /** Throws a FailureError. `previous` saves work when nothing has changed. */
  fetch(previous: SourceVersion | undefined, signal: AbortSignal): Promise<SourceVersion>;
  intervalMs: number;
}

const MODULE_FILE = /\.(tf|tofu)(\.json)?$/;

/** `id` is any hash of the entry's content. */
export function summarise(entries: (SourceEntry & { id: string })[]): Pick<SourceVersion, 'digest' | 'modules'> {
  const lines = entries.map(({ path, kind, id }) => JSON.stringify([path, kind, id])).sort();
  const modules = new Set(entries.filter(({ path }) => MODULE_FILE.test(path)).map(({ path }) => posix.dirname(path)));
  return { digest: sha256(lines.join('\n')), modules: [...modules].sort() };
}

export function versionOf(files: SourceFile[]): SourceVersion {
  const summary = summarise(files.map((file) => ({ ...file, id: sha256(file.content) })));
  return { ...summary, revision: `sha256:${summary.digest.slice(0, 12)}`, files: () => Promise.resolve(files) };
}

/** Adds up a source as it is listed, so that one that is too large is refused before any of it is read. */
export function sizeCheck(what: string, limits: Limits): (bytes: number) => void {
  let count = 0;
  let total = 0;
  return (bytes) => {
    total += bytes;
    if (++count <= limits.sourceFiles && total <= limits.sourceBytes) return;
    const limit = count > limits.sourceFiles ? `${limits.sourceFiles} files` : formatBytes(limits.sourceBytes);
    throw new FailureError('LimitExceeded', { stage: 'source', message: `${what} holds more than ${limit}.` });
  };
}

/** Leaving such a link out instead could hide a .tf file, and so plan to destroy what it declares. */
export function refuseEscapingLink(what: string, path: string, target: string): void {
  const resolved = posix.join(posix.dirname(path), target);
  if (!posix.isAbsolute(target) && resolved !== '..' && !resolved.startsWith('../')) return;
  throw new FailureError('InvalidSpec', {
    stage: 'source',
    message: `In ${what}, the symlink ${path} points to ${target}, which is outside the source.`,
    hint: 'Replace the link with the file, or use a source that holds both and set spec.path.',
  });
}
