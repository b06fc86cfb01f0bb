import {
  ALLOW_NAMESPACES_ANNOTATION,
  ALLOW_PREVIEWS_ANNOTATION,
  keyOf,
  type Ref,
  type Resource,
} from '../meta/resource';
import type { Stack } from './stack';

export interface Dependency extends Ref {
  /** If true, the dependency is ignored while the named Stack does not exist. */
  optional: boolean;
}

/** Returns the Stacks that `dependsOn` and `varsFrom` name, without duplicates. */
export function dependenciesOf({ metadata, spec }: Stack): Dependency[] {
  const named = [
    ...(spec.dependsOn ?? []).map((ref) => ({ ...ref, optional: false })),
    ...(spec.varsFrom ?? []).flatMap(({ stackRef, optional = false }) => (stackRef ? [{ ...stackRef, optional }] : [])),
  ];
  const found = new Map<string, Dependency>();
  for (const { name, namespace = metadata.namespace, optional } of named) {
    const key = keyOf({ namespace, name });
    found.set(key, { namespace, name, optional: optional && found.get(key)?.optional !== false });
  }
  return [...found.values()];
}

/** Whether Stacks in `namespace` may refer to the given Stack or Flux source. */
export function allowsReferencesFrom(object: Resource, namespace: string): boolean {
  return grants(object, ALLOW_NAMESPACES_ANNOTATION, namespace);
}

/** Whether the pull requests of `namespace` may preview the given Stack, and show its plan. */
export function allowsPreviewsFrom(stack: Stack, namespace: string): boolean {
  return grants(stack, ALLOW_PREVIEWS_ANNOTATION, namespace);
}

function grants({ metadata }: Resource, annotation: string, namespace: string): boolean {
  const allowed = metadata.annotations?.[annotation]?.split(/[\s,]+/) ?? [];
  return metadata.namespace === namespace || allowed.includes(namespace) || allowed.includes('*');
}

/**
 * Whether any dependency has completed a new Run (its `status.settled.run` has changed) since the given Stack last read
 * that dependency's outputs. If so, the given Stack may be about to plan again, and its Ready condition cannot be
 * relied on.
 */
export function hasUnreadDependencyChange({ status }: Stack, find: (key: string) => Stack | undefined): boolean {
  return Object.entries(status?.dependencies ?? {}).some(([key, seen]) => {
    const other = find(key);
    return other !== undefined && (other.status?.settled?.run ?? '') !== seen;
  });
}
