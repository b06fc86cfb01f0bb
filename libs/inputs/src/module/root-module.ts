import { posix } from 'node:path';
import { conventionsOf, suggest, type StackSpec } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { nameSome } from '@terrapulse/text';
import { filesDirectlyIn } from '../source/entry-index';
import { normalPath } from '../source/paths';
import { digestOf, type SourceVersion } from '../source/version';
import { isModuleFile, realPathOf } from './files';
import { versionFilePaths } from './version-files';
import { ancestorsAndSelf, entriesAt } from './watch-paths';

/** A Stack's root module within one version of its source. */
export interface RootModule {
  /**
   * The hash of the watched files. A change to this hash starts a Run. By default, the whole source is watched. If
   * `spec.watchPaths` is set, the watched files are the module's own files and those that `spec.watchPaths` selects.
   */
  digest: string;
  /** The module's folder: `spec.path` with symlinks resolved. */
  folder: string;
  /** The sorted paths of the files directly in `folder`. */
  files: string[];
  warnings: string[];
}

export const isUnitFile = (path: string): boolean => /(^|\/)terragrunt\.hcl(\.json)?$/.test(path);

/**
 * Caches the root modules found in each version of a source. Without this cache, every reconcile of a Stack would
 * search and hash the source's file list again, and a source may have 100,000 files.
 */
const rootModulesByVersion = new WeakMap<SourceVersion, Map<string, RootModule>>();

/**
 * Locates the root module at `spec.path`. Throws `PathNotFound` if there is none, because a plan of an empty folder
 * would propose to destroy everything.
 */
export function findRootModule(version: SourceVersion, spec: StackSpec): RootModule {
  const path = normalPath(spec.path ?? '.');
  const isUnit = spec.engine?.terragrunt !== undefined;
  const listsUnits = spec.engine?.terragrunt?.listUnits !== undefined;
  const named = [...(spec.varsFrom ?? []).flatMap(({ file }) => file ?? []), ...(spec.backend.configFiles ?? [])];
  const { refusedTemplate, manifestKinds } = conventionsOf(spec);
  const key = JSON.stringify([path, isUnit, listsUnits, spec.watchPaths, named, refusedTemplate, manifestKinds]);
  const cached = rootModulesByVersion.get(version)?.get(key);
  if (cached) return cached;

  const { entries, manifests } = version;
  const folder = realPathOf(version, path) ?? path;
  const files = filesDirectlyIn(version, folder);
  if (refusedTemplate !== undefined) refuseTemplate(version, folder, refusedTemplate);
  if (!listsUnits && !files.some(isUnit ? isUnitFile : isModuleFile)) throw pathNotFound(version, path, isUnit);
  const patterns = (spec.watchPaths ?? []).map(normalPath);
  const included = isUnit ? entries.filter((entry) => isIncludable(entry.path, path)).map((entry) => entry.path) : [];
  const own = listsUnits ? [] : [path, ...named.map(normalPath), ...included, ...versionFilePaths(path)];
  const watched = spec.watchPaths ? entriesAt(version, patterns, own) : entries;
  const ownKinds: unknown[] = manifestKinds;
  const rootModule = {
    // Leave Stack manifests out of the digest. A user can approve a plan by writing the plan's id into the Stack's
    // manifest and committing it. If that commit changed the digest, a new plan would replace the approved plan.
    digest: digestOf(watched.filter((entry) => !ownKinds.includes(manifests.get(entry.path)))),
    folder,
    files: files.sort(),
    warnings: patterns
      .filter((pattern) => !listsUnits && entriesAt(version, [pattern], []).length === 0)
      .map((pattern) => `Nothing in the source matches "${pattern}" in spec.watchPaths.`)
      .concat(version.warnings),
  };
  rootModulesByVersion.set(
    version,
    (rootModulesByVersion.get(version) ?? new Map<string, RootModule>()).set(key, rootModule),
  );
  return rootModule;
}

/**
 * Throws if the module's folder contains the template file `name`, such as tofu-controller's `main.tf.tpl`. Terrapulse
 * does not render templates into Terraform code, so a plan would destroy every resource that the template declares.
 */
function refuseTemplate({ entries, revision }: SourceVersion, folder: string, name: string): void {
  const file = posix.join(folder, name);
  if (!entries.some((entry) => entry.path === file)) return;
  throw new FailureError('InvalidSpec', {
    stage: 'source',
    message: `The source at ${revision} has ${file}, and Terrapulse does not render ${name}.`,
    hint: `Commit the ${posix.parse(name).name} that it renders to in its place.`,
  });
}

/**
 * Whether the Terragrunt unit in the folder `unit` can include the file. A unit can include the `.hcl` files in its own
 * folder and in any parent folder.
 */
function isIncludable(file: string, unit: string): boolean {
  return file.endsWith('.hcl') && ancestorsAndSelf(unit).includes(posix.dirname(file));
}

function pathNotFound({ revision, entries }: SourceVersion, path: string, isUnit: boolean): FailureError {
  const foldersWith = (isWanted: (file: string) => boolean): string[] =>
    [...new Set(entries.filter((entry) => isWanted(entry.path)).map((entry) => posix.dirname(entry.path)))].sort();
  const [files, folders] = isUnit
    ? ['terragrunt.hcl', foldersWith(isUnitFile)]
    : ['.tf files', foldersWith(isModuleFile)];
  const meant = folders.length === 1 ? folders[0] : suggest(path, folders);
  const guess = meant === undefined ? undefined : `Did you mean \`path: ${meant}\`?`;
  return new FailureError('PathNotFound', {
    message: `The source at ${revision} has no ${files} in ${path === '.' ? 'its root' : `"${path}"`}.`,
    hint: foldersWith(isUnitFile).includes(path) ? 'It is a Terragrunt unit. Set `engine: {terragrunt: {}}`.' : guess,
    evidence: [folders.length > 0 ? `Folders with ${files}: ${nameSome(folders)}` : `No folder has ${files}.`],
  });
}

/**
 * Whether going from one version of the source to another would start a Run of a Stack with this spec. A module that
 * appears or disappears counts as changed.
 */
export function affects(spec: StackSpec, before: SourceVersion, after: SourceVersion): boolean {
  const digestIn = (version: SourceVersion): string => {
    try {
      return findRootModule(version, spec).digest;
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      return error.failure.reason;
    }
  };
  return digestIn(before) !== digestIn(after);
}
