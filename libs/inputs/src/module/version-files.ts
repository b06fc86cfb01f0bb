// Reads the files in which version managers pin a program's version. The files and their order are those of tenv:
// https://github.com/tofuutils/tenv#project-binaries
import { posix } from 'node:path';
import { clip, decode } from '@terrapulse/text';
import { ancestorsAndSelf } from './watch-paths';

/** Each program's version files. Within one folder, an earlier file takes precedence. */
const VERSION_FILES = {
  tofu: ['.opentofu-version', '.tool-versions'],
  terraform: ['.terraform-version', '.tfswitchrc', '.tool-versions'],
  terragrunt: ['.terragrunt-version', '.tgswitchrc', '.tool-versions'],
};
const MAX_VALUE_LENGTH = 256;

export type ProgramName = keyof typeof VERSION_FILES;

/** Returns every path at which a version file applies to the module in `folder`, with the nearest folder first. */
export function versionFilePaths(folder: string, program?: ProgramName): string[] {
  const names = program ? VERSION_FILES[program] : Object.values(VERSION_FILES).flat();
  return foldersUpFrom(folder).flatMap((each) => names.map((name) => posix.join(each, name)));
}

/** Returns `folder` and its parents, up to the source's root. */
export function foldersUpFrom(folder: string): string[] {
  return [...new Set(ancestorsAndSelf(folder))].reverse();
}

/**
 * Returns what a version file says about the program's version. Returns undefined for a `.tool-versions` that does not
 * list the program, and an empty string for a file that is meant for the program but gives no version.
 */
export function versionIn(path: string, content: Buffer, program: ProgramName): string | undefined {
  const lines = decode(content, { fatal: false })
    .split('\n')
    .map((line) => line.replace(/#.*/s, '').trim())
    .filter(Boolean);
  if (posix.basename(path) !== '.tool-versions') return clip(lines[0] ?? '', MAX_VALUE_LENGTH);
  // Each line of asdf's `.tool-versions` has a program's name, and then its versions in order of preference.
  const names = program === 'tofu' ? ['opentofu', 'tofu'] : [program];
  const words = lines.map((line) => line.split(/\s+/)).find(([first = '']) => names.includes(first));
  return words && clip(words[1] ?? '', MAX_VALUE_LENGTH);
}
