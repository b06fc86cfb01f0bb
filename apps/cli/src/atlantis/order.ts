import { pathFrom } from './engine-flags';
import type { Project } from './projects';

/** The most entries that a Stack's `dependsOn` may have. */
const MAX_DEPENDENCIES = 64;

const groupOf = ({ config }: Project): number => config.execution_order_group ?? 0;

/** Returns the projects that each project waits for. Adds a remark to each project whose order cannot be kept. */
export function dependenciesOf(projects: Project[]): Map<Project, Project[]> {
  const dependencies = new Map<Project, Project[]>();
  for (const project of projects) {
    // A pull request has one base branch, so Atlantis never orders the projects of different branches.
    const peers = projects.filter(({ branch }) => branch === project.branch);
    const named = (project.config.depends_on ?? []).flatMap((name) => {
      const found = peers.find(({ config }) => config.name === name);
      if (!found) project.blockers.push(`depends_on names ${name}, which is not among the converted projects`);
      return found ?? [];
    });
    dependencies.set(project, [...new Set([...named, ...earlierThan(project, peers, named)])]);
  }
  for (const project of projects) {
    if (waitsForItself(project, dependencies))
      project.blockers.push('depends_on and execution_order_group make this Stack wait for itself');
  }
  return dependencies;
}

/** Returns the group before the project's own. That group waits for the groups before it in turn. */
function earlierThan(project: Project, peers: Project[], named: Project[]): Project[] {
  const earlier = peers.filter((peer) => groupOf(peer) < groupOf(project));
  const last = Math.max(...earlier.map(groupOf));
  const group = earlier.filter((peer) => groupOf(peer) === last);
  if (new Set([...named, ...group]).size <= MAX_DEPENDENCIES) return group;
  project.notes.push(
    `dependsOn cannot list all of execution_order_group ${last}, so of the earlier projects it has only those in depends_on or when_modified`,
  );
  // terragrunt-atlantis-config lists the terragrunt.hcl of each dependency in when_modified.
  const watched = (project.config.autoplan?.when_modified ?? []).map((pattern) => pathFrom(project.dir, pattern));
  const folders = new Set(watched.map((path) => path?.replace(/\/[^/]*$/, '')));
  return earlier.filter(({ dir }) => folders.has(dir));
}

function waitsForItself(project: Project, dependencies: Map<Project, Project[]>): boolean {
  // Iterating over a Set also visits the entries that are added meanwhile.
  const reached = new Set(dependencies.get(project));
  for (const each of reached) for (const next of dependencies.get(each) ?? []) reached.add(next);
  return reached.has(project);
}
