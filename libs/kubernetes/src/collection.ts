import type { Resource, ResourceType } from '@terrapulse/api';
import type { Scope } from '@terrapulse/platform';
import type { ApiClient } from './api-client';

export interface Selection extends Scope {
  fieldSelector?: string;
  signal?: AbortSignal;
}

interface Page<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[] | null;
}

const PAGE_SIZE = '500';

export function pathOf(type: ResourceType, namespace?: string, name?: string): string {
  const root = type.apiVersion.includes('/') ? `/apis/${type.apiVersion}` : `/api/${type.apiVersion}`;
  // An object that belongs to no namespace has an empty one.
  const scope = !namespace ? '' : `/namespaces/${encodeURIComponent(namespace)}`;
  return `${root}${scope}/${type.plural}${name === undefined ? '' : `/${encodeURIComponent(name)}`}`;
}

export function describeScope(type: ResourceType, { namespace }: Scope): string {
  return `${type.plural} in ${namespace === undefined ? 'all namespaces' : `namespace ${namespace}`}`;
}

/** Gives listed and watched objects one shape, without the bulk of `managedFields`, which an update may omit. */
export function normalise<T extends Resource>(type: ResourceType<T>, object: T): T {
  const { managedFields, ...metadata } = object.metadata as T['metadata'] & { managedFields?: unknown };
  return { ...object, apiVersion: type.apiVersion, kind: type.kind, metadata };
}

/** Reads every page, and returns the version from which a watch carries on. `keep` sees each object as its page comes. */
export async function listAll<T extends Resource>(
  client: ApiClient,
  type: ResourceType<T>,
  selection: Selection,
  keep: (object: T) => T = (object) => object,
): Promise<{ objects: T[]; version: string }> {
  const { namespace, withLabel, fieldSelector, metadataOnly, signal } = selection;
  const objects: T[] = [];
  let next: string | undefined;
  for (;;) {
    const page: Page<T> = await client.json({
      method: 'GET',
      path: pathOf(type, namespace),
      operation: `list ${describeScope(type, selection)}`,
      query: { limit: PAGE_SIZE, continue: next, labelSelector: withLabel, fieldSelector },
      as: metadataOnly ? 'PartialObjectMetadataList' : undefined,
      signal,
    });
    for (const item of page.items ?? []) objects.push(keep(normalise(type, item)));
    next = page.metadata.continue;
    if (!next) return { objects, version: page.metadata.resourceVersion };
  }
}
