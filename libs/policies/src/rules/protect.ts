import { blockOfResource } from '@terrapulse/text';
import type { Removal } from '../input';

const VERBS: Record<string, string> = { delete: 'deletes', forget: 'forgets', replace: 'replaces' };

/**
 * Returns a sentence for each protected resource that the plan removes. A move to an unprotected address counts too,
 * because the next plan could then delete the resource freely.
 */
export function protectedRemovals(patterns: string[], removals: Removal[]): string[] {
  const isProtected = (address: string): boolean => patterns.some((pattern) => matchesAddress(pattern, address));
  return removals.flatMap(({ address, action, to = address }) => {
    if (action === 'move')
      return isProtected(address) && !isProtected(to)
        ? `The plan moves ${address}, which is protected, to ${to}, which is not.`
        : [];
    return isProtected(address) || isProtected(to)
      ? `The plan ${VERBS[action] ?? 'may remove'} ${address}, which is protected.`
      : [];
  });
}

/**
 * Whether the pattern matches whole parts of the address, at any depth of modules. So `aws_db_instance.*` matches
 * `module.db.aws_db_instance.main`, and `module.db` matches everything in that module. A pattern may leave out
 * the instance keys.
 */
export function matchesAddress(pattern: string, address: string): boolean {
  const pieces = pattern.trim().split('*');
  return matchesParts(pieces, address) || matchesParts(pieces, blockOfResource(address));
}

/** This uses no regular expression, because a pattern with many `*` could make one backtrack for minutes. */
function matchesParts(pieces: string[], address: string): boolean {
  let from = 0;
  return pieces.every((piece, index) => {
    const fits = (at: number): boolean =>
      (index > 0 || at === 0 || address[at - 1] === '.') &&
      (index < pieces.length - 1 || ['.', '[', undefined].includes(address[at + piece.length]));
    for (let at = from; at + piece.length <= address.length; at++) {
      if (!address.startsWith(piece, at) || !fits(at)) continue;
      from = at + piece.length;
      return true;
    }
    return false;
  });
}
