import { readdir, readlink, realpath } from 'node:fs/promises';
import { isAbsolute, join, relative } from 'node:path';
import { FailureError } from '@terrapulse/api/reasons';

/** As many as Linux follows. */
const MAX_LINKS = 40;

/**
 * Whether `path`, from `root`, really is within it. Its text cannot tell: `..` after a symlink goes up from where
 * that leads. It need not exist, since a write would create it.
 */
export async function isWithin(root: string, path: string): Promise<boolean> {
  const top = await realpath(root);
  const steps = path.split('/');
  let here = top;
  for (let links = 0, step = steps.shift(); step !== undefined; step = steps.shift()) {
    const next = join(here, step);
    if (relative(top, next) === '..') return false;
    const target = await readlink(next).catch(() => undefined);
    // A loop leads nowhere.
    if (target !== undefined && ++links > MAX_LINKS) return true;
    if (target === undefined) here = next;
    else if (isAbsolute(target)) return false;
    else steps.unshift(...target.split('/'));
  }
  return !isAbsolute(path);
}

/** The agent writes and removes files in the source, and a link would carry that elsewhere. */
export async function refuseOutwardLinks(what: string, root: string, folder = '.'): Promise<void> {
  for (const entry of await readdir(join(root, folder), { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) await refuseOutwardLinks(what, root, path);
    if (!entry.isSymbolicLink() || (await isWithin(root, path))) continue;
    throw new FailureError('InvalidSpec', {
      stage: 'source',
      message: `In ${what}, the symlink ${path} points to ${await readlink(join(root, path))}, which is outside the source.`,
      hint: 'Replace the link with the file that it stands for.',
    });
  }
}
