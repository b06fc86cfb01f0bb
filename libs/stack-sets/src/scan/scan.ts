import { posix } from 'node:path';
import { isOutside } from '@terrapulse/inputs';
import { withBreaks } from '../with-breaks';
import type { Layout } from './layout';
import { dependenciesIn } from './references';
import type { Roots } from './roots';
import type { Unit } from './units';
import { variantsOf, type Variant } from './variants';
import { watchedBy, type Watched } from './watched';

export interface Root extends Watched {
  type: 'root';
  isUnit: boolean;
  variants: Variant[];
  /** The folders of the units that this one depends on. */
  dependencies: string[];
  /** Why the folder should get no Stack. Unless the folder excludes itself, a Stack that it already has is kept. */
  objection?: { type: 'skip' | 'refuse' | 'exclude'; message: string };
}

/** The Stacks of a folder that is `pending` (its unit has not been listed yet) or `unreadable` are left as they are. */
export type Folder = Root | { type: 'pending' } | { type: 'unreadable'; problem: string };

/** The folders that a set selects in one version of its source, by path. */
export interface Scan {
  folders: Map<string, Folder>;
  /** Every folder with code, selected or not. */
  withCode: Set<string>;
}

/**
 * What is known of the Terragrunt units. `pending`: a runner has yet to list them. `unlisted`: none will, so each unit
 * is taken to have no dependencies.
 */
export type Units = Map<string, Unit> | 'pending' | 'unlisted';

export async function scanSource(roots: Roots, units: Units): Promise<Scan> {
  const included = new Set(typeof units === 'string' ? [] : [...units.values()].flatMap(({ includes }) => includes));
  const folders = new Map<string, Folder>();
  for await (const [path, whyNotRoot] of withBreaks(roots.selected)) {
    const isParent = units === 'unlisted' ? roots.isAboveUnits(path) : included.has(posix.join(path, 'terragrunt.hcl'));
    const whyNot = isParent ? 'Other units include its terragrunt.hcl.' : whyNotRoot;
    const unknown = whyNot === undefined ? whatIsUnknown(path, units, roots) : undefined;
    const unit = typeof units === 'string' ? undefined : units.get(path);
    folders.set(path, unknown ?? rootAt(path, { unit, whyNot }, roots));
  }
  return { folders, withCode: roots.withCode };
}

function whatIsUnknown(path: string, units: Units, { layout }: Roots): Folder | undefined {
  if (layout.terragruntStacks.has(path)) {
    const problem = 'A terragrunt.stack.hcl is not supported. Write its units as folders, or put it in spec.exclude.';
    return { type: 'unreadable', problem };
  }
  if (!layout.units.has(path) || units === 'unlisted') return undefined;
  if (units === 'pending') return { type: 'pending' };
  const unit = units.get(path);
  const isOpaque = unit && dependenciesOfUnit(unit, layout).includes(undefined);
  const opaque =
    'A file that it reads with read_terragrunt_config has a dependency whose path is computed. Use `include` for that file.';
  const problem = unit ? (unit.problem ?? (isOpaque ? opaque : undefined)) : 'It was not listed.';
  return problem === undefined
    ? undefined
    : { type: 'unreadable', problem: `Terragrunt cannot tell what it depends on. ${problem}` };
}

function dependenciesOfUnit({ path, dependencies, includes, reading }: Unit, layout: Layout): (string | undefined)[] {
  const onlyRead = reading.filter((file) => !includes.includes(file) && file !== posix.join(path, 'terragrunt.hcl'));
  return [...dependencies, ...onlyRead.flatMap((file) => dependenciesIn(file, path, layout))];
}

function rootAt(path: string, { unit, whyNot }: { unit?: Unit; whyNot?: string }, roots: Roots): Root {
  const { spec, layout } = roots;
  const isUnit = layout.units.has(path);
  const variants = variantsOf(path, spec, layout);
  const reading = (unit?.reading ?? []).filter((file) => !isOutside(file));
  const { modules, watchPaths } = watchedBy(path, reading, layout);
  return {
    type: 'root',
    isUnit,
    variants,
    modules,
    watchPaths: isUnit && !unit ? undefined : watchPaths,
    dependencies: unit ? dependenciesOfUnit(unit, layout).filter((one) => one !== undefined) : [],
    objection: whyNot === undefined ? objectionTo(path, { unit, variants }, roots) : { type: 'skip', message: whyNot },
  };
}

function objectionTo(
  path: string,
  { unit, variants }: { unit?: Unit; variants: Variant[] },
  roots: Roots,
): Root['objection'] {
  if (unit?.isExcluded) return { type: 'exclude', message: 'Its `exclude` block leaves it out of plans or applies.' };
  if (variants.length === 0)
    return { type: 'refuse', message: 'No file matches varFiles in its entry of spec.variants.' };
  const caller = roots.unparsedCallerOf(path);
  if (caller === undefined) return undefined;
  return { type: 'refuse', message: `It may be a module of ${caller}, which cannot be parsed. Correct that file.` };
}
