import { posix } from 'node:path';
import type { StackSetSpec } from '@terrapulse/api';
import { matchesGlob, normalPath } from '@terrapulse/inputs';
import { covers, namesOf } from '../patterns';
import type { Layout } from './layout';

/** One of the Stacks that a folder is. A folder without variants has one, with no name. */
export interface Variant {
  name?: string;
  workspace?: string;
  varFile?: string;
}

export function variantsOf(path: string, spec: StackSetSpec, layout: Layout): Variant[] {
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
