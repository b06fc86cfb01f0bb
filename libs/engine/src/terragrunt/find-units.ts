import { realpath, writeFile } from 'node:fs/promises';
import { posix } from 'node:path';
import type { Engine } from '../commands/engine';
import { explainFailure } from '../output/explain';
import type { Progress } from '../progress/progress';

/** A unit as `terragrunt find` lists it. Every path is relative to the source's root. */
export interface FoundUnit {
  path: string;
  dependencies: string[];
  /** The files that the unit includes. */
  includes: string[];
  /** The files that Terragrunt read to parse the unit. It leaves out those read with `file()`. */
  reading: string[];
  /** True if the unit's `exclude` block keeps `terragrunt run --all` from planning or applying it. */
  isExcluded: boolean;
  /** Why Terragrunt could not parse the unit. The lists may then be incomplete. */
  problem?: string;
}

interface Listed {
  type: string;
  path: string;
  dependencies?: string[];
  include?: Record<string, string>;
  reading?: string[];
  exclude?: { if: boolean; actions: string[] | null };
}

interface Finder {
  engine: Engine;
  progress: Progress;
  /** A file outside the source, which `findUnits` may overwrite. */
  filtersFile: string;
}

/** `find` lists a unit that it cannot parse like any other, and exits with 0. Only this line of its debug log tells. */
const SUPPRESSED = 'Suppressed parsing errors ';
const EXCLUDING_ACTIONS = ['all', 'all_except_output', 'plan', 'apply'];
/** Up to this many units that all seem to fail are parsed one by one, so that each gets its own error. */
const MAX_PARSED_ALONE = 8;

/** Describes the units in these folders. This evaluates their configuration, including any `run_cmd`, and no other's. */
export async function findUnits(paths: string[], finder: Finder): Promise<FoundUnit[]> {
  const { units, errors } = await find(paths, finder);
  const [first] = errors;
  if (first === undefined) return units;
  // Each unit that fails logs one error, but the error names a file, which several units may share.
  if (paths.length === 1 || (errors.length >= paths.length && paths.length > MAX_PARSED_ALONE)) {
    const ownError = (path: string): string | undefined =>
      errors.find((error) => error.startsWith(posix.join(path, 'terragrunt.hcl')));
    return units.map((unit) => ({ ...unit, problem: ownError(unit.path) ?? first }));
  }
  const middle = paths.length >> 1;
  return [...(await findUnits(paths.slice(0, middle), finder)), ...(await findUnits(paths.slice(middle), finder))];
}

async function find(
  paths: string[],
  { engine, progress, filtersFile }: Finder,
): Promise<{ units: FoundUnit[]; errors: string[] }> {
  const root = await realpath(engine.rootDir);
  const filterOf = (path: string): string => (path === '.' ? '{.}' : `{./${path.replace(/[*?[\]{}\\]/g, '\\$&')}}`);
  await writeFile(filtersFile, paths.map(filterOf).join('\n'));
  const result = await engine.find(root, filtersFile, 'debug');
  // The debug log may contain secrets, so the error to show comes from a second attempt without it.
  if (result.code !== 0) throw explainFailure('plan', await engine.find(root, filtersFile, 'info'), progress);
  const lines = result.output.split('\n');
  const log = lines.filter((line) => line.startsWith('{') && line.includes(SUPPRESSED));
  const messages = log.map((line) => (JSON.parse(line) as { msg: string }).msg.replaceAll(`${root}/`, ''));
  // Output of `run_cmd` may come before the list, which is the last thing that starts a line with a bracket.
  const start = lines.findLastIndex((line) => line === '[' || line === '[]');
  const json = lines.slice(start).filter((line) => /^[[\] ]/.test(line));
  return {
    units: (JSON.parse(json.join('\n')) as Listed[]).filter(({ type }) => type === 'unit').map(unitOf),
    errors: messages.map((message) => message.replace(SUPPRESSED, '')),
  };
}

function unitOf({ path, dependencies = [], include = {}, reading = [], exclude }: Listed): FoundUnit {
  const isExcluded = exclude?.if === true && EXCLUDING_ACTIONS.some((action) => exclude.actions?.includes(action));
  return { path, dependencies, includes: Object.values(include), reading, isExcluded };
}
