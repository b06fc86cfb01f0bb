import {
  canonicalJson,
  describeProblem,
  stackSetSpec,
  stackSpec,
  validate,
  type StackSpecInput,
} from '@terrapulse/api';
import { messageOf } from '@terrapulse/text';
import type { Item } from '../manifests/yaml/documents';
import { discovers, stackSetOf } from './autodiscover';
import { parseConfig, type Config } from './config';
import { dependenciesOf } from './order';
import type { PolicyFlags } from './policy';
import { projectsOf, type Project } from './projects';
import type { Converted } from './remarks';
import { findRepository, type Repository, type RepositoryFlags } from './repository';
import { stackSpecOf } from './stack';

export type AtlantisFlags = RepositoryFlags & PolicyFlags;

export interface Conversion {
  /** Valid objects only. */
  objects: Converted[];
  /** Notes on the file as a whole. */
  notes: string[];
}

interface ConvertOptions {
  /** The path of the file that the item was read from. */
  path: string;
  flags: AtlantisFlags;
  /** A message is appended here for everything that gives no object. */
  problems: string[];
}

/** Converts a repo config to a Stack for each project, and to a StackSet if Atlantis discovers projects. */
export async function convertConfig(item: Item, { path, flags, problems }: ConvertOptions): Promise<Conversion> {
  const { placeOf } = item;
  const parsed = parseConfig(item, problems);
  if (!parsed) return { objects: [], notes: [] };
  const { config, unknownFields } = parsed;
  let repository: Repository;
  try {
    repository = await findRepository(path, flags);
  } catch (error) {
    problems.push(`${placeOf([])}: ${messageOf(error)}`);
    return { objects: [], notes: [] };
  }
  if (!config.projects?.length && !discovers(config))
    problems.push(`${placeOf(['autodiscover'])}: there are no projects, and autodiscover is disabled`);

  const projects = await projectsOf(config, { repository, placeOf, problems });
  const objects = stacksOf(projects, (project) => stackSpecOf(project, { config, repository, flags }));
  if (discovers(config)) objects.push({ ...stackSetOf(config, repository, flags), place: placeOf(['autodiscover']) });
  return {
    objects: objects.filter((object) => isValid(object, problems)),
    notes: [
      ...repository.notes,
      ...unknownFields.map((field) => `${field} is ignored, because Atlantis has no such field`),
      ...notesOn(config, flags),
    ],
  };
}

function stacksOf(projects: Project[], specOf: (project: Project) => StackSpecInput): Converted[] {
  const dependencies = dependenciesOf(projects);
  const stacks = projects.map((project) => {
    const spec = specOf(project);
    const { path, workspace, backend, env } = spec;
    return { project, spec, state: canonicalJson([path, workspace, backend?.configFiles, backend?.config, env]) };
  });
  return stacks.map(({ project, spec, state }) => {
    const { place, stackName: name, notes, blockers } = project;
    // Atlantis lets projects share a state, but two Stacks would undo each other's applies.
    const twin = stacks.find((other) => other.project !== project && other.state === state)?.project;
    if (twin)
      blockers.push(`Stack ${twin.stackName} has the same folder, workspace and backend, and so the same state`);
    const dependsOn = (dependencies.get(project) ?? []).map(({ stackName }) => ({ name: stackName }));
    return {
      kind: 'Stack',
      place,
      name,
      spec: { ...spec, ...(dependsOn.length > 0 && { dependsOn }), ...(blockers.length > 0 && { suspend: true }) },
      notes: [...new Set(notes)],
      blockers: [...new Set(blockers)],
    };
  });
}

function isValid({ kind, name, place, spec }: Converted, problems: string[]): boolean {
  const result = kind === 'Stack' ? validate(stackSpec, spec) : validate(stackSetSpec, spec);
  if (!result.valid)
    problems.push(...result.problems.map((problem) => `${place}: ${kind} ${name}: spec.${describeProblem(problem)}`));
  return result.valid;
}

function notesOn({ automerge, policies }: Config, { previews }: PolicyFlags): string[] {
  return [
    "The Atlantis server's credentials, environment and repos.yaml are not in this file. Add what the modules need from them",
    previews
      ? "Previews need the forge's token in the Secret forge. As in Atlantis, they use the apply's credentials until you set planAs"
      : 'Pull requests are not planned. To have them planned, use --previews',
    ...(automerge ? ['automerge is not carried over, because applies follow the merge'] : []),
    ...(policies ? ['policies is not carried over'] : []),
  ];
}
