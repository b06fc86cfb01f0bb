import { posix } from 'node:path';
import { API_VERSION, FailureError, sha256 } from '@terrapulse/api';
import { formatBytes, type Limits } from '@terrapulse/platform';

export interface SourceFile {
  /** Relative to the source's root, with forward slashes. */
  path: string;
  kind: 'file' | 'executable' | 'symlink';
  /** For a symlink, its target. */
  content: Buffer;
}

export interface SourceEntry extends Omit<SourceFile, 'content'> {
  /** Any hash of its content. */
  id: string;
}

type ManifestKind = 'Stack' | 'Terraform';

/** A source at one moment. */
export interface SourceVersion {
  /** For people: `main@sha1:…` or `sha256:…`. */
  revision: string;
  /** Changes exactly when the content does. */
  digest: string;
  entries: SourceEntry[];
  /** Where each symlink leads, from the source's root. */
  links: Map<string, string>;
  /** The YAML files that hold a Stack, or else a `Terraform` object of tofu-controller's. */
  manifests: Map<string, ManifestKind>;
  read(entries: SourceEntry[]): Promise<SourceFile[]>;
}

export interface Fetcher {
  /** Throws a FailureError. `previous` saves work when nothing has changed. */
  fetch(previous: SourceVersion | undefined, signal: AbortSignal): Promise<SourceVersion>;
}

export interface Listing extends Pick<SourceVersion, 'entries' | 'read'> {
  /** For messages. */
  what: string;
  /** Default: from the content. */
  revision?: string;
}

const YAML_FILE = /\.ya?ml$/i;

export async function versionOf(listing: Listing): Promise<SourceVersion> {
  const { what, entries } = listing;
  const links = new Map<string, string>();
  const manifests = new Map<string, ManifestKind>();
  const ofNote = entries.filter(({ path, kind }) => kind === 'symlink' || YAML_FILE.test(path));
  for (const { path, kind, content } of await listing.read(ofNote)) {
    if (kind === 'symlink') links.set(path, followLink(what, path, content.toString()));
    else if (holds(content, API_VERSION, 'Stack')) manifests.set(path, 'Stack');
    else if (holds(content, 'infra.contrib.fluxcd.io/', 'Terraform')) manifests.set(path, 'Terraform');
  }
  const digest = digestOf(entries);
  const revision = listing.revision ?? `sha256:${digest.slice(0, 12)}`;
  return { revision, digest, entries, links, manifests, read: (wanted) => listing.read(wanted) };
}

function holds(yaml: Buffer, apiVersion: string, kind: ManifestKind): boolean {
  return yaml.includes(apiVersion) && new RegExp(`\\bkind["']?:\\s*["']?${kind}\\b`).test(yaml.toString());
}

/** For a source that is held in memory. */
export function versionOfFiles(what: string, files: SourceFile[], revision?: string): Promise<SourceVersion> {
  const byPath = new Map(files.map((file) => [file.path, file]));
  const read: Listing['read'] = (wanted) => Promise.resolve(wanted.flatMap(({ path }) => byPath.get(path) ?? []));
  return versionOf({ what, revision, entries: files.map(entryOf), read });
}

export function entryOf({ path, kind, content }: SourceFile): SourceEntry {
  return { path, kind, id: sha256(content) };
}

export function digestOf(entries: SourceEntry[]): string {
  const lines = entries.map(({ path, kind, id }) => JSON.stringify([path, kind, id]));
  return sha256(lines.sort().join('\n'));
}

/** As entries have it. The root is ".". */
export function normalPath(path: string): string {
  return posix.normalize(path).replace(/\/$/, '');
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

export function isOutside(path: string): boolean {
  return posix.isAbsolute(path) || path === '..' || path.startsWith('../');
}

/** One that leads outside is refused. Leaving it out could hide a .tf file, and so plan to destroy what that declares. */
function followLink(what: string, path: string, target: string): string {
  const resolved = normalPath(posix.join(posix.dirname(path), target));
  if (!posix.isAbsolute(target) && !isOutside(resolved)) return resolved;
  throw new FailureError('InvalidSpec', {
    stage: 'source',
    message: `In ${what}, the symlink ${path} points to ${target}, which is outside the source.`,
    hint: 'Replace the link with the file, or use a source that holds both and set spec.path.',
  });
}
