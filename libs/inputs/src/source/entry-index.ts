import { posix } from 'node:path';
import type { SourceEntry, SourceVersion } from './version';

/** Each version's entries, sorted by path. Thousands of Stacks may share a version, so none should search all of it. */
const sortedByVersion = new WeakMap<SourceVersion, SourceEntry[]>();

/** Returns the entry at `path`, and the entries below it. */
export function entriesUnder(version: SourceVersion, path: string): SourceEntry[] {
  if (path === '.') return version.entries;
  const sorted = sortedByVersion.get(version) ?? version.entries.toSorted((a, b) => (a.path < b.path ? -1 : 1));
  sortedByVersion.set(version, sorted);
  const between = (from: string, to: string): SourceEntry[] =>
    sorted.slice(firstFrom(sorted, from), firstFrom(sorted, to));
  // "0" is the character after "/".
  return [...between(path, `${path}\0`), ...between(`${path}/`, `${path}0`)];
}

/** Returns the paths of the files directly in a folder. */
export function filesDirectlyIn(version: SourceVersion, folder: string): string[] {
  return entriesUnder(version, folder)
    .map(({ path }) => path)
    .filter((path) => posix.dirname(path) === folder);
}

function firstFrom(sorted: SourceEntry[], path: string): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle]?.path ?? '') < path) low = middle + 1;
    else high = middle;
  }
  return low;
}
