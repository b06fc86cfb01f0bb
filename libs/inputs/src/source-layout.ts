import { posix } from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { clip, FailureError } from '@terrapulse/api';

/** Linux takes no longer path, and follows no more links in one. */
export const MAX_PATH_LENGTH = 4096;
const MAX_LINKS_FOLLOWED = 40;
/** Work on a path grows with the square of its depth. */
const MAX_DEPTH = 100;
const LINKS_AT_A_TIME = 100;

/** As entries have it. The root is ".". */
export function normalPath(path: string): string {
  return posix.normalize(path).replace(/\/$/, '');
}

export function isOutside(path: string): boolean {
  return posix.isAbsolute(path) || path === '..' || path.startsWith('../');
}

/** Refuses files that would not be unpacked just where their paths say. An archive or a git tree can hold any names. */
export function checkPaths(what: string, paths: string[]): void {
  const hint = 'Publish the source again without it.';
  for (const path of paths) {
    if (isTooLong(path)) throw invalid(what, `the path ${clip(path, 200)} is too long or too deep`, hint);
    if (/(^|\/)\.{0,2}(\/|$)|\0/.test(path)) throw invalid(what, `"${path}" is no path within the source`, hint);
  }
  // With the lowest character for "/", what is in a folder sorts right after the folder's own name.
  const sorted = paths.map((path) => `${path.replaceAll('/', '\0')}\0`).sort();
  const clash = sorted.find((path, index) => sorted[index + 1]?.startsWith(path));
  if (clash === undefined) return;
  throw invalid(what, `${clash.slice(0, -1).replaceAll('\0', '/')} is there twice, or is also a folder`, hint);
}

/**
 * Takes each symlink's target, and gives where that is from the source's root. One that leads outside is refused.
 * Leaving it out could hide a .tf file, and so plan to destroy what that declares.
 */
export async function placeLinks(what: string, targets: Map<string, string>): Promise<Map<string, string>> {
  const refuse = (link: string, why: string): FailureError =>
    invalid(
      what,
      `the symlink ${link} points to ${clip(targets.get(link) ?? '', 200)}, which ${why}`,
      'Replace the link with the file, or use a source that holds both and set spec.path.',
    );
  /** Undefined for a link that leads nowhere, as one in a loop does. */
  const ends = new Map<string, string | undefined>();
  // Step by step as the kernel does, because after a link ".." is the folder above its target.
  const endOf = (link: string, followed: number): string | undefined => {
    if (ends.has(link)) return ends.get(link);
    const target = targets.get(link) ?? '';
    // tar ends a name at a NUL.
    if (posix.isAbsolute(target) || target.includes('\0')) throw refuse(link, 'is outside the source');
    if (isTooLong(target) || followed > MAX_LINKS_FOLLOWED) throw refuse(link, 'is too long a way to follow');
    ends.set(link, undefined);
    let at: string | undefined = posix.dirname(link);
    for (const name of target.split('/').filter((step) => step !== '' && step !== '.')) {
      if (name === '..' && at === '.') throw refuse(link, 'is outside the source');
      at = name === '..' ? posix.dirname(at) : at === '.' ? name : `${at}/${name}`;
      if (targets.has(at)) at = endOf(at, followed + 1);
      if (at === undefined) return undefined;
    }
    ends.set(link, at);
    return at;
  };
  const places = new Map<string, string>();
  for (const [link, target] of targets) {
    if (places.size % LINKS_AT_A_TIME === LINKS_AT_A_TIME - 1) await breathe();
    endOf(link, 1);
    const place = normalPath(posix.join(posix.dirname(link), target));
    if (isOutside(place)) throw refuse(link, 'is outside the source');
    places.set(link, place);
  }
  return places;
}

function isTooLong(path: string): boolean {
  return path.length > MAX_PATH_LENGTH || path.split('/').length > MAX_DEPTH;
}

function invalid(what: string, problem: string, hint: string): FailureError {
  return new FailureError('InvalidSpec', { stage: 'source', message: `In ${what}, ${problem}.`, hint });
}
