import { posix } from 'node:path';
import { isWithin } from '../patterns';
import { withBreaks } from '../with-breaks';
import type { Layout } from './layout';
import { modulesAt, modulesCalledBy, pathsReadByModule, pathsReadByUnit } from './references';

const callersByLayout = new WeakMap<Layout, Map<string, string>>();

/** Returns, for each folder that other code uses as a module, one folder or file that does. */
export async function callersIn(layout: Layout): Promise<Map<string, string>> {
  const known = callersByLayout.get(layout);
  if (known) return known;
  const callers = new Map<string, string>();
  for await (const folder of withBreaks(layout.modules.keys())) {
    const { known: called, hasOthers } = modulesCalledBy(folder, layout);
    // A path to one of the caller's own parents says nothing about which module is meant.
    const named = hasOthers ? pathsReadByModule(folder, folder, layout).filter((path) => !isWithin(path, folder)) : [];
    for (const module of [...called, ...modulesAt(named, layout)]) if (module !== folder) callers.set(module, folder);
  }
  for await (const file of withBreaks(layout.hclFiles.keys()))
    for (const module of modulesAt(pathsReadByUnit(posix.dirname(file), file, layout), layout))
      if (!layout.units.has(module)) callers.set(module, file);
  callersByLayout.set(layout, callers);
  return callers;
}
