import { pathFrom } from './engine-flags';
import type { Project } from './projects';

/** The most entries that a Stack's `watchPaths` may have. */
const MAX_WATCH_PATHS = 64;

/**
 * Converts `when_modified`. Where a pattern has no exact equivalent, the Stack watches more, because an extra plan is
 * harmless and a missed one is not. Returns undefined if the Stack must watch the whole repository.
 */
export function watchPathsOf({ config, dir, notes }: Project): string[] | undefined {
  const patterns = (config.autoplan?.when_modified ?? []).map((pattern) => pattern.trim());
  const excluded = patterns.filter((pattern) => pattern.startsWith('!'));
  if (excluded.length > 0) notes.push(`watchPaths cannot exclude ${excluded.join(', ')}, so such changes are planned`);
  if (dir === '.') return undefined;
  // By default Atlantis misses a change to a shared module, unless the server follows modules, which is not known here.
  if (patterns.length === 0) {
    notes.push('It has no when_modified, so it plans every commit. Set watchPaths to its modules, or use a StackSet');
    return undefined;
  }

  const outside = patterns
    .filter((pattern) => !excluded.includes(pattern))
    .flatMap((pattern) => {
      // Atlantis reads even a pattern that starts with a slash from the project's folder.
      const path = pathFrom(dir, `./${pattern}`.replace(/\[[^\]]*\]/g, '?'));
      if (path === undefined) notes.push(`when_modified ${pattern} is left out, because it is outside the repository`);
      // Atlantis lets `**.tf` match in any subfolder, but in watchPaths `**` must be a whole segment.
      return path?.replace(/(?<=^|\/)\*\*(?=[^/])/g, '**/*') ?? [];
    })
    .filter((path) => !path.startsWith(`${dir}/`));
  const paths = [...new Set([dir, ...outside])];
  if (paths.length <= MAX_WATCH_PATHS) return paths;
  notes.push(`The Stack watches every file, because when_modified has more than ${MAX_WATCH_PATHS} patterns`);
  return undefined;
}
