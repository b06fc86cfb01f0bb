import { matchesGlob, normalPath } from '@terrapulse/inputs';

export const namesOf = (path: string): string[] => (path === '.' ? [] : path.split('/'));

/** Whether a pattern matches the folder, or a folder above it. The pattern "." matches only the source's root. */
export function covers(pattern: string, folder: string): boolean {
  const names = namesOf(normalPath(pattern));
  return names.length === 0 ? folder === '.' : matchesGlob([...names, '**'], namesOf(folder));
}

export function isWithin(folder: string, path: string): boolean {
  return folder === '.' || path === folder || path.startsWith(`${folder}/`);
}
