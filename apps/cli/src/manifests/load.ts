import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import {
  API_VERSION,
  codeOf,
  fitName,
  GROUP,
  hasOwnPod,
  keyOf,
  messageOf,
  MODULE_FILE,
  stackSpec,
  type DraftMeta,
  type RunnerPoolSpec,
  type StackSpec,
} from '@terrapulse/api';
import type { Target } from '../target';
import { decode } from './documents';
import { parseManifests, type InputManifest, type StackManifest } from './parse';

export interface LoadedStack {
  metadata: DraftMeta;
  spec: StackSpec;
  origin: string;
  /** It stands for a bare folder of .tf files, and took its name from the folder. */
  implicit: boolean;
}

export interface LoadedInput {
  kind: InputManifest['kind'];
  metadata: DraftMeta;
  /** A Secret's. It cannot be changed once the Secret exists. */
  type?: string;
  content: { data?: Record<string, string>; binaryData?: Record<string, string> } | { spec: RunnerPoolSpec };
}

export interface Loaded {
  stacks: LoadedStack[];
  inputs: LoadedInput[];
}

export type Destination = Pick<Target, 'namespace' | 'isLocal'> & { namespaceGiven: boolean };

interface Found {
  manifest: StackManifest | InputManifest;
  origin: string;
  /** What `source.directory` is relative to. */
  base: string;
  implicit: boolean;
}

/** Reads every path, and throws with all the problems if there are any, so that nothing is half applied. */
export async function loadManifests(paths: string[], destination: Destination): Promise<Loaded> {
  const problems: string[] = [];
  const stacks = new Map<string, LoadedStack>();
  const inputs: LoadedInput[] = [];
  for (const path of paths) {
    try {
      const before = problems.length;
      const found = await readPath(path, problems);
      if (found.length === 0 && problems.length === before) problems.push(`${path}: holds no Stack and no .tf files`);
      for (const { manifest, ...from } of found) {
        const metadata = place(manifest, from.origin, destination, problems);
        if (manifest.kind === 'RunnerPool' && destination.isLocal) refusePods(manifest.spec, from.origin, problems);
        if (manifest.kind !== 'Stack') {
          inputs.push({
            kind: manifest.kind,
            metadata,
            type: manifest.kind === 'Secret' ? manifest.type : undefined,
            content: contentOf(manifest),
          });
          continue;
        }
        const stack = {
          origin: from.origin,
          implicit: from.implicit,
          metadata,
          spec: specOf(manifest, from, destination, problems),
        };
        const twin = stacks.get(keyOf(stack.metadata));
        if (twin) problems.push(`${stack.origin}: Stack ${keyOf(stack.metadata)} is also defined in ${twin.origin}`);
        stacks.set(keyOf(stack.metadata), stack);
      }
    } catch (error) {
      problems.push(`${path}: ${codeOf(error) === 'ENOENT' ? 'no such file or folder' : messageOf(error)}`);
    }
  }
  if (problems.length > 0) throw new Error(`Nothing was applied.\n${problems.join('\n')}`);
  return { stacks: [...stacks.values()], inputs };
}

async function readPath(path: string, problems: string[]): Promise<Found[]> {
  const parse = (bytes: Buffer, origin: string, base: string): Found[] => {
    const parsed = parseManifests(bytes, origin);
    problems.push(...parsed.problems);
    return [...parsed.inputs, ...parsed.stacks].map((manifest) => ({ manifest, origin, base, implicit: false }));
  };
  if (path === '-') return parse(await buffer(process.stdin), 'standard input', '.');
  if (/\.(tf|tofu)$/.test(path)) throw new Error('is a module file; give its folder instead');
  if (!(await stat(path)).isDirectory()) return parse(await readFile(path), path, dirname(path));
  const names = (await readdir(path)).sort();
  const found: Found[] = [];
  // A Secret or a ConfigMap in a module's folder is more likely the module's than ours.
  const isModule = names.some((name) => MODULE_FILE.test(name));
  let hasManifests = false;
  for (const name of names.filter(
    (candidate) => /\.(ya?ml|json)$/i.test(candidate) && !candidate.endsWith('.tf.json'),
  )) {
    const bytes = await readFile(join(path, name));
    if (isManifest(bytes) || (!isModule && /^kind:\s*(Secret|ConfigMap)\b/m.test(bytes.toString()))) {
      hasManifests = true;
      found.push(...parse(bytes, join(path, name), path));
    }
  }
  return hasManifests || !isModule ? found : [stackForFolder(path)];
}

/** A module's folder may hold YAML and JSON of its own. */
function isManifest(bytes: Buffer): boolean {
  const text = bytes.includes(0) ? decode(bytes) : bytes.toString();
  return /^[\s{"-]*kind"?:\s*["']?Stack\b/m.test(text) || text.includes(`${GROUP}/v1`);
}

function stackForFolder(path: string): Found {
  const slug = basename(resolve(path))
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-|-$/g, '');
  const spec = stackSpec.parse({ source: { directory: '.' } });
  const manifest = {
    apiVersion: API_VERSION,
    kind: 'Stack',
    metadata: { name: fitName(slug || 'stack') },
    spec,
  } as const;
  return { manifest, origin: path, base: path, implicit: true };
}

function place(
  { kind, metadata }: Found['manifest'],
  origin: string,
  destination: Destination,
  problems: string[],
): DraftMeta {
  const { name, namespace = destination.namespace, labels, annotations } = metadata;
  if (destination.namespaceGiven && namespace !== destination.namespace) {
    problems.push(
      `${origin}: ${kind} ${name} is in namespace ${namespace}, but --namespace is ${destination.namespace}`,
    );
  }
  return { namespace, name, labels, annotations };
}

function specOf(
  { spec }: StackManifest,
  { origin, base }: Omit<Found, 'manifest'>,
  destination: Destination,
  problems: string[],
): StackSpec {
  const { directory } = spec.source;
  if (directory !== undefined && !destination.isLocal) {
    problems.push(
      `${origin}: a cluster cannot read a folder of this machine; use a git or inline source, or pass --local`,
    );
  }
  if (spec.source.flux && destination.isLocal) {
    problems.push(`${origin}: the local platform has no Flux; use a git or directory source`);
  }
  if (hasOwnPod(spec.runner) && destination.isLocal) {
    problems.push(`${origin}: spec.runner describes a pod, and the local platform has none`);
  }
  return { ...spec, source: directory === undefined ? spec.source : { directory: resolve(base, directory) } };
}

function refusePods({ podTemplate, providerCache }: RunnerPoolSpec, origin: string, problems: string[]): void {
  const field = podTemplate ? 'podTemplate' : providerCache?.volume && 'providerCache.volume';
  if (field) problems.push(`${origin}: spec.${field} describes a pod, and the local platform has none`);
}

function contentOf(manifest: InputManifest): LoadedInput['content'] {
  if (manifest.kind === 'RunnerPool') return { spec: manifest.spec };
  if (manifest.kind === 'ConfigMap') return { data: manifest.data, binaryData: manifest.binaryData };
  const encoded = Object.entries(manifest.stringData ?? {}).map(([key, text]): [string, string] => [
    key,
    Buffer.from(text).toString('base64'),
  ]);
  return { data: { ...manifest.data, ...Object.fromEntries(encoded) } };
}
