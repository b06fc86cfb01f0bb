import { takesVariables, type EngineRelease } from './capabilities';
import type { UnitExtras } from './unit-config';

/** What is only known once a job has its inputs. It is plain data, so that the job's next step can pick it up. */
export interface Setup {
  /** The root module or the unit, relative to `sourceDir`. */
  path: string;
  /** Laid over `RunnerOptions.env`. */
  env: Record<string, string>;
  /** Later ones win. */
  varFiles: string[];
  /** The plan is to destroy everything. Only a plan's job is told so. */
  destroys?: boolean;
  /** Where Terragrunt runs the engine, once it has. */
  workingDir?: string;
  /** What has to be masked besides the job's own masks, such as the sensitive outputs of a unit's dependencies. */
  secrets?: string[];
  /** The resources that the plan gives a sensitive value which only the apply will know. */
  secretMakers?: string[];
  /** Those of them that have it in an attribute, such as a name, from which a provider may build their id. */
  secretInId?: string[];
  /** All the variables that Terragrunt gave the plan as arguments. */
  plannedVariables?: string[];
  /** The same of init. */
  initVariables?: string[];
  /** The unit's inputs as the plan had them. The apply must have the same, though `timestamp()` has moved on. */
  plannedInputs?: Record<string, string>;
  unitExtras?: UnitExtras;
  /** The engine's, once it has said it. */
  version?: string;
}

/** The flags that give a command its variables, if it takes any. */
export function variableFlags({ setup, release }: { setup: Setup; release: EngineRelease }, command: string): string[] {
  if (!takesVariables(release, command)) return [];
  const own = setup.varFiles.map((file) => `-var-file=${file}`);
  if (command === 'init') return own;
  if (command === 'plan') return [...(setup.unitExtras?.planArgs ?? []), ...own];
  // Terragrunt gives a unit's own var files to no other command. At an apply, its inputs would then contradict the plan.
  return setup.plannedVariables ?? setup.initVariables ?? own;
}

/** What a unit's command needs in its environment, besides what Terragrunt gives it. */
export function unitEnvironment({ unitExtras, plannedInputs }: Setup, command: string): Record<string, string> {
  if (command === 'init') return {};
  if (command === 'plan') return unitExtras?.planEnv ?? {};
  return { ...(command !== 'apply' && unitExtras?.readEnv), ...plannedInputs };
}
