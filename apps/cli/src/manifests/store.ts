import {
  canonicalJson,
  keyOf,
  REFRESH_REQUESTED_AT_ANNOTATION,
  REQUESTED_AT_ANNOTATION,
  NOTIFIERS,
  POLICIES,
  RUNNER_POOLS,
  type Notifier,
  type Policy,
  STACK_SET_LABEL,
  STACK_SETS,
  STACKS,
  timestamp,
  type Ref,
  type ResourceType,
  type RunnerPool,
  type Stack,
  type StackSet,
} from '@terrapulse/api';
import {
  CONFIG_MAPS,
  isStoreError,
  modify,
  retryOnConflict,
  SECRETS,
  withAnnotations,
  type ConfigMap,
  type Secret,
  type Store,
} from '@terrapulse/platform';
import { messageOf } from '@terrapulse/text';
import { throwIfProblems, type LoadedManifests, type LoadedInput, type LoadedStack } from './load';

export type WriteResult = 'created' | 'configured' | 'unchanged';

/**
 * The annotation that requests each action from a Stack. `refresh` makes the Stack read its source again. `retry` does
 * the same, and also starts a new Run if the last Run failed or was cancelled.
 */
const REQUESTS = { retry: REQUESTED_AT_ANNOTATION, refresh: REFRESH_REQUESTED_AT_ANNOTATION };
type Request = keyof typeof REQUESTS;

/**
 * A folder with .tf files and no manifest gets a Stack that is named after the folder. This function throws if a Stack
 * of that name already exists with a different source. Otherwise two folders with the same name would share a state,
 * and the second folder's plan would destroy the first folder's resources.
 */
export async function refuseNameClashes(store: Store, stacks: LoadedStack[]): Promise<void> {
  for (const { metadata, spec, origin } of stacks.filter(({ implicit }) => implicit)) {
    const existing = await store.get(STACKS, metadata);
    if (!existing || existing.spec.source.directory === spec.source.directory) continue;
    const other = existing.spec.source.directory ?? 'another source';
    throw new Error(
      `${origin} would be Stack ${keyOf(metadata)}, which exists for ${other}. Use another --namespace or --data-dir, or write a manifest.`,
    );
  }
}

/**
 * Sends every write as a dry run. If any writes are refused, throws one error that lists them all. A cluster can refuse
 * a valid manifest because of RBAC, quotas or admission policies.
 */
export async function dryRunAll(dryRunStore: Store, { inputs, stacks }: LoadedManifests): Promise<void> {
  const problems: string[] = [];
  for (const object of [...inputs, ...stacks]) {
    try {
      await ('spec' in object ? storeStack(dryRunStore, object, 'retry') : storeInput(dryRunStore, object));
    } catch (error) {
      if (isStoreError(error, 'Unavailable')) throw error;
      problems.push(`${object.origin}: ${messageOf(error)}`);
    }
  }
  throwIfProblems(problems);
}

/** Creates the Stack or replaces its spec, and asks for its source to be read again. */
export function storeStack(
  store: Store,
  { metadata, spec, implicit }: LoadedStack,
  request: Request,
): Promise<WriteResult> {
  return retryOnConflict(async () => {
    const existing = await store.get(STACKS, metadata);
    const annotations = { ...existing?.metadata.annotations, ...metadata.annotations, ...annotationFor(request) };
    if (!existing) {
      await store.create(STACKS, { metadata: { ...metadata, annotations }, spec });
      return 'created';
    }
    const labels = { ...existing.metadata.labels, ...metadata.labels };
    // An `implicit` Stack was generated for a folder with no manifest. Keep its stored spec, which may have variables
    // or approval settings from an earlier manifest. For other Stacks, keep the stored `suspend` if the manifest does
    // not set it, so that applying the manifest does not undo `terrapulse suspend`.
    const stored = await store.update(STACKS, {
      ...existing,
      metadata: { ...existing.metadata, labels, annotations },
      spec: implicit ? existing.spec : { ...spec, suspend: spec.suspend ?? existing.spec.suspend },
    });
    return contentOf(stored) === contentOf(existing) ? 'unchanged' : 'configured';
  });
}

const INPUT_TYPES = {
  Secret: SECRETS,
  ConfigMap: CONFIG_MAPS,
  RunnerPool: RUNNER_POOLS,
  StackSet: STACK_SETS,
  Policy: POLICIES,
  Notifier: NOTIFIERS,
};

/** Creates the object or replaces its content. A StackSet is also asked to read its source again. */
export function storeInput(
  store: Store,
  { kind, metadata, type: secretType, content }: LoadedInput,
): Promise<WriteResult> {
  const type: ResourceType<Secret | ConfigMap | RunnerPool | StackSet | Policy | Notifier> = INPUT_TYPES[kind];
  return retryOnConflict(async () => {
    const existing = await store.get(type, metadata);
    const labels = { ...existing?.metadata.labels, ...metadata.labels };
    const request = kind === 'StackSet' ? annotationFor('refresh') : {};
    const annotations = { ...existing?.metadata.annotations, ...metadata.annotations, ...request };
    if (!existing) {
      await store.create(type, {
        metadata: { ...metadata, labels, annotations },
        ...(secretType && { type: secretType }),
        ...content,
      });
      return 'created';
    }
    const stored = await store.update(type, {
      ...existing,
      metadata: { ...existing.metadata, labels, annotations },
      ...content,
    } as typeof existing);
    if (stored.kind === 'StackSet' && existing.kind === 'StackSet')
      return contentOf(stored) === contentOf(existing) ? 'unchanged' : 'configured';
    return stored.metadata.resourceVersion === existing.metadata.resourceVersion ? 'unchanged' : 'configured';
  });
}

/** Asks every Stack and StackSet to read its source again, without retrying a failed Run. */
export async function refreshAll(store: Store): Promise<void> {
  const types: ResourceType[] = [STACKS, STACK_SETS];
  for (const type of types)
    for (const { metadata } of await store.list(type))
      await modify(store, type, metadata, (object) => withAnnotations(object, annotationFor('refresh')));
}

/** Asks a set's Stacks to read their source again, so that none of them shows the result of an older revision. */
export async function refreshStacksOf(store: Store, { namespace, name }: Ref): Promise<void> {
  for (const { metadata } of await store.list(STACKS, { namespace, withLabel: `${STACK_SET_LABEL}=${name}` }))
    await modify(store, STACKS, metadata, (stack) => withAnnotations(stack, annotationFor('refresh')));
}

function annotationFor(request: Request): Record<string, string> {
  return { [REQUESTS[request]]: timestamp(Date.now()) };
}

function contentOf({ metadata, spec }: Stack | StackSet): string {
  return canonicalJson([
    spec,
    metadata.labels ?? {},
    { ...metadata.annotations, [REQUESTS.retry]: undefined, [REQUESTS.refresh]: undefined },
  ]);
}
