import { posix } from 'node:path';
import type { StackSetSpec } from '@terrapulse/api';
import { isOutside, matchesGlob, normalPath, type Inputs, type SourceVersion } from '@terrapulse/inputs';
import { covers, namesOf } from '../patterns';
import { withBreaks } from '../with-breaks';
import { layoutOf, type Layout } from './layout';
import { Roots } from './roots';
import type { Unit } from './units';
import { watchedBy } from './watched';

/** One of the Stacks that a folder is. A folder without variants has one, with no name. */
export interface Variant {
  name?: string;
  workspace?: string;
  varFile?: string;
}

export interface Root {
  isUnit: boolean;
  variants: Variant[];
  /** The paths outside the folder to watch. Undefined means the whole source. */
  watchPaths: string[] | undefined;
  /** The folders of the units that this one depends on. */
  dependencies: string[];
  /** Why the folder should get no Stack. A Stack that it already has is kept, because it shows that it is a root. */
  objection?: { type: 'skip' | 'refuse'; message: string };
}

export type Folder =
  | ({ type: 'root' } & Root)
  /** The folder's Stacks are left as they are. Without a `problem`, the scan of the units has not ended yet. */
  | { type: 'unknown'; problem?: string };

/** The folders that a set selects in one version of its source, by path. */
export interface Scan {
  folders: Map<string, Folder>;
  /** Every folder with code, selected or not. */
  withCode: Set<string>;
  /** Whether any of the folders is a Terragrunt unit. */
  hasUnits: boolean;
}

/**
 * What is known of the Terragrunt units. `pending`: a runner has yet to list them. `unlisted`: none will, so each unit
 * is taken to have no dependencies.
 */
export type Units = Map<string, Unit> | 'pending' | 'unlisted';

export async function scanSource(
  spec: StackSetSpec,
  { version, units }: { version: SourceVersion; units: Units },
  inputs: Pick<Inputs, 'referencesIn'>,
): Promise<Scan> {
  const layout = await layoutOf(version, inputs);
  const roots = new Roots(spec, layout);
  const included = new Set(typeof units === 'string' ? [] : [...units.values()].flatMap(({ includes }) => includes));
  const folders = new Map<string, Folder>();
  let hasUnits = false;
  for await (const path of withBreaks(roots.selected())) {
    const isUnit = layout.units.has(path);
    const isParent =
      included.has(posix.join(path, 'terragrunt.hcl')) || (units === 'unlisted' && isUnit && !roots.isLeafUnit(path));
    const whyNot = isParent ? 'Other units include its terragrunt.hcl.' : roots.whyNotRoot(path);
    hasUnits ||= isUnit && whyNot === undefined;
    const unit = typeof units === 'string' ? undefined : units.get(path);
    const unknown = whyNot === undefined ? whatIsUnknown(path, units, layout) : undefined;
    const variants = variantsOf(path, spec, layout);
    folders.set(
      path,
      unknown ?? {
        type: 'root',
        isUnit,
        variants,
        watchPaths:
          isUnit && !unit
            ? undefined
            : watchedBy(
                path,
                (unit?.reading ?? []).filter((file) => !isOutside(file)),
                layout,
              ),
        dependencies: unit?.dependencies ?? [],
        objection: whyNot === undefined ? refusalOf(path, variants, roots) : { type: 'skip', message: whyNot },
      },
    );
  }
  return {
    folders,
    hasUnits,
    withCode: new Set([...layout.modules.keys(), ...layout.units, ...layout.terragruntStacks]),
  };
}

function whatIsUnknown(path: string, units: Units, layout: Layout): Folder | undefined {
  const unknown = (problem?: string): Folder => ({ type: 'unknown', problem });
  if (layout.terragruntStacks.has(path))
    return unknown('A terragrunt.stack.hcl is not supported. Write its units as folders, or put it in spec.exclude.');
  if (!layout.units.has(path) || units === 'unlisted') return undefined;
  if (units === 'pending') return unknown();
  const { problem } = units.get(path) ?? { problem: 'It was not listed.' };
  return problem === undefined ? undefined : unknown(`Terragrunt cannot tell what it depends on. ${problem}`);
}

function refusalOf(path: string, variants: Variant[], roots: Roots): Root['objection'] {
  if (variants.length === 0)
    return { type: 'refuse', message: 'No file matches varFiles in its entry of spec.variants.' };
  const caller = roots.unparsedCallerOf(path);
  if (caller === undefined) return undefined;
  return { type: 'refuse', message: `It may be a module of ${caller}, which cannot be parsed. Correct that file.` };
}

function variantsOf(path: string, spec: StackSetSpec, layout: Layout): Variant[] {
  const entry = spec.variants?.findLast(({ paths }) => paths.some((pattern) => covers(pattern, path)));
  if (entry?.varFiles === undefined) return entry?.workspaces?.map((name) => ({ name, workspace: name })) ?? [{}];
  const pattern = namesOf(normalPath(entry.varFiles));
  const depth = namesOf(path).length;
  const folder = normalPath(posix.join(path, posix.dirname(entry.varFiles)));
  const candidates = /[*?]/.test(folder) ? layout.files : (layout.filesIn.get(folder) ?? []);
  return [...candidates]
    .filter((file) => (path === '.' || file.startsWith(`${path}/`)) && matchesGlob(pattern, namesOf(file).slice(depth)))
    .filter((file) => !isLoadedAutomatically(file, path))
    .sort()
    .map((varFile) => ({ name: variantNameOf(namesOf(varFile).slice(depth), pattern), varFile }));
}

/** The engine gives these files to every variant, so they are not variants themselves. */
function isLoadedAutomatically(file: string, root: string): boolean {
  return posix.dirname(file) === root && /(^terraform|\.auto)\.tfvars(\.json)?$/.test(posix.basename(file));
}

/** Joins the parts of the file's path that the pattern leaves open. So `*` + `/vars.tfvars` gives the folder's name. */
function variantNameOf(names: string[], pattern: string[]): string {
  const open = names.filter((name) => !pattern.includes(name));
  return (open.length > 0 ? open : names.slice(-1)).join('-').replace(/\.tfvars(\.json)?$/, '');
}
