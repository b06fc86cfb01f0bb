import { posix } from 'node:path';
import { fitName, slugOf, sha256 } from '@terrapulse/api';
import type { Item } from '../manifests/yaml/documents';
import type { Config, ProjectConfig } from './config';
import type { Remarks } from './remarks';
import type { Repository } from './repository';

/** A project with its defaults filled in. An entry whose `dir` is a glob becomes one of these for each folder. */
export interface Project extends Remarks {
  config: ProjectConfig;
  place: string;
  stackName: string;
  dir: string;
  workspace: string;
  branch: string | undefined;
}

interface Context {
  repository: Repository;
  placeOf: Item['placeOf'];
  problems: string[];
}

export async function projectsOf({ projects }: Config, context: Context): Promise<Project[]> {
  const { repository, placeOf, problems } = context;
  const found: Project[] = [];
  for (const [index, config] of (projects ?? []).entries()) {
    const place = placeOf(['projects', index]);
    const branch = branchOf(config, repository);
    const dirs = await foldersOf(config, repository);
    if ('problem' in branch) problems.push(`${place}: ${branch.problem}`);
    if ('problem' in dirs) problems.push(`${place}: ${dirs.problem}`);
    if ('problem' in branch || 'problem' in dirs) continue;
    const workspace = config.workspace || 'default';
    for (const dir of dirs.folders) {
      const folder = dir === '.' ? nameOfRepository(repository) : dir;
      const stackName = stackNameOf(config.name ?? (workspace === 'default' ? folder : `${folder}-${workspace}`));
      const notes = [...branch.notes, ...dirs.notes];
      found.push({ config, place, stackName, dir, workspace, branch: branch.name, notes, blockers: [] });
    }
  }
  return withDistinctNames(found);
}

/** Atlantis takes `/a/`, `./a` and `a` for the same folder. */
export function normalDir(dir: string): string {
  return posix.normalize(`./${dir}`).replace(/\/$/, '');
}

export function nameOfRepository({ url }: Repository): string {
  return stackNameOf(/[^/:]*$/.exec(url.replace(/(\/?\.git)?\/*$/, ''))?.[0] ?? '');
}

const stackNameOf = (text: string): string => fitName(slugOf(text) || 'project');

async function foldersOf(
  { dir }: ProjectConfig,
  { clone }: Repository,
): Promise<{ folders: string[]; notes: string[] } | { problem: string }> {
  const pattern = normalDir(dir);
  if (!/[*?[]/.test(pattern)) return { folders: [pattern], notes: [] };
  if (!clone) return { problem: `dir ${dir} is a glob, so the file must be read from a clone of its repository` };
  const folders = await clone.foldersMatching(pattern);
  if (folders.length === 0) return { problem: `dir ${dir} matches no folder with a module in the clone` };
  return { folders, notes: [`A folder that matches ${dir} later gets no Stack, unless you add one or a StackSet`] };
}

/** A project's `branch` is a pattern for the base branches of pull requests, but a Stack follows one branch. */
function branchOf(
  { branch: pattern }: ProjectConfig,
  { branch }: Repository,
): { name: string | undefined; notes: string[] } | { problem: string } {
  if (!pattern) return { name: branch, notes: [] };
  const source = pattern.slice(1, -1);
  // A plain name comes first, because /main/ also matches a branch such as `maintenance` that happens to be checked out.
  const plain = /^\^?((?:[\w/-]|\\[./-])+)\$?$/.exec(source)?.[1]?.replaceAll('\\', '');
  if (plain !== undefined)
    return {
      name: plain,
      notes: plain === branch ? [] : [`The Stack follows the branch ${plain}, as ${pattern} says`],
    };
  try {
    if (branch !== undefined && new RegExp(source).test(branch)) return { name: branch, notes: [] };
  } catch {
    return { problem: `branch ${pattern} is not a regular expression that can be read here; write it as /NAME/` };
  }
  const tried = branch === undefined ? 'names no single branch' : `does not match ${branch}`;
  return { problem: `branch ${pattern} ${tried}; migrate this project with --branch and a branch that matches` };
}

/** `a/b-c` and `a_b/c` give one name, and the second Stack would replace the first when they are applied. */
function withDistinctNames(projects: Project[]): Project[] {
  const counts = new Map<string, number>();
  for (const { stackName } of projects) counts.set(stackName, (counts.get(stackName) ?? 0) + 1);
  return projects.map((project) => {
    const { stackName, config, dir, workspace, branch, notes } = project;
    if (counts.get(stackName) === 1) return project;
    const hash = sha256(JSON.stringify([config.name, dir, workspace, branch])).slice(0, 6);
    const note = `The name has a suffix, because several projects would be called ${stackName}`;
    return { ...project, stackName: fitName(`${stackName}-h${hash}`), notes: [...notes, note] };
  });
}
