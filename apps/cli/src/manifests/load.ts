import { resolve } from 'node:path';
import {
  canonicalJson,
  hasOwnPod,
  keyOf,
  type DraftMeta,
  type NotifierSpec,
  type PolicySpec,
  type RunnerPoolSpec,
  type SourceSpec,
  type StackSetSpec,
  type StackSpec,
} from '@terrapulse/api';
import { describeFileError, fileLabel } from '../io/files';
import type { Connection } from '../connection/connection';
import { findManifests, type FoundManifest } from './find';
import type { InputManifest } from './parse';

export interface LoadedStack extends Pick<FoundManifest, 'origin' | 'implicit'> {
  metadata: DraftMeta;
  spec: StackSpec;
}

/** An object of any other kind that is applied together with the Stacks. */
export interface LoadedInput {
  kind: InputManifest['kind'];
  metadata: DraftMeta;
  origin: string;
  /** The `type` of a Secret, which cannot be changed once the Secret exists. */
  type?: string;
  content:
    | { data?: Record<string, string>; binaryData?: Record<string, string> }
    | { spec: RunnerPoolSpec | StackSetSpec | PolicySpec | NotifierSpec };
}

export interface LoadedManifests {
  stacks: LoadedStack[];
  inputs: LoadedInput[];
}

export type Destination = Pick<Connection, 'namespace' | 'isLocal'> & { namespaceGiven: boolean };

/**
 * Reads and validates the manifests at `paths`. If there are problems, throws one error that lists them all, so that
 * the caller applies either every manifest or none.
 */
export async function loadManifests(paths: string[], destination: Destination): Promise<LoadedManifests> {
  const problems: string[] = [];
  const stacks = new Map<string, LoadedStack>();
  const inputs = new Map<string, LoadedInput>();
  for (const { manifest, origin, base, implicit } of await findAll(paths, problems)) {
    problems.push(...destinationProblemsOf(manifest, destination).map((problem) => `${origin}: ${problem}`));
    const { name, namespace = destination.namespace, labels, annotations } = manifest.metadata;
    const metadata = { namespace, name, labels, annotations };
    if (manifest.kind === 'Stack') {
      const duplicate = stacks.get(keyOf(metadata));
      if (duplicate) problems.push(`${origin}: Stack ${keyOf(metadata)} is also defined in ${duplicate.origin}`);
      stacks.set(keyOf(metadata), { origin, implicit, metadata, spec: withAbsoluteDirectory(manifest.spec, base) });
    } else {
      const type = manifest.kind === 'Secret' ? manifest.type : undefined;
      const input = { kind: manifest.kind, origin, metadata, type, content: contentOf(manifest, base) };
      const named = `${input.kind} ${keyOf(metadata)}`;
      const duplicate = inputs.get(named);
      // The same object may be defined twice if both definitions are identical, because Stacks that share a Secret or
      // ConfigMap may each include it in their own file.
      if (duplicate && canonicalJson(duplicate) !== canonicalJson({ ...input, origin: duplicate.origin }))
        problems.push(`${origin}: ${named} is defined differently in ${duplicate.origin}`);
      inputs.set(named, input);
    }
  }
  throwIfProblems(problems);
  return { stacks: [...stacks.values()], inputs: [...inputs.values()] };
}

export function throwIfProblems(problems: string[]): void {
  if (problems.length > 0) throw new Error(`Nothing was applied.\n${problems.join('\n')}`);
}

async function findAll(paths: string[], problems: string[]): Promise<FoundManifest[]> {
  const all: FoundManifest[] = [];
  for (const path of paths) {
    const before = problems.length;
    try {
      const found = await findManifests(path, problems);
      if (found.length === 0 && problems.length === before)
        problems.push(`${fileLabel(path)}: holds no Stack and no .tf files`);
      all.push(...found);
    } catch (error) {
      problems.push(describeFileError(path, error));
    }
  }
  return all;
}

/** Returns the reasons why an otherwise valid manifest cannot be applied to this namespace or platform. */
function destinationProblemsOf(
  manifest: FoundManifest['manifest'],
  { namespace, namespaceGiven, isLocal }: Destination,
): string[] {
  const problems: string[] = [];
  const { name, namespace: own = namespace } = manifest.metadata;
  if (namespaceGiven && own !== namespace)
    problems.push(`${manifest.kind} ${name} is in namespace ${own}, but --namespace is ${namespace}`);
  const source = manifest.kind === 'Stack' || manifest.kind === 'StackSet' ? manifest.spec.source : undefined;
  if (!isLocal && source?.directory !== undefined)
    problems.push('a cluster cannot read a folder of this machine; use a git or inline source, or pass --local');
  if (isLocal && source?.flux) problems.push('the local platform has no Flux; use a git or directory source');
  const field = podFieldOf(manifest);
  if (isLocal && field) problems.push(`spec.${field} describes a pod, and the local platform has none`);
  return problems;
}

function podFieldOf(manifest: FoundManifest['manifest']): string | undefined {
  if (manifest.kind === 'Stack')
    return (['runner', 'planAs'] as const).find((field) => hasOwnPod(manifest.spec[field]));
  if (manifest.kind !== 'RunnerPool') return undefined;
  return manifest.spec.podTemplate ? 'podTemplate' : manifest.spec.providerCache?.volume && 'providerCache.volume';
}

function withAbsoluteDirectory<Spec extends { source: SourceSpec }>(spec: Spec, base: string): Spec {
  const { directory } = spec.source;
  return directory === undefined ? spec : { ...spec, source: { directory: resolve(base, directory) } };
}

function contentOf(manifest: InputManifest, base: string): LoadedInput['content'] {
  if (manifest.kind === 'StackSet') return { spec: withAbsoluteDirectory(manifest.spec, base) };
  if ('spec' in manifest) return { spec: manifest.spec };
  if (manifest.kind === 'ConfigMap') return { data: manifest.data, binaryData: manifest.binaryData };
  const encoded = Object.entries(manifest.stringData ?? {}).map(([key, text]): [string, string] => [
    key,
    Buffer.from(text).toString('base64'),
  ]);
  return { data: { ...manifest.data, ...Object.fromEntries(encoded) } };
}
