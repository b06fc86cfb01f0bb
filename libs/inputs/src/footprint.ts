import { posix } from 'node:path';
import { FailureError, MODULE_FILE, nameSome, suggest, variablesDeclaredIn, type StackSpec } from '@terrapulse/api';
import { digestOf, filesIn, type SourceEntry, type SourceVersion } from './source';
import { normalPath } from './source-layout';
import { entriesAt, lineageOf } from './watch-paths';

/** What one Stack makes of a version of its source. */
export interface Footprint {
  /** Of the files whose change starts a Run. */
  digest: string;
  /** The variables that the root module may declare. Unset if they cannot be told from here. */
  variables?: Set<string>;
  /** The root module's `.auto.tfvars` files, in the order in which an engine reads them. */
  autoFiles: string[];
  warnings: string[];
}

const UNIT_FILE = /(^|\/)terragrunt\.hcl(\.json)?$/;
const AUTO_FILE = /\.auto\.tfvars(\.json)?$/;

/** A Stack is resolved at every pass, and its source may have 100,000 files. */
const known = new WeakMap<SourceVersion, Map<string, Footprint>>();

/** Throws `PathNotFound` if there is no module at `spec.path`: planning an empty folder would offer to destroy everything. */
export async function footprintOf(version: SourceVersion, spec: StackSpec): Promise<Footprint> {
  const path = normalPath(spec.path ?? '.');
  const isUnit = spec.engine?.terragrunt !== undefined;
  const named = [...(spec.varsFrom ?? []).flatMap(({ file }) => file ?? []), ...(spec.backend.configFiles ?? [])];
  const key = JSON.stringify([path, isUnit, spec.watchPaths, named, spec.compatibility]);
  const cached = known.get(version)?.get(key);
  if (cached) return cached;

  const { entries, manifests } = version;
  const inFolder = entries.filter((entry) => posix.dirname(entry.path) === path);
  const module = inFolder.filter((entry) => (isUnit ? UNIT_FILE : MODULE_FILE).test(entry.path));
  if (spec.compatibility) refuseTemplate(version, path);
  if (module.length === 0) throw pathNotFound(version, path, isUnit);
  const patterns = (spec.watchPaths ?? []).map(normalPath);
  const included = isUnit ? entries.filter((entry) => isIncludable(entry.path, path)).map((entry) => entry.path) : [];
  const watched = spec.watchPaths
    ? entriesAt(version, patterns, [path, ...named.map(normalPath), ...included])
    : entries;
  const ownKinds: unknown[] = spec.compatibility ? ['Stack', 'Terraform'] : ['Stack'];
  const footprint = {
    // Or the commit that approves a plan would replace it.
    digest: digestOf(watched.filter((entry) => !ownKinds.includes(manifests.get(entry.path)))),
    variables: isUnit ? undefined : await variablesOf(version, module),
    autoFiles: inFolder
      .map((entry) => entry.path)
      .filter((file) => AUTO_FILE.test(file))
      .sort(),
    warnings: patterns
      .filter((pattern) => entriesAt(version, [pattern], []).length === 0)
      .map((pattern) => `Nothing in the source matches "${pattern}" in spec.watchPaths.`),
  };
  known.set(version, (known.get(version) ?? new Map<string, Footprint>()).set(key, footprint));
  return footprint;
}

/** tofu-controller renders it over main.tf. A plan without that would destroy all that it declares. */
function refuseTemplate({ entries, revision }: SourceVersion, path: string): void {
  const file = posix.join(path, 'main.tf.tpl');
  if (!entries.some((entry) => entry.path === file)) return;
  throw new FailureError('InvalidSpec', {
    stage: 'source',
    message: `The source at ${revision} has ${file}, and Terrapulse does not render main.tf.tpl.`,
    hint: 'Commit the main.tf that it renders to in its place.',
  });
}

/** A unit finds what it includes in the folders above it. */
function isIncludable(file: string, unit: string): boolean {
  return file.endsWith('.hcl') && lineageOf(unit).includes(posix.dirname(file));
}

async function variablesOf(version: SourceVersion, module: SourceEntry[]): Promise<Set<string> | undefined> {
  const paths = new Set(module.map(({ path }) => version.links.get(path) ?? path));
  const files = version.entries.filter(({ path, kind }) => paths.has(path) && kind !== 'symlink');
  if (files.length < paths.size) return undefined;
  const names = new Set<string>();
  for await (const { path, content } of filesIn(version.read(files)))
    for (const name of variablesDeclaredIn(path, content.toString())) names.add(name);
  return names;
}

function pathNotFound({ revision, entries }: SourceVersion, path: string, isUnit: boolean): FailureError {
  const foldersWith = (file: RegExp): string[] =>
    [...new Set(entries.filter((entry) => file.test(entry.path)).map((entry) => posix.dirname(entry.path)))].sort();
  const [files, folders] = isUnit
    ? ['terragrunt.hcl', foldersWith(UNIT_FILE)]
    : ['.tf files', foldersWith(MODULE_FILE)];
  const meant = folders.length === 1 ? folders[0] : suggest(path, folders);
  const guess = meant === undefined ? undefined : `Did you mean \`path: ${meant}\`?`;
  return new FailureError('PathNotFound', {
    message: `The source at ${revision} has no ${files} in ${path === '.' ? 'its root' : `"${path}"`}.`,
    hint: foldersWith(UNIT_FILE).includes(path) ? 'It is a Terragrunt unit. Set `engine: {terragrunt: {}}`.' : guess,
    evidence: [folders.length > 0 ? `Folders with ${files}: ${nameSome(folders)}` : `No folder has ${files}.`],
  });
}
