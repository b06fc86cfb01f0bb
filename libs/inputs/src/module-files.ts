import { posix } from 'node:path';
import type { StackSpec } from '@terrapulse/api';
import type { JobInputs } from '@terrapulse/platform';
import type { Referrer } from './reader';
import { filesIn, type SourceEntry, type SourceVersion } from './source';
import { normalPath } from './source-layout';

/** The names that a file declares or assigns, or why they cannot be told. */
export type Names = { names: string[] } | { problem: string };

/** `module` files declare variables, and `values` files assign them. */
export type FileRole = 'module' | 'values';

export type ReadNames = (role: FileRole, path: string, content: Buffer) => Promise<Names>;

/** Linux follows no more in one path. */
const MAX_LINKS_FOLLOWED = 40;

/** A Stack is resolved at every pass, and reading a git source starts a process. */
const known = new WeakMap<SourceVersion, Map<string, Names>>();

/** Where `path` leads once every symlink on the way is followed. Undefined for a loop. */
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

/** The files that the engine will find: the source's, with `spec.files` written over them. */
export class ModuleFiles {
  private readonly version: SourceVersion | undefined;
  private readonly readNames: ReadNames;
  private readonly written = new Map<string, string>();
  private readonly referrers = new Map<string, Referrer>();

  /** `version` is unset if only the runner will have the source. */
  constructor(version: SourceVersion | undefined, spec: StackSpec, files: JobInputs['files'], readNames: ReadNames) {
    this.version = version;
    this.readNames = readNames;
    for (const { path, inHome, base64 } of files) if (!inHome) this.written.set(this.placeOf(path), base64);
    for (const file of spec.files ?? [])
      if (file.location !== 'Home') this.referrers.set(this.placeOf(normalPath(file.path)), file);
  }

  /** The paths that `spec.files` names in a folder, with optional ones that are missing. */
  namedIn(folder: string): string[] {
    const real = this.realPath(folder);
    return [...this.referrers.keys()].filter((path) => posix.dirname(path) === real);
  }

  isWritten(path: string): boolean {
    return this.written.has(this.placeOf(path));
  }

  /** The entry of `spec.files` that a path leads to. */
  referrerOf(path: string): Referrer | undefined {
    return this.referrers.get(this.placeOf(path)) ?? this.referrers.get(this.realPath(path));
  }

  /** One answer for each path, in order. */
  async namesIn(role: FileRole, paths: string[]): Promise<Names[]> {
    const inSource = paths.filter((path) => this.writtenAt(path) === undefined);
    const found = await this.namesInSource(role, inSource);
    return Promise.all(
      paths.map(async (path) => {
        const base64 = this.writtenAt(path);
        if (base64 !== undefined) return this.readNames(role, path, Buffer.from(base64, 'base64'));
        return found.get(`${role} ${path}`) ?? { problem: 'it is not a file of the source' };
      }),
    );
  }

  private async namesInSource(role: FileRole, paths: string[]): Promise<Map<string, Names>> {
    const { version } = this;
    if (!version) return new Map();
    const found = known.get(version) ?? new Map<string, Names>();
    known.set(version, found);
    const unread = paths.filter((path) => !found.has(`${role} ${path}`));
    if (unread.length === 0) return found;
    // The name that leads to a file decides its syntax, and not the name that it has itself.
    const leadingTo = new Map<string, string[]>();
    for (const path of unread)
      leadingTo.set(this.realPath(path), [...(leadingTo.get(this.realPath(path)) ?? []), path]);
    const entries = version.entries.filter(({ path, kind }: SourceEntry) => leadingTo.has(path) && kind !== 'symlink');
    for await (const { path: real, content } of filesIn(version.read(entries))) {
      for (const path of leadingTo.get(real) ?? [])
        found.set(`${role} ${path}`, await this.readNames(role, path, content));
    }
    for (const path of unread)
      if (!found.has(`${role} ${path}`)) found.set(`${role} ${path}`, { problem: 'it is not a file of the source' });
    return found;
  }

  private writtenAt(path: string): string | undefined {
    return this.written.get(this.placeOf(path)) ?? this.written.get(this.realPath(path));
  }

  /** A file of `spec.files` replaces a symlink of its name, but follows those to its folder. */
  private placeOf(path: string): string {
    return posix.join(this.realPath(posix.dirname(path)), posix.basename(path));
  }

  private realPath(path: string): string {
    return (this.version && realPathOf(this.version, path)) ?? path;
  }
}
