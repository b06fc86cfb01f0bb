import type { UnitExtras } from '../terragrunt/unit-config';
import { takesVariables, type EngineRelease } from './capabilities';

/**
 * The engine's settings that become known only once a job (one plan or one apply) has its inputs. The object is plain
 * data, so that it can be saved and loaded again for a later step, such as the apply.
 */
export interface EngineSetup {
  /** The folder of the root module or the Terragrunt unit, relative to `sourceDir`. */
  path: string;
  /** Environment variables that override those in `RunnerOptions.env`. */
  env: Record<string, string>;
  /** The variable files. A later file overrides an earlier one. */
  varFiles: string[];
  /**
   * True if the plan destroys everything. The control plane sends this flag with the plan but not with the apply, so
   * the flag is saved here for the apply.
   */
  destroys?: boolean;
  /** The folder in which Terragrunt runs the engine. Unset until it has done so. */
  workingDir?: string;
  /**
   * Secret values to hide in logs, in addition to those that the control plane sent. An example is a sensitive output
   * of a Terragrunt unit's dependency.
   */
  secrets?: string[];
  /** The addresses of the resources that will get a sensitive value which is only known after the apply. */
  secretMakers?: string[];
  /**
   * The addresses in `secretMakers` whose resource id may contain the secret, because the secret goes into an attribute
   * such as the resource's name.
   */
  secretInId?: string[];
  /** The `-var` and `-var-file` arguments that Terragrunt passed to the plan. */
  plannedVariables?: string[];
  /** The `-var` and `-var-file` arguments that Terragrunt passed to `init`. */
  initVariables?: string[];
  /**
   * The values that the Terragrunt unit's `inputs` had during the plan. They are saved because the apply must get the
   * same values, even if an input uses `timestamp()`.
   */
  plannedInputs?: Record<string, string>;
  unitExtras?: UnitExtras;
  /** The engine's version, once the engine has reported it. */
  version?: string;
  /** The version of the runner's own Terragrunt, if the Stack asks for a version and the program reports one. */
  terragruntVersion?: string;
  /** The programs, such as `tofu`, that were downloaded and are run instead of those on the runner's PATH, by name. */
  downloaded?: Record<string, { version: string; path: string }>;
  /** The folders of the cached programs and providers that this job uses. Pruning a cache must not delete them. */
  cacheEntries?: string[];
}

/** Returns the flags that pass variables to a command, or none if this engine's command does not accept them. */
export function variableFlags(
  { setup, release }: { setup: EngineSetup; release: EngineRelease },
  command: string,
  subcommand?: string,
): string[] {
  if (!takesVariables(release, command, subcommand)) return [];
  const own = setup.varFiles.map((file) => `-var-file=${file}`);
  if (command === 'init') return own;
  if (command === 'plan') return [...(setup.unitExtras?.planArgs ?? []), ...own];
  // Terragrunt passes a unit's own variable files only to `init` and `plan`. So give every other command the variable
  // arguments that were recorded from the plan, or else from `init`. Without them, an apply would get only the unit's
  // `inputs`, whose values could differ from those in the plan.
  return setup.plannedVariables ?? setup.initVariables ?? own;
}

/** Returns the environment variables that a unit's command needs in addition to those that Terragrunt sets. */
export function unitEnvironment({ unitExtras, plannedInputs }: EngineSetup, command: string): Record<string, string> {
  if (command === 'init') return {};
  if (command === 'plan') return unitExtras?.planEnv ?? {};
  return { ...(command !== 'apply' && unitExtras?.readEnv), ...plannedInputs };
}
