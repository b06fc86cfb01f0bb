// Turns what a set generates for a folder into a Stack. The Stack remembers what was generated last. So the set writes
// only when that changes, and does not undo commands such as `terrapulse suspend` or `terrapulse abandon`.
import {
  canonicalJson,
  GROUP,
  PROPOSED_ANNOTATION,
  sha256,
  STACK_SET_LABEL,
  VANISHED_ANNOTATION,
  type DraftMeta,
  type Ref,
  type Stack,
  type StackSpecInput,
} from '@terrapulse/api';
import { normalPath } from '@terrapulse/inputs';
import { z } from 'zod';

export interface Generated {
  labels: Record<string, string>;
  annotations: Record<string, string>;
  spec: StackSpecInput;
  /** The path that the folder had when its Stack was made. The location of the state is worked out from this path. */
  origin: string;
  /** The local modules that the folder calls. If one loses its callers, it is not simply taken for a new root. */
  modules: string[];
}

const GENERATED_ANNOTATION = `${GROUP}/generated`;
/** Keeps the annotation small. */
const MAX_MODULES = 200;

const record = z.object({
  hash: z.string(),
  origin: z.string(),
  modules: z.array(z.string()),
  labels: z.array(z.string()),
  annotations: z.array(z.string()),
  /** True if the set has suspended the Stack, and so may resume it. */
  suspended: z.boolean(),
});
type GenerationRecord = z.infer<typeof record>;

function recordOf({ metadata }: Stack): GenerationRecord | undefined {
  try {
    return record.parse(JSON.parse(metadata.annotations?.[GENERATED_ANNOTATION] ?? ''));
  } catch {
    // A person has handed the Stack to the set, or has edited the annotation.
    return undefined;
  }
}

const hashOf = (generated: Generated): string => sha256(canonicalJson(generated)).slice(0, 16);

export const belongsTo = ({ metadata }: Stack, set: Ref): boolean => metadata.labels?.[STACK_SET_LABEL] === set.name;
export const pathOf = ({ spec }: Stack): string => normalPath(spec.path ?? '.');
export const modulesOf = (stack: Stack): string[] => recordOf(stack)?.modules ?? [];
export const originOf = (stack: Stack): string => recordOf(stack)?.origin ?? pathOf(stack);
export const hasVanished = ({ metadata }: Stack): boolean => metadata.annotations?.[VANISHED_ANNOTATION] !== undefined;
export const isProposed = ({ metadata }: Stack): boolean => metadata.annotations?.[PROPOSED_ANNOTATION] !== undefined;

export function isUpToDate(stack: Stack, generated: Generated): boolean {
  return !hasVanished(stack) && recordOf(stack)?.hash === hashOf(generated);
}

export function newStack(ref: Ref, generated: Generated): { metadata: DraftMeta; spec: StackSpecInput } {
  const { labels, annotations, spec, origin, modules } = generated;
  const noted: GenerationRecord = {
    hash: hashOf(generated),
    origin,
    modules: modules.slice(0, MAX_MODULES),
    labels: Object.keys(labels),
    annotations: Object.keys(annotations),
    suspended: spec.suspend === true,
  };
  const { namespace, name } = ref;
  return {
    metadata: {
      namespace,
      name,
      labels,
      annotations: { ...annotations, [GENERATED_ANNOTATION]: JSON.stringify(noted) },
    },
    spec,
  };
}

/** Returns the Stack with the generated content. A person's labels, annotations, suspension and approval stay. */
export function updatedStack(stack: Stack, generated: Generated): Stack {
  const last = recordOf(stack);
  const { metadata, spec } = newStack(stack.metadata, generated);
  const labels = { ...without(stack.metadata.labels, last?.labels ?? []), ...metadata.labels };
  const stale = [...(last?.annotations ?? []), VANISHED_ANNOTATION];
  const annotations = { ...without(stack.metadata.annotations, stale), ...metadata.annotations };
  const suspend = spec.suspend === true || (last?.suspended ? undefined : stack.spec.suspend);
  const approval = { planId: stack.spec.approval?.planId, ...spec.approval };
  return { ...stack, metadata: { ...stack.metadata, labels, annotations }, spec: { ...spec, suspend, approval } };
}

/** Returns the Stack suspended, and marked as vanished if `why` is given. The rest of its spec is untouched. */
export function suspendedStack(stack: Stack, why: string | undefined): Stack {
  const last = recordOf(stack) ?? {
    hash: '',
    origin: pathOf(stack),
    modules: [],
    labels: [],
    annotations: [],
    suspended: false,
  };
  const noted = { ...last, suspended: last.suspended || stack.spec.suspend !== true };
  const marks = {
    ...(why !== undefined && { [VANISHED_ANNOTATION]: why }),
    [GENERATED_ANNOTATION]: JSON.stringify(noted),
  };
  const metadata = { ...stack.metadata, annotations: { ...stack.metadata.annotations, ...marks } };
  return { ...stack, metadata, spec: { ...stack.spec, suspend: true } };
}

function without(map: Record<string, string> = {}, keys: string[]): Record<string, string> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));
}
