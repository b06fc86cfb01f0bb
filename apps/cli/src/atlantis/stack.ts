import { posix } from 'node:path';
import { suggest, type StackSpecInput, type VarsSource } from '@terrapulse/api';
import type { Config } from './config';
import { settingsOf } from './engine-flags';
import { approvalOf, EXISTING_STATE, previewsOf, type PolicyFlags } from './policy';
import type { Project } from './projects';
import type { Clone, Repository } from './repository';
import { PLAN_FILE } from './run-command';
import { watchPathsOf } from './watch-paths';
import { readWorkflow, type Reading } from './workflow';

interface Context {
  config: Config;
  repository: Repository;
  flags: PolicyFlags;
}

/** Returns the spec of a project's Stack, without its `dependsOn`. Adds what differs to the project's remarks. */
export function stackSpecOf(project: Project, { config, repository, flags }: Context): StackSpecInput {
  const { dir, branch, notes } = project;
  // The clone shows only the files of the branch that is checked out.
  const clone = repository.clone?.branch === branch ? repository.clone : undefined;
  if (clone && !clone.folders.has(dir)) notes.push(`The clone has no module in ${dir}, so the Stack will fail`);

  const reading = readingOf(project, config, repository.clone);
  const { varsFrom, targets, configFiles, lockTimeout, parallelism, upgrade, ...settings } = settingsOf(
    reading.flags,
    dir,
    project,
  );
  // Atlantis's own plan step passes this file after all other arguments, if it exists.
  const file = posix.join(dir, 'env', `${project.workspace}.tfvars`);
  if (reading.plansWith === 'built-in' && !reading.terragrunt && (clone?.files.has(file) ?? true))
    varsFrom.push(clone ? { file } : { file, optional: true });

  const workspace = workspaceOf(project, reading);
  const env = [...reading.env].filter(([name]) => name !== 'TF_WORKSPACE');
  return {
    source: { git: { url: repository.url, branch } },
    path: dir,
    watchPaths: watchPathsOf(project),
    engine: {
      name: reading.engine ?? distributionOf(project),
      version: project.config.terraform_version ?? undefined,
      terragrunt: reading.terragrunt ? {} : undefined,
      parallelism,
      upgrade,
    },
    workspace: workspace === 'default' ? undefined : workspace,
    ...variablesOf(varsFrom),
    // A Stack's `env` expands `$(NAME)`, and reads `$$` as one dollar sign.
    env: unlessEmpty(env.map(([name, value]) => ({ name, value: value.replace(/\$(?=[$(])/g, '$$$$') }))),
    targets: unlessEmpty(targets),
    backend: {
      ...EXISTING_STATE,
      configFiles: unlessEmpty(configFiles),
      config: unlessEmpty(settings.config),
      lockTimeout,
    },
    previews: previewsOf(flags),
    approval: approvalOf(project, { ...flags, applies: reading.applies }),
  };
}

function distributionOf({ config }: Project): 'tofu' | 'terraform' {
  return config.terraform_distribution === 'opentofu' ? 'tofu' : 'terraform';
}

function readingOf(project: Project, { workflows }: Config, clone: Clone | undefined): Reading {
  const { config, dir, workspace, branch, notes, blockers } = project;
  const name = config.workflow || undefined;
  const isDefined = name !== undefined && Object.hasOwn(workflows ?? {}, name);
  const workflow = isDefined ? (workflows?.[name] ?? {}) : undefined;
  const known = Object.entries({
    WORKSPACE: workspace,
    PROJECT_NAME: config.name ?? '',
    REPO_REL_DIR: dir,
    BASE_BRANCH_NAME: branch,
    PLANFILE: PLAN_FILE,
    ATLANTIS_TERRAFORM_DISTRIBUTION: distributionOf(project),
    ATLANTIS_TERRAFORM_VERSION: config.terraform_version,
  }).filter((entry): entry is [string, string] => typeof entry[1] === 'string');
  const reading = readWorkflow(workflow ?? {}, new Map(known), project);
  if (workflow?.policy_check) notes.push('Policy checks are not carried over. Put the conftest files in a Policy');
  if (workflow) return reading;

  if (name !== undefined && name !== 'default') {
    const meant = suggest(name, Object.keys(workflows ?? {}));
    const fix = meant === undefined ? 'Copy' : `If you did not mean ${meant}, copy`;
    blockers.push(
      `The workflow ${name} is not in this file. ${fix} it from the server's repos.yaml, and migrate again`,
    );
  } else if (workflows?.['default'] && name === undefined)
    notes.push("The file's workflow named default is not used, because the project does not name it");
  if (!isTerragruntUnit(project, clone)) return reading;
  // Only a custom workflow can run Terragrunt, so the server must have one.
  notes.push("The Stack runs Terragrunt, without any arguments or variables that the server's workflow adds");
  if (workspace !== 'default')
    blockers.push("Check whether the server's workflow selects the project's workspace. Terragrunt alone does not");
  return { ...reading, terragrunt: true, plansWith: 'run' };
}

/** If the clone lacks the folder, this goes by the signs that terragrunt-atlantis-config leaves. */
function isTerragruntUnit({ config, dir }: Project, clone: Clone | undefined): boolean {
  if (clone?.folders.has(dir)) return clone.files.has(posix.join(dir, 'terragrunt.hcl'));
  return /terragrunt/i.test(config.workflow ?? '') || (config.autoplan?.when_modified ?? []).includes('*.hcl');
}

/**
 * Only Atlantis's own plan step selects the project's workspace. With a `run` step, the workspace merely separates
 * Atlantis's locks and clones, which is what terragrunt-atlantis-config generates workspaces for.
 */
function workspaceOf({ workspace, notes }: Project, reading: Reading): string {
  const unlessSelected = reading.plansWith === 'run' ? (reading.workspace ?? 'default') : workspace;
  const used = reading.env.get('TF_WORKSPACE') ?? unlessSelected;
  if (used !== workspace) notes.push(`The Stack uses the workspace ${used}, since no step selects the project's own`);
  return used;
}

/** The last value of a variable wins. `vars` wins over `varsFrom`, so it can take the plain values that come last. */
function variablesOf(sources: VarsSource[]): Pick<StackSpecInput, 'vars' | 'varsFrom'> {
  const end = sources.findLastIndex(({ file, items }) => file !== undefined || items !== undefined) + 1;
  const vars = Object.fromEntries(sources.slice(end).flatMap(({ values }) => Object.entries(values ?? {})));
  return { varsFrom: unlessEmpty(sources.slice(0, end)), vars: unlessEmpty(vars) };
}

function unlessEmpty<T extends object>(collection: T): T | undefined {
  return Object.keys(collection).length > 0 ? collection : undefined;
}
