import { existsSync } from 'node:fs';
import { resolve } from 'node:path';

type Values = Record<string, unknown>;

/** What `terragrunt render --json` prints, as far as we read it. */
export interface Rendered {
  dependency?: Dependencies | null;
  inputs?: Record<string, Values> | null;
  locals?: Values | null;
  terraform?: { extra_arguments?: Record<string, ExtraArguments> | null } | null;
}

export type Dependencies = Record<string, DependencyBlock>;

export interface DependencyBlock {
  config_path: string;
  enabled: boolean | null;
  skip: boolean | null;
  mock_outputs: Values | null;
  mock_outputs_allowed_terraform_commands: string[] | null;
  mock_outputs_merge_with_state: boolean | null;
  mock_outputs_merge_strategy_with_state: string | null;
}

interface ExtraArguments {
  commands: string[] | null;
  arguments: string[] | null;
  env_vars: Record<string, string> | null;
  required_var_files: string[] | null;
  optional_var_files: string[] | null;
}

/** What `extra_arguments` give a `terragrunt apply` by hand, for the commands that we run in its place. */
export interface UnitExtras {
  /** Of the blocks that name the apply and not `plan`. By hand, the apply makes its own plan with these. */
  planArgs: string[];
  planEnv: Record<string, string>;
  /** For `show`, `state pull` and the like, which no unit thinks of naming. They need the same credentials. */
  readEnv: Record<string, string>;
  /** Every argument that the plan or the apply is given. */
  allArgs: string[];
}

/** The flags that shape a plan. The first group takes a value, which may be the next word. */
const PLANNING_FLAG =
  /^--?(?:(var|var-file|target|target-file|exclude|exclude-file|replace|refresh)|refresh-only)(=|$)/;

export function extrasOf({ terraform }: Rendered, unitDir: string, final: 'apply' | 'destroy'): UnitExtras {
  const blocks = Object.values(terraform?.extra_arguments ?? {});
  const naming = (command: string): ExtraArguments[] => blocks.filter(({ commands }) => commands?.includes(command));
  const envOf = (some: ExtraArguments[]): Record<string, string> =>
    Object.fromEntries(some.flatMap((block) => Object.entries(block.env_vars ?? {})));
  const unplanned = naming(final).filter((block) => !naming('plan').includes(block));
  const planArgs = unplanned.flatMap((block) => {
    const optional = (block.optional_var_files ?? []).filter((file) => existsSync(resolve(unitDir, file)));
    const files = [...(block.required_var_files ?? []), ...optional];
    return [...planningFlags(block.arguments ?? []), ...files.map((file) => `-var-file=${file}`)];
  });
  const allArgs = ['plan', final].flatMap(naming).flatMap((block) => block.arguments ?? []);
  return { planArgs, planEnv: envOf(unplanned), readEnv: envOf(['init', 'plan', final].flatMap(naming)), allArgs };
}

/** Each as one word, which Terragrunt cannot take for a plan file. */
export function planningFlags(args: string[]): string[] {
  return args.flatMap((arg, index) => {
    const [flag, name, joined] = PLANNING_FLAG.exec(arg) ?? [];
    if (flag === undefined) return [];
    return joined || name === undefined || name === 'refresh' ? [arg] : [`${arg}=${args[index + 1] ?? ''}`];
  });
}
