import { posix } from 'node:path';
import { VARIANT_ANNOTATION, type Stack } from '@terrapulse/api';
import { normalPath } from '@terrapulse/inputs';
import { isWithin } from '../patterns';
import type { Scan } from '../scan/scan';
import { withBreaks } from '../with-breaks';
import { isProposed, pathOf } from './generated';
import { nameFor, type Entry, type ValidSet } from './render';

export interface Member extends Entry {
  /** The name of `stack`, or the name that a new Stack would get. */
  name: string;
  stack: Stack | undefined;
}

export const variantOf = ({ metadata }: Stack): string | undefined => metadata.annotations?.[VARIANT_ANNOTATION];
const keyOf = (path: string, variant = ''): string => `${path}\0${variant}`;

/**
 * Pairs the scanned folders with the set's Stacks. A Stack belongs to the folder at its path, whatever its name. If
 * that folder has gone, the Stack follows `spec.renames`, or goes to a new folder that would get the same name.
 * `unmatched` has the Stacks that are left over.
 */
export async function matchStacks(
  set: ValidSet,
  scan: Scan,
  owned: Stack[],
): Promise<{ members: Member[]; unmatched: Stack[] }> {
  const entries = [...scan.folders].flatMap(([path, root]) =>
    root.type === 'root' ? root.variants.map((variant): Entry => ({ path, variant, root })) : [],
  );
  const byKey = new Map<string, Stack>();
  const moved = new Map<string, Stack>();
  const undecided = new Set<Stack>();
  // The oldest Stack of a folder wins, because a newer one can only be a duplicate.
  const age = ({ metadata }: Stack): string => `${metadata.creationTimestamp} ${metadata.name}`;
  const ranked = owned.toSorted(
    (a, b) => Number(isProposed(a)) - Number(isProposed(b)) || age(a).localeCompare(age(b)),
  );
  for (const stack of ranked) {
    const path = currentPathOf(stack, set, scan);
    const key = keyOf(path, variantOf(stack));
    if (scan.folders.get(path)?.type === 'unknown') undecided.add(stack);
    else if (!scan.withCode.has(path) && !isProposed(stack)) moved.set(stack.metadata.name, stack);
    else if (!byKey.has(key)) byKey.set(key, stack);
  }
  const members: Member[] = [];
  for await (const entry of withBreaks(entries)) {
    const own = byKey.get(keyOf(entry.path, entry.variant.name));
    if (entry.root.objection && (!own || isProposed(own))) continue;
    const name = own?.metadata.name ?? nameFor(set, entry);
    const stack = own ?? moved.get(name);
    moved.delete(name);
    members.push({ ...entry, name, stack });
  }
  const matched = new Set(members.map(({ stack }) => stack));
  return { members, unmatched: owned.filter((stack) => !matched.has(stack) && !undecided.has(stack)) };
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
