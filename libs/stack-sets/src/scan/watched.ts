import { posix } from 'node:path';
import { ancestorsAndSelf } from '@terrapulse/inputs';
import { isWithin } from '../patterns';
import type { Layout } from './layout';
import { modulesAt, modulesCalledBy, pathsReadByModule, pathsReadByUnit } from './references';

/** Leaves room for the template's own paths, within a Stack's limit of 64. */
const MAX_PATHS = 48;

/**
 * Returns the paths outside a root module or a unit that it depends on: the local modules that it calls, to any depth,
 * and the files that their code names. Returns undefined if that cannot be told, and the whole source must be watched.
 * `reading` lists the files that Terragrunt read for a unit. Pure.
 */
export function watchedBy(root: string, reading: string[], layout: Layout): string[] | undefined {
  const hclFiles = layout.units.has(root) ? [...(layout.filesIn.get(root) ?? []), ...reading] : [];
  if (hclFiles.some((file) => layout.hclFiles.get(file)?.isPartial)) return undefined;
  const named = hclFiles.flatMap((file) => pathsReadByUnit(root, file, layout));
  const watched = new Set([...reading, ...named]);
  const modules = new Set([root, ...modulesAt(named, layout)]);
  for (const folder of modules) {
    const { known, hasOthers } = modulesCalledBy(folder, layout);
    if (hasOthers || layout.modules.get(folder)?.isPartial) return undefined;
    for (const called of known) modules.add(called);
    for (const path of [folder, ...pathsReadByModule(folder, root, layout)]) watched.add(path);
  }
  // A module that is behind a symlink is watched at its real path, so the symlink itself has to be watched too.
  for (const [link, target] of layout.version.links)
    if (layout.filesIn.has(target) && [...modules].some((folder) => folder !== root && isWithin(target, folder)))
      watched.add(link);
  return fewest([...watched].filter((path) => !isWithin(root, path)));
}

/** Drops the paths that others cover. If too many are left, the deepest are replaced by their parent folders. */
function fewest(paths: string[]): string[] | undefined {
  const all = new Set(paths);
  if (all.has('.')) return undefined;
  const needed = [...all].filter((path) => !ancestorsAndSelf(posix.dirname(path)).some((above) => all.has(above)));
  if (needed.length <= MAX_PATHS) return needed.sort();
  const depthOf = (path: string): number => path.split('/').length;
  const deepest = Math.max(...needed.map(depthOf));
  return fewest(needed.map((path) => (depthOf(path) === deepest ? posix.dirname(path) : path)));
}
