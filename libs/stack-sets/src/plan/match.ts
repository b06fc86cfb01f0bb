import { posix } from 'node:path';
import { HOLD_FIRST_PLAN_ANNOTATION, VARIANT_ANNOTATION, type KeptName, type Stack } from '@terrapulse/api';
import { normalPath } from '@terrapulse/inputs';
import { isWithin } from '../patterns';
import type { Scan } from '../scan/scan';
import { withBreaks } from '../with-breaks';
import { hasVanished, isProposed, originOf, pathOf } from './generated';
import { nameFor, type Entry, type ValidSet } from './render';

export interface Member extends Entry {
  stack: Stack | undefined;
  /** The name of `stack`, or the name that a new Stack would get. */
  name: string;
  /** The path after which the location of the state is named. */
  origin: string;
  /** True if `name` and `origin` come from the folder's Stack, or from one that it has had. */
  isKnown: boolean;
}

export interface Matching {
  members: Member[];
  /** The set's Stacks that have no folder. Those of folders that could not be read are in neither list. */
  unmatched: Stack[];
  keptNames: KeptName[];
}

export const variantOf = ({ metadata }: Stack): string | undefined => metadata.annotations?.[VARIANT_ANNOTATION];
const keyOf = (path: string, variant = ''): string => `${path}\0${variant}`;

/**
 * Pairs the scanned folders with the set's Stacks. A Stack belongs to the folder at its path, whatever its name, and
 * follows `spec.renames` if that folder has gone.
 */
export async function matchStacks(set: ValidSet, scan: Scan, owned: Stack[]): Promise<Matching> {
  const entries = [...scan.folders].flatMap(([path, root]) =>
    root.type === 'root' ? root.variants.map((variant): Entry => ({ path, variant, root })) : [],
  );
  const byKey = new Map<string, Stack>();
  const undecided = new Set<Stack>();
  const ranked = owned.toSorted((a, b) => rankOf(a) - rankOf(b) || a.metadata.name.localeCompare(b.metadata.name));
  for (const stack of ranked) {
    const path = currentPathOf(stack, set, scan);
    const key = keyOf(path, variantOf(stack));
    if ((scan.folders.get(path)?.type ?? 'root') !== 'root') undecided.add(stack);
    else if (!byKey.has(key)) byKey.set(key, stack);
  }
  const remembered = (set.status?.keptNames ?? []).filter(({ path }) => scan.withCode.has(path));
  const kept = new Map(remembered.map((one) => [keyOf(one.path, one.variant), one]));
  const members: Member[] = [];
  for await (const entry of withBreaks(entries)) {
    const { path, variant, root } = entry;
    const key = keyOf(path, variant.name);
    const stack = byKey.get(key);
    const isReal = stack !== undefined && !isProposed(stack);
    if (root.objection && (!isReal || root.objection.type === 'exclude')) continue;
    const usual = nameFor(set, entry);
    const name = stack?.metadata.name ?? kept.get(key)?.stack ?? usual;
    const origin = stack ? originOf(stack) : (kept.get(key)?.origin ?? path);
    members.push({ ...entry, stack, name, origin, isKnown: isReal || kept.has(key) });
    if (name === usual && origin === path) kept.delete(key);
    else kept.set(key, { path, variant: variant.name, stack: name, origin });
  }
  const matched = new Set(members.map(({ stack }) => stack));
  const unmatched = owned.filter((stack) => !matched.has(stack) && !undecided.has(stack));
  return { members, unmatched, keptNames: [...kept.values()] };
}

/** Of two Stacks for one folder, the lower rank wins. One that may be a duplicate loses until it has been applied. */
function rankOf(stack: Stack): number {
  if (isProposed(stack)) return 3;
  const isHeld = stack.metadata.annotations?.[HOLD_FIRST_PLAN_ANNOTATION] !== undefined;
  if (isHeld && stack.status?.lastAppliedRevision === undefined) return 2;
  return hasVanished(stack) ? 1 : 0;
}

/** Returns where a Stack's folder is now. A rename counts only once the old folder has gone and the new one exists. */
export function currentPathOf(stack: Stack, { spec }: ValidSet, scan: Scan): string {
  const path = pathOf(stack);
  if (scan.withCode.has(path)) return path;
  let renamed = path;
  for (const { from, to } of spec.renames ?? []) {
    if (isWithin(normalPath(from), renamed)) renamed = normalPath(posix.join(to, posix.relative(from, renamed)));
    if (scan.folders.has(renamed)) return renamed;
  }
  return path;
}
