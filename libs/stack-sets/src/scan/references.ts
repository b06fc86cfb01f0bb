// Resolves what a folder's code refers to. Expressions are not evaluated, so these functions return too much rather
// than too little. All are pure.
import { posix } from 'node:path';
import { ancestorsAndSelf, isOutside, normalPath, realPathOf } from '@terrapulse/inputs';
import { isWithin } from '../patterns';
import type { Layout } from './layout';

const MAX_STARTS = 16;

/** Returns the local modules that a folder calls. `hasOthers` is true if a `source` may be local and is an expression. */
export function modulesCalledBy(folder: string, layout: Layout): { known: string[]; hasOthers: boolean } {
  const sources = layout.modules.get(folder)?.sources ?? [];
  const mayBeLocal = sources
    .map((source) => source.replaceAll('\\', '/'))
    .filter((source) => /^(\.\.?(\/|$)|\$\{)/.test(source));
  const literal = mayBeLocal.filter((source) => !source.includes('${'));
  const known = literal.map((source) => resolve(folder, source, layout)).filter((path) => !isOutside(path));
  return { known, hasOthers: literal.length < mayBeLocal.length };
}

/**
 * Returns the files and folders that a module's code may read through a path with `..`. Such a path is relative to the
 * module itself or to the root module.
 */
export function pathsReadByModule(folder: string, root: string, layout: Layout): string[] {
  const texts = layout.modules.get(folder)?.paths ?? [];
  // A lone `..` is one of several parts that some function joins, and the result could be anywhere.
  if (texts.includes('..')) return ['.'];
  const direct = texts.map((text) => existingAt([folder, root], text, layout));
  // A path that leads nowhere from the module may go on from one of the folders that the code names.
  const folders = [...new Set(direct.flat())].filter((path) => layout.filesIn.has(path)).slice(0, MAX_STARTS);
  return texts.flatMap((text, index) => (direct[index]?.length ? direct[index] : existingAt(folders, text, layout)));
}

/**
 * Returns the units that the `dependency` blocks of a file name, if a unit reads it with `read_terragrunt_config`.
 * Terragrunt does not list those. An entry is undefined if its path cannot be worked out without evaluating it.
 */
export function dependenciesIn(file: string, unit: string, layout: Layout): (string | undefined)[] {
  const starts = [posix.dirname(file), ...ancestorsAndSelf(unit).reverse()];
  return (layout.hclFiles.get(file)?.dependencies ?? []).map((written) => {
    const end = written.slice(written.lastIndexOf('}') + 1);
    const found = starts.flatMap((start) => existingAt([start], end, layout));
    return found.find((path) => path !== unit && layout.units.has(path));
  });
}

/**
 * Returns the files and folders that an `.hcl` file may name when a unit reads it. Terragrunt's functions start a path
 * at the unit, at the file, or at some folder above them. Other units are left out, because they are dependencies.
 */
export function pathsReadByUnit(unit: string, file: string, layout: Layout): string[] {
  const starts = [...new Set([unit, posix.dirname(file)].flatMap(ancestorsAndSelf))];
  const aboveUnits = foldersAboveUnits(layout);
  return (layout.hclFiles.get(file)?.paths ?? [])
    .flatMap((text) => existingAt(text.startsWith('../') ? [unit, posix.dirname(file)] : starts, text, layout))
    .filter((path) => !aboveUnits.has(path));
}

/** Returns the folders with `.tf` files that are at or below any of `paths`. */
export function modulesAt(paths: string[], { modules, files }: Layout): string[] {
  return [...new Set(paths)].flatMap((path) => {
    if (files.has(path)) return [];
    return modules.has(path) ? path : [...modules.keys()].filter((folder) => isWithin(path, folder));
  });
}

const aboveUnitsByLayout = new WeakMap<Layout, Set<string>>();

function foldersAboveUnits(layout: Layout): Set<string> {
  const folders = aboveUnitsByLayout.get(layout) ?? new Set([...layout.units].flatMap(ancestorsAndSelf));
  aboveUnitsByLayout.set(layout, folders);
  return folders;
}

/** If only the start of the path is known, the folder that it starts in is returned. */
function existingAt(starts: string[], text: string, layout: Layout): string[] {
  const known = text.endsWith('*') ? text.slice(0, text.lastIndexOf('/') + 1) : text;
  if (known === '') return [];
  const paths = starts.map((start) => resolve(start, known, layout));
  return paths.filter((path) => layout.files.has(path) || layout.filesIn.has(path));
}

function resolve(folder: string, path: string, { version }: Layout): string {
  const joined = normalPath(posix.join(folder, path));
  return version.links.size === 0 || isOutside(joined) ? joined : (realPathOf(version, joined) ?? joined);
}
