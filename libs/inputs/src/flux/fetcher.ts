import {
  findCondition,
  allowsReferencesFrom,
  keyOf,
  type Condition,
  type FluxSpec,
  type Resource,
  type ResourceType,
} from '@terrapulse/api';
import type { AddressGuard } from '@terrapulse/credentials';
import { FailureError } from '@terrapulse/failures';
import { isStoreError, unwatchedNamespaceFailure, type Limits, type Store } from '@terrapulse/platform';
import { isTooLarge } from '../source/size';
import type { Fetcher } from '../source/version';
import { fetchArtifact, type Artifact } from './artifact';

export interface FluxSource extends Resource {
  /** Only the fields of a GitRepository that say which branch it follows. */
  spec?: {
    url?: string;
    ref?: Partial<Record<'branch' | 'tag' | 'semver' | 'name' | 'commit', string>>;
    recurseSubmodules?: boolean;
  };
  status?: { artifact?: Artifact; conditions?: Condition[] };
}

export interface FluxOptions {
  store: Store;
  /** A cache folder that only this source uses. */
  dir: string;
  limits: Limits;
  guard: AddressGuard;
  /** The namespace of the Stacks that use this source. */
  from: string;
  /** The namespaces that the control plane serves. Undefined means all. */
  namespaces?: string[];
  /**
   * Called after each read of the Flux source object, so that the caller can watch objects of that type. It is not
   * called if the API server does not serve the type.
   */
  onServed: (type: ResourceType<FluxSource>) => void;
}

const GROUP = 'source.toolkit.fluxcd.io';
/** The API versions to try, in order. Bucket reached v1 in Flux 2.4, and OCIRepository in Flux 2.6. */
const VERSIONS = ['v1', 'v1beta2'];
const PLURALS = { GitRepository: 'gitrepositories', OCIRepository: 'ocirepositories', Bucket: 'buckets' };

/**
 * Returns a fetcher for the artifact of a Flux source. While the source is failing, the fetcher keeps using its last
 * artifact. Flux's own controllers do the same.
 */
export function fluxFetcher(spec: FluxSpec, options: FluxOptions): Fetcher {
  let fetched: string | undefined;
  /** The last artifact that was too large, remembered so that each poll does not download it again. */
  let refused: { digest: string | undefined; error: FailureError } | undefined;
  let wait: string | undefined;
  return {
    describeWait: () => wait,
    fetch: async (previous, signal) => {
      const object = await readFluxSource(spec, options);
      const what = `${spec.kind} ${keyOf(object.metadata)}`;
      const artifact = object.status?.artifact;
      if (!artifact) throw noArtifact(spec.kind, object);
      if (previous && artifact.digest === fetched) {
        return previous.revision === artifact.revision ? previous : { ...previous, revision: artifact.revision };
      }
      if (refused && refused.digest === artifact.digest) throw refused.error;
      wait = `Waiting for the download from ${artifact.url}.`;
      try {
        const version = await fetchArtifact(artifact, { ...options, what, signal });
        fetched = artifact.digest;
        return version;
      } catch (error) {
        if (isTooLarge(error)) refused = { digest: artifact.digest, error };
        throw error;
      } finally {
        wait = undefined;
      }
    },
  };
}

/** Reads a Flux source object. Throws if it is missing, or does not let the namespace `from` refer to it. */
export async function readFluxSource(
  { kind, name, namespace }: FluxSpec,
  { store, from, namespaces, onServed }: Pick<FluxOptions, 'store' | 'from' | 'namespaces'> & Partial<FluxOptions>,
): Promise<FluxSource> {
  const ref = { namespace: namespace ?? from, name };
  const unserved = unwatchedNamespaceFailure(kind, ref, namespaces);
  if (unserved) throw new FailureError(unserved.reason, { ...unserved, stage: 'source' });
  for (const version of VERSIONS) {
    const type: ResourceType<FluxSource> = { apiVersion: `${GROUP}/${version}`, kind, plural: PLURALS[kind] };
    let object: FluxSource | undefined;
    try {
      object = await store.get(type, ref);
    } catch (error) {
      if (isStoreError(error, 'UnknownKind')) continue;
      throw error;
    }
    onServed?.(type);
    if (object && allowsReferencesFrom(object, from)) return object;
    // For a source in another namespace, give the same error whether the source is missing or access is not granted.
    // Otherwise the error would reveal whether the source exists.
    if (ref.namespace !== from) {
      throw new FailureError('ReferenceNotGranted', {
        stage: 'source',
        message: `${kind} ${keyOf(ref)} does not exist, or does not let namespace ${from} refer to it.`,
      });
    }
    throw new FailureError('SourceNotFound', {
      message: `${kind} ${keyOf(ref)} does not exist.`,
      hint: 'Create it, or correct spec.source.flux.',
    });
  }
  throw new FailureError('SourceNotFound', {
    message: `The cluster has no kind ${kind} in ${GROUP}, so ${keyOf(ref)} cannot be read.`,
    hint: "Install Flux's source controller, which is noticed by itself, or use spec.source.git.",
  });
}

function noArtifact(kind: FluxSpec['kind'], { metadata, status }: FluxSource): FailureError {
  const describe = `kubectl describe ${PLURALS[kind]}.${GROUP} ${metadata.name} -n ${metadata.namespace}`;
  const ready = findCondition(status, 'Ready');
  return new FailureError(ready?.reason === 'AuthenticationFailed' ? 'SourceAuthFailed' : 'SourceUnreachable', {
    message: `${kind} ${keyOf(metadata)} has no artifact yet${ready ? `: ${ready.reason}: ${ready.message}` : '.'}`,
    hint: ready
      ? `Correct that source; \`${describe}\` shows its settings, status and Events.`
      : "Check that Flux's source controller is running.",
  });
}
