import { posix } from 'node:path';
import {
  ancestorsAndSelf,
  filesIn,
  isModuleFile,
  isUnitFile,
  REFERENCE_KINDS,
  type Inputs,
  type ReferenceQuery,
  type SourceVersion,
} from '@terrapulse/inputs';
import { withBreaks } from '../with-breaks';

/** What a file, or the files of one folder, say about other paths. Nothing here has been evaluated. */
export interface References {
  /** The `source` of each `module` block, or of a unit's `terraform` block. */
  sources: string[];
  /** The `config_path` of each `dependency` block. */
  dependencies: string[];
  /** Pieces of text that may be paths. A final `*` stands for a part that is not known. */
  paths: string[];
  /** True if a file could not be parsed or has too many references, so that the lists are incomplete. */
  isPartial: boolean;
}

/** The folders of one version of a source, and what their code refers to. */
export interface Layout {
  version: SourceVersion;
  /** The folders that have `.tf` files. */
  modules: Map<string, References>;
  /** The folders that have a `terragrunt.hcl`. */
  units: Set<string>;
  /** The folders that have a `terragrunt.stack.hcl`. */
  terragruntStacks: Set<string>;
  /** Every `.hcl` file, if the source has units. */
  hclFiles: Map<string, References>;
  /** The text of each file that could not be parsed. */
  unparsed: Map<string, string>;
  /** The files directly in each folder. Every folder is a key. */
  filesIn: Map<string, string[]>;
  files: Set<string>;
}

const GENERATED_FOLDER = /(^|\/)\.(terraform|terragrunt-cache)\//;

const folderOf = (file: string): string => posix.dirname(file);

const layouts = new WeakMap<SourceVersion, Layout>();

/** Reads a source's layout. The files are parsed on the parser's thread, and none of their code is run. */
export async function layoutOf(version: SourceVersion, inputs: Pick<Inputs, 'referencesIn'>): Promise<Layout> {
  const known = layouts.get(version);
  if (known) return known;
  const paths = version.entries.map(({ path }) => path).filter((path) => !GENERATED_FOLDER.test(path));
  const units = new Set(paths.filter(isUnitFile).map(folderOf));
  const isHcl = (path: string): boolean => units.size > 0 && /(?<!\.terraform\.lock)\.hcl(\.json)?$/.test(path);
  const broken = new Set<string>();
  const read = async (
    query: ReferenceQuery,
    files: string[],
    keyOf: (file: string) => string,
  ): Promise<Map<string, References>> => {
    const byKey = new Map<string, References>();
    const parsed = await inputs.referencesIn(version, query, files);
    for await (const [index, file] of withBreaks(files.entries())) {
      const references = byKey.get(keyOf(file)) ?? { sources: [], dependencies: [], paths: [], isPartial: false };
      byKey.set(keyOf(file), references);
      const result = parsed[index];
      const found = result && 'found' in result ? result.found : undefined;
      if (!found) broken.add(file);
      references.isPartial ||= found?.includes(REFERENCE_KINDS.more) ?? true;
      references.sources.push(...withPrefix(REFERENCE_KINDS.source, found ?? []));
      references.dependencies.push(...withPrefix(REFERENCE_KINDS.dependency, found ?? []));
      references.paths.push(...withPrefix(REFERENCE_KINDS.path, found ?? []));
    }
    return byKey;
  };
  const modules = await read('module_references', paths.filter(isModuleFile), folderOf);
  const moduleOf = (file: string): string => ancestorsAndSelf(file).findLast((folder) => modules.has(folder)) ?? '';
  // A variables file can give `file()` its path. One that cannot be parsed hides no module, so it is simply left out.
  const varFiles = paths.filter((path) => /\.tfvars(\.json)?$/.test(path));
  for (const [folder, { paths: named }] of await read('module_references', varFiles, moduleOf))
    for (const path of named) modules.get(folder)?.paths.push(path);
  for (const file of varFiles) broken.delete(file);
  const hclFiles = await read('unit_references', paths.filter(isHcl), (file) => file);
  const layout = {
    version,
    modules,
    units,
    terragruntStacks: new Set(paths.filter((path) => posix.basename(path) === 'terragrunt.stack.hcl').map(folderOf)),
    hclFiles,
    unparsed: await textsOf(version, broken),
    filesIn: await byFolder(paths),
    files: new Set(paths),
  };
  layouts.set(version, layout);
  return layout;
}

function withPrefix(prefix: string, found: string[]): string[] {
  return found.filter((text) => text.startsWith(prefix)).map((text) => text.slice(prefix.length));
}

async function textsOf(version: SourceVersion, paths: Set<string>): Promise<Map<string, string>> {
  const texts = new Map<string, string>();
  if (paths.size === 0) return texts;
  for await (const { path, content } of filesIn(version.read(version.entries.filter((entry) => paths.has(entry.path)))))
    texts.set(path, content.toString());
  return texts;
}

async function byFolder(paths: string[]): Promise<Map<string, string[]>> {
  const folders = new Map<string, string[]>();
  for await (const path of withBreaks(paths)) {
    const folder = posix.dirname(path);
    if (!folders.has(folder)) for (const each of ancestorsAndSelf(folder)) folders.set(each, folders.get(each) ?? []);
    folders.get(folder)?.push(path);
  }
  return folders;
}
