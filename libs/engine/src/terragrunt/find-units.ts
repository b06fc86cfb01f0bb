import { realpath } from 'node:fs/promises';
import { join, posix } from 'node:path';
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
  /** Why Terragrunt could not parse the unit. The lists may then be incomplete. */
  problem?: string;
}

interface Listed {
  type: string;
  path: string;
  dependencies?: string[];
  include?: Record<string, string>;
  reading?: string[];
}

/** `find` lists a unit that it cannot parse like any other, and exits with 0. Only this line of its debug log tells. */
const SUPPRESSED = 'Suppressed parsing errors ';

/** Lists the units in the source. This evaluates their configuration, including any `run_cmd`. */
export async function findUnits(engine: Engine, progress: Progress): Promise<FoundUnit[]> {
  const root = await realpath(engine.rootDir);
  const find = async (folder: string): Promise<{ listed: Listed[]; errors: string[] }> => {
    const result = await engine.find(join(root, folder), 'debug');
    // The debug log may contain secrets, so the error to show comes from a second attempt without it.
    if (result.code !== 0) throw explainFailure('plan', await engine.find(join(root, folder), 'info'), progress);
    const lines = result.output.split('\n');
    const log = lines.filter((line) => line.startsWith('{') && line.includes(SUPPRESSED));
    const messages = log.map((line) => (JSON.parse(line) as { msg: string }).msg.replaceAll(`${root}/`, ''));
    // Output of `run_cmd` may come before the list, which is the last thing that starts a line with a bracket.
    const start = lines.findLastIndex((line) => line === '[' || line === '[]');
    const json = lines.slice(start).filter((line) => /^[[\] ]/.test(line));
    return {
      listed: JSON.parse(json.join('\n')) as Listed[],
      errors: messages.map((message) => message.replace(SUPPRESSED, '')),
    };
  };

  const { listed, errors } = await find('.');
  const units = listed.filter(({ type }) => type === 'unit').map(unitOf);
  const isIn = (file: string) => (error: string) => error.startsWith(`${file}:`);
  const unexplained = new Set(errors.keys());
  for (const unit of units) {
    const index = errors.findIndex(isIn(posix.join(unit.path, 'terragrunt.hcl')));
    if (unexplained.delete(index)) unit.problem = errors[index];
  }
  // An error in a shared file does not say which units it stopped, so each unit that it may concern is parsed alone.
  const shared = errors.filter((_, index) => unexplained.has(index));
  for (const unit of shared.length > 0 ? units : []) {
    const files = [...unit.includes, ...unit.reading];
    if (files.length === 0 || files.some((file) => shared.some(isIn(file))))
      unit.problem ??= (await find(unit.path)).errors[0];
  }
  return units;
}

function unitOf({ path, dependencies = [], include = {}, reading = [] }: Listed): FoundUnit {
  return { path, dependencies, includes: Object.values(include), reading };
}
