import { posix } from 'node:path';
import { MODULE_FILE, type StackSpec } from '@terrapulse/api';
import type { Footprint } from './footprint';
import type { ModuleFiles } from './module-files';

/** The variables of a root module, or why they cannot be told before a runner has it. */
export type Declarations = { variables: Set<string>; unknown?: undefined } | { variables?: undefined; unknown: string };

/** The engines pass over hidden files, such as macOS's `._main.tf` and Emacs's `.#main.tf`. */
export function isModuleFile(path: string): boolean {
  return MODULE_FILE.test(path) && !posix.basename(path).startsWith('.');
}

export async function declarationsOf(
  spec: StackSpec,
  footprint: Footprint | undefined,
  files: ModuleFiles,
): Promise<Declarations> {
  if (!footprint) return { unknown: 'Only the runner downloads spec.source.module.' };
  if (spec.engine?.terragrunt) return { unknown: 'Only Terragrunt knows the module of a unit.' };
  const written = files.namedIn(footprint.folder).filter((path) => files.isWritten(path));
  const all = new Set([...footprint.files, ...written].filter(isModuleFile));
  const paths = [...all].filter((path) => isReadBy(spec.engine?.name, path, all));
  const variables = new Set<string>();
  for (const [index, found] of (await files.namesIn('module', paths)).entries()) {
    if ('problem' in found) return { unknown: `${paths[index] ?? ''} could not be read: ${found.problem}.` };
    for (const name of found.names) variables.add(name);
  }
  return { variables };
}

/** Terraform ignores `x.tofu`, and OpenTofu reads it in place of `x.tf`. If the runner chooses the engine, both count. */
function isReadBy(engine: string | undefined, path: string, all: Set<string>): boolean {
  const forTofu = path.replace(/\.tf(\.json)?$/, '.tofu$1');
  if (engine === 'terraform') return forTofu !== path;
  return engine === undefined || forTofu === path || !all.has(forTofu);
}
