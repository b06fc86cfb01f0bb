import { readdir, readFile } from 'node:fs/promises';
import { basename, join, relative, resolve } from 'node:path';
import { keyOf } from '@terrapulse/api';
import { dataOfConfigMap } from '@terrapulse/platform';
import type { PolicyDraft } from '@terrapulse/policies';
import { decode } from '@terrapulse/text';
import { describeFileError, fileLabel, isFolder } from '../../io/files';
import { findManifests } from '../../manifests/find';

export interface Candidates {
  policies: PolicyDraft[];
  /** The data of the ConfigMaps that came with the Policies, by `namespace/name`. */
  configMaps: Map<string, Map<string, Buffer>>;
}

/** Reads the Policies in `paths`. Throws one error that lists every problem of the files. */
export async function readCandidates(paths: string[], namespace: string): Promise<Candidates> {
  const found: Candidates = { policies: [], configMaps: new Map() };
  const problems: string[] = [];
  const readPath = async (path: string): Promise<void> => {
    const inline = await regoAt(path);
    if (inline) {
      found.policies.push({ metadata: { namespace, name: basename(resolve(path)) }, spec: { rego: { inline } } });
      return;
    }
    for (const { manifest } of await findManifests(path, problems)) {
      const metadata = { namespace: manifest.metadata.namespace ?? namespace, name: manifest.metadata.name };
      if (manifest.kind === 'Policy') found.policies.push({ metadata, spec: manifest.spec });
      if (manifest.kind === 'ConfigMap') found.configMaps.set(keyOf(metadata), dataOfConfigMap(manifest));
    }
  };
  for (const path of paths)
    await readPath(path).catch((error: unknown) => problems.push(describeFileError(path, error)));
  if (problems.length > 0) throw new Error(problems.join('\n'));
  if (paths.length === 0 || found.policies.length > 0) return found;
  throw new Error(`There is no Policy and no .rego file in ${paths.map(fileLabel).join(', ')}.`);
}

/** Returns the text of a .rego file, or of the rules and data in a folder of conftest policies. */
async function regoAt(path: string): Promise<Record<string, string> | undefined> {
  if (!(await isFolder(path)))
    return path.endsWith('.rego') ? { 'main.rego': decode(await readFile(path)) } : undefined;
  const entries = await readdir(path, { recursive: true, withFileTypes: true });
  const names = entries
    .map((entry) => relative(path, join(entry.parentPath, entry.name)))
    .filter((name) => /\.(rego|json|ya?ml)$/.test(name) && !/(^|\/)\./.test(name));
  if (!names.some((name) => name.endsWith('.rego'))) return undefined;
  const files: Record<string, string> = {};
  for (const name of names) files[name] = decode(await readFile(join(path, name)));
  return files;
}
