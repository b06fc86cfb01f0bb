import { posix } from 'node:path';
import { ancestorsAndSelf } from '@terrapulse/inputs';
import { isWithin } from '../patterns';
import type { Layout } from './layout';
import { modulesAt, modulesCalledBy, pathsReadByModule, pathsReadByUnit } from './references';

/** Leaves room for the template's own paths, within a Stack's limit of 64. */
const MAX_PATHS = 48;
/** Matches a unit's `source` that is surely downloaded, even if part of it is an expression. */
const REMOTE_SOURCE = /::|:\/\/|\?(ref|version)=|^git@|^[\w-]+(\.[\w-]+)+\//;

export interface Watched {
  /** The local modules that the root is known to call, to any depth. */
  modules: string[];
  /** The paths outside the root that it depends on. Undefined if that cannot be told, so everything must be watched. */
  watchPaths: string[] | undefined;
}

/** Follows what a root module or a unit refers to. `reading` lists the files that Terragrunt read for a unit. Pure. */
export function watchedBy(root: string, reading: string[], layout: Layout): Watched {
  const hclFiles = layout.units.has(root) ? [...(layout.filesIn.get(root) ?? []), ...reading] : [];
  const ofUnit = hclFiles.flatMap((file) => layout.hclFiles.get(file) ?? []);
  const named = hclFiles.flatMap((file) => pathsReadByUnit(root, file, layout));
  const modules = new Set([root, ...modulesAt(named, layout)]);
  const watched = new Set([...reading, ...named]);
  // If a unit has a local source that no text leads to, it may be any of the source's modules.
  const mayBeLocal = ofUnit.some(({ sources }) => sources.some((source) => !REMOTE_SOURCE.test(source)));
  if (mayBeLocal && modules.size === 1) for (const folder of layout.modules.keys()) watched.add(folder);
  let isComplete = !ofUnit.some(({ isPartial }) => isPartial);
  for (const folder of modules) {
    const { known, hasOthers } = modulesCalledBy(folder, layout);
    if (hasOthers || layout.modules.get(folder)?.isPartial) isComplete = false;
    for (const called of known) modules.add(called);
    for (const path of [folder, ...pathsReadByModule(folder, root, layout)]) watched.add(path);
  }
  const called = [...modules].filter((folder) => folder !== root).sort();
  // A module that is behind a symlink is watched at its real path, so the symlink itself has to be watched too.
  for (const [link, target] of layout.version.links)
    if (layout.filesIn.has(target) && called.some((folder) => isWithin(target, folder))) watched.add(link);
  const outside = [...watched].filter((path) => !isWithin(root, path));
  return { modules: called, watchPaths: isComplete ? fewest(outside) : undefined };
}

/** Drops the paths that others cover. If too many are left, the deepest are replaced by their parent folders. */
function fewest(paths: string[]): string[] | undefined {
  const all = new Set(paths);
  if (all.has('.')) return undefined;
  const needed = [...all].filter((path) => !ancestorsAndSelf(posix.dirname(path)).some((above) => all.has(above)));
  if (needed.length <= MAX_PATHS) return needed.sort();
  const depthOf = (path: string): number => path.split('/').length;
  const deepest = needed.reduce((depth, path) => Math.max(depth, depthOf(path)), 0);
  return fewest(needed.map((path) => (depthOf(path) === deepest ? posix.dirname(path) : path)));
}
