import { posix } from 'node:path';
import type { StackSpec } from '@terrapulse/api';
import type { JobInputs } from '@terrapulse/storage';
import { MODULE_FILE } from '@terrapulse/text';
import type { HclParser, Parsed, Query } from '../hcl/parser';
import type { ObjectReference } from '../references/reader';
import { MAX_LINKS_FOLLOWED, normalPath } from '../source/paths';
import { filesIn } from '../source/pieces';
import type { SourceVersion } from '../source/version';

const NO_FILE: Parsed = { problem: 'it is not a file of the source' };

/**
 * Caches the parse results for each version of a source. Without this cache, every reconcile of a Stack would read the
 * files again, and each read from a git source starts a git process.
 */
const parsedByVersion = new WeakMap<SourceVersion, Map<string, Parsed>>();

/**
 * Whether the engines (Terraform and OpenTofu) load a file as module code. They skip hidden files, such as `._main.tf`
 * and `.#main.tf`.
 */
export function isModuleFile(path: string): boolean {
  return MODULE_FILE.test(path) && !posix.basename(path).startsWith('.');
}

/** Resolves every symlink in `path`. Returns undefined if the symlinks form a loop. */
export function realPathOf({ links }: Pick<SourceVersion, 'links'>, path: string): string | undefined {
  let [at, ahead] = ['.', path.split('/')];
  for (let followed = 0; followed <= MAX_LINKS_FOLLOWED;) {
    const [name, ...rest] = ahead;
    if (name === undefined) return at;
    const next = posix.join(at, name);
    const target = links.get(next);
    [at, ahead] = target === undefined ? [next, rest] : ['.', [...target.split('/'), ...rest]];
    if (target !== undefined) followed++;
  }
  return undefined;
}

/** The files that the engine will see: those of the source, overlaid with those of `spec.files`. */
export class ModuleFiles {
  private readonly version: SourceVersion | undefined;
  private readonly hcl: HclParser;
  private readonly written = new Map<string, string>();
  private readonly references = new Map<string, ObjectReference>();

  /** Pass undefined as `version` if only the runner downloads the source, so that its files are not available here. */
  constructor(
    version: SourceVersion | undefined,
    spec: Pick<StackSpec, 'files'>,
    files: JobInputs['files'],
    hcl: HclParser,
  ) {
    this.version = version;
    this.hcl = hcl;
    for (const { path, inHome, base64 } of files) if (!inHome) this.written.set(this.writePathOf(path), base64);
    for (const file of spec.files ?? [])
      if (file.location !== 'Home') this.references.set(this.writePathOf(normalPath(file.path)), file);
  }

  /** Returns the paths that `spec.files` names in a folder, including optional files that are missing. */
  namedIn(folder: string): string[] {
    const real = this.realPath(folder);
    return [...this.references.keys()].filter((path) => posix.dirname(path) === real);
  }

  isWritten(path: string): boolean {
    return this.written.has(this.writePathOf(path));
  }

  /** Returns the entry of `spec.files` that provides the file at `path`, if any. */
  referenceOf(path: string): ObjectReference | undefined {
    return this.references.get(this.writePathOf(path)) ?? this.references.get(this.realPath(path));
  }

  /** Returns a file's content, or undefined if there is no such file. */
  async read(path: string): Promise<Buffer | undefined> {
    const base64 = this.writtenAt(path);
    if (base64 !== undefined) return Buffer.from(base64, 'base64');
    const real = this.realPath(path);
    const entry = this.version?.entries.find((each) => each.path === real && each.kind !== 'symlink');
    if (!entry || !this.version) return undefined;
    for await (const { content } of filesIn(this.version.read([entry]))) return content;
    return undefined;
  }

  /** Runs a query on each file, and returns the results in the order of `paths`. */
  async find(query: Query, paths: string[]): Promise<Parsed[]> {
    const inSource = paths.filter((path) => this.writtenAt(path) === undefined);
    const found = await this.findInSource(query, inSource);
    return Promise.all(
      paths.map(async (path) => {
        const base64 = this.writtenAt(path);
        if (base64 !== undefined) return this.hcl.find(query, path, Buffer.from(base64, 'base64'));
        return found.get(`${query} ${path}`) ?? NO_FILE;
      }),
    );
  }

  private async findInSource(query: Query, paths: string[]): Promise<Map<string, Parsed>> {
    const { version } = this;
    if (!version) return new Map();
    const found = parsedByVersion.get(version) ?? new Map<string, Parsed>();
    parsedByVersion.set(version, found);
    const unread = paths.filter((path) => !found.has(`${query} ${path}`));
    if (unread.length === 0) return found;
    // Several symlinks may lead to the same file. Parse the file once for each of those paths, because the extension of
    // the symlink's own name decides whether the file is read as HCL or as JSON.
    const leadingTo = new Map<string, string[]>();
    for (const path of unread)
      leadingTo.set(this.realPath(path), [...(leadingTo.get(this.realPath(path)) ?? []), path]);
    const entries = version.entries.filter(({ path, kind }) => leadingTo.has(path) && kind !== 'symlink');
    for await (const { path: real, content } of filesIn(version.read(entries))) {
      for (const path of leadingTo.get(real) ?? [])
        found.set(`${query} ${path}`, await this.hcl.find(query, path, content));
    }
    for (const path of unread) if (!found.has(`${query} ${path}`)) found.set(`${query} ${path}`, NO_FILE);
    return found;
  }

  private writtenAt(path: string): string | undefined {
    return this.written.get(this.writePathOf(path)) ?? this.written.get(this.realPath(path));
  }

  /**
   * Returns where a file of `spec.files` is written. Symlinks among the parent folders are followed. If the path itself
   * is a symlink, it is not followed, because the file replaces the symlink.
   */
  private writePathOf(path: string): string {
    return posix.join(this.realPath(posix.dirname(path)), posix.basename(path));
  }

  private realPath(path: string): string {
    return (this.version && realPathOf(this.version, path)) ?? path;
  }
}
