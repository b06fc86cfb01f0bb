import { setImmediate as nextTurn } from 'node:timers/promises';
import { FailureError } from '@terrapulse/failures';
import { blockOfResource } from '@terrapulse/text';
import type { Removal } from '../input';

/** A plan may remove many thousands of resources, so the event loop gets a turn after this many. */
const REMOVALS_IN_A_TURN = 100;
const VERBS: Record<string, string> = { delete: 'deletes', forget: 'forgets', replace: 'replaces' };

const PART = /^[\p{L}\p{N}_*-]+$/u;

/** Throws `PolicyFailed` for a pattern that no address can match, such as a regular expression or a list. */
export function requireValidPatterns(patterns: string[]): void {
  for (const [index, pattern] of patterns.entries()) {
    const parts = blockOfResource(pattern.trim().replaceAll('[*]', '')).split('.');
    if (parts[0] !== 'resource' && parts.every((part) => PART.test(part))) continue;
    throw new FailureError('PolicyFailed', {
      message: `spec.protect[${index}] can match no resource: ${pattern}`,
      hint: 'Give one address as a plan prints it, such as module.db.aws_db_instance.main. The only wildcard is *.',
    });
  }
}

/**
 * Returns a sentence for each protected resource that the plan removes. A move to an unprotected address counts too,
 * because the next plan could then delete the resource freely.
 */
export async function protectedRemovals(patterns: string[], removals: Removal[]): Promise<string[]> {
  const isProtected = matcherOf(patterns);
  const sentences: string[] = [];
  for (const [index, { address, action, to = address }] of removals.entries()) {
    if (index % REMOVALS_IN_A_TURN === REMOVALS_IN_A_TURN - 1) await nextTurn();
    const [before, after] = [isProtected(address), to !== address && isProtected(to)];
    if (action === 'move' && before && !after)
      sentences.push(`The plan moves ${address}, which is protected, to ${to}, which is not.`);
    if (action !== 'move' && (before || after))
      sentences.push(`The plan ${VERBS[action] ?? 'may remove'} ${address}, which is protected.`);
  }
  return sentences;
}

/**
 * Returns a test of whether a pattern matches whole parts of the address, at any depth of modules. So `aws_db_instance.*` matches
 * `module.db.aws_db_instance.main`, and `module.db` matches everything in that module. A pattern may leave out
 * the instance keys.
 */
export function matcherOf(patterns: string[]): (address: string) => boolean {
  const split = patterns.map((pattern) => pattern.trim().replaceAll('[*]', '').split('*'));
  return (address) =>
    [...new Set([address, blockOfResource(address)])].some((form) =>
      split.some((pieces) => matchesParts(pieces, form)),
    );
}

/** This uses no regular expression, because a pattern with many `*` could make one backtrack for minutes. */
function matchesParts(pieces: string[], address: string): boolean {
  let from = 0;
  return pieces.every((piece, index) => {
    const fits = (at: number): boolean =>
      (index > 0 || at === 0 || address[at - 1] === '.') &&
      (index < pieces.length - 1 || ['.', '[', undefined].includes(address[at + piece.length]));
    let at = address.indexOf(piece, from);
    while (at >= 0 && !fits(at)) at = at < address.length ? address.indexOf(piece, at + 1) : -1;
    from = at + piece.length;
    return at >= 0;
  });
}
