import { entriesUnder } from '../source/entry-index';
import { matchesGlob } from '../source/glob';
import type { SourceEntry, SourceVersion } from '../source/version';

/**
 * The longest chain of symlinks that is followed. If a chain is longer, `entriesAt` gives up and returns every file of
 * the source.
 */
const MAX_LINK_ROUNDS = 8;

/**
 * Returns the source's files that are under one of `paths`, or under a path that matches one of `globs`. If a symlink
 * is among those files, the files that it points to are returned too.
 */
export function entriesAt(version: SourceVersion, globs: string[], paths: string[]): SourceEntry[] {
  const { entries, links } = version;
  const patterns = globs.filter((glob) => /[*?]/.test(glob)).map((glob) => [...glob.split('/'), '**']);
  const roots = new Set([...globs, ...paths]);
  const isWatched = (path: string): boolean =>
    ancestorsAndSelf(path).some((folder) => roots.has(folder)) ||
    patterns.some((pattern) => matchesGlob(pattern, path.split('/')));
  const followed = new Set<string>();
  for (let round = 0; round < MAX_LINK_ROUNDS; round++) {
    const onTheWay = new Set([...roots].flatMap(ancestorsAndSelf));
    const found = [...links].filter(([link]) => !followed.has(link) && (isWatched(link) || onTheWay.has(link)));
    if (found.length === 0 && patterns.length === 0)
      return [...new Set([...roots, ...followed].flatMap((path) => entriesUnder(version, path)))];
    if (found.length === 0) return entries.filter(({ path }) => followed.has(path) || isWatched(path));
    for (const [link, target] of found) {
      followed.add(link);
      roots.add(target);
    }
  }
  return entries;
}

/** Returns a path's ancestors and the path itself: "a/b" gives ".", "a" and "a/b". */
export function ancestorsAndSelf(path: string): string[] {
  return ['.', ...[...`${path}/`.matchAll(/\//g)].map(({ index }) => path.slice(0, index))];
}
