import { ALLOW_NAMESPACES_ANNOTATION, keyOf, type Ref, type Resource } from './resource';
import type { Stack } from './stack';

export interface Dependency extends Ref {
  /** It counts only while it exists. */
  optional: boolean;
}

/** The Stacks that `dependsOn` and `varsFrom` name, each once. */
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

/** Whether Stacks in `namespace` may refer to this Stack or source. */
export function grants({ metadata }: Resource, namespace: string): boolean {
  const allowed = metadata.annotations?.[ALLOW_NAMESPACES_ANNOTATION]?.split(/[\s,]+/) ?? [];
  return metadata.namespace === namespace || allowed.includes(namespace) || allowed.includes('*');
}

/** Whether a dependency has changed since this Stack last read its outputs. If so, its Ready may be about to end. */
export function hasUnreadNews({ status }: Stack, find: (key: string) => Stack | undefined): boolean {
  return Object.entries(status?.dependencies ?? {}).some(([key, seen]) => {
    const other = find(key);
    return other !== undefined && (other.status?.settled?.run ?? '') !== seen;
  });
}
