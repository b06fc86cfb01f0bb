import { clip, withoutCredentials } from '@terrapulse/text';
import type { Step, Workflow } from './config';
import { flagsOf, type Flag } from './engine-flags';
import type { Remarks } from './remarks';
import { readRunCommand, withoutAtlantisIdioms, type EngineName } from './run-command';
import { commandsOf, wordsOf, wordsOfExtraArg, type Variables } from './shell-words';

/** What a workflow does, as far as it can be known without running it. */
export interface Reading {
  flags: Flag[];
  env: Map<string, string>;
  /** Whether Atlantis's own `plan` step, or a `run` step, makes the plan. Unset if no step that is understood does. */
  plansWith?: 'built-in' | 'run';
  applies: boolean;
  terragrunt: boolean;
  /** The engine that a `run` step names. */
  engine?: EngineName;
  /** The workspace that a `run` step selects. */
  workspace?: string;
}

type Stage = 'plan' | 'apply';

interface Context {
  stage: Stage;
  reading: Reading;
  remarks: Remarks;
  /** Atlantis's own variables, and those that the stage's earlier steps have set. */
  variables: Map<string, string>;
}

const DEFAULT_STEPS: Record<Stage, Step[]> = { plan: [{ init: {} }, { plan: {} }], apply: [{ apply: {} }] };
/** Variables that only affect prompts and output, or caches on the Atlantis server's disk. */
const NO_EFFECT = /^(TF_IN_AUTOMATION|TF_INPUT|TF_PLUGIN_CACHE_DIR|(TG|TERRAGRUNT)_(NON_INTERACTIVE|NO_COLOR))$/;
const ENGINE_PATH = /^(TG_TF_PATH|TERRAGRUNT_TFPATH)$/;
const MAX_QUOTED = 100;
/** Stands for an argument that could not be read, so that a flag such as -var does not take the next flag as its value. */
const UNKNOWN = '\0';

/** Follows a workflow's steps. Whatever is not understood goes into `remarks`. */
export function readWorkflow(workflow: Workflow, variables: Variables, remarks: Remarks): Reading {
  const reading: Reading = { flags: [], env: new Map(), applies: false, terragrunt: false };
  for (const stage of ['plan', 'apply'] as const) {
    const context = { stage, reading, remarks, variables: new Map(variables) };
    for (const step of workflow[stage]?.steps ?? DEFAULT_STEPS[stage]) readStep(step, context);
  }
  if (!reading.plansWith) remarks.blockers.push('The workflow has no plan step that can be carried over');
  return reading;
}

function readStep(step: Step, context: Context): void {
  const command = (['init', 'plan', 'apply'] as const).find((name) => name in step);
  if (command) readBuiltIn(command, step[command]?.extra_args ?? [], context);
  else if (step.env) readEnv(step.env, context);
  else if (step.run) readRun(step.run.command, context);
  else if (step.multienv) leaveOut(`The multienv step ${quoted(step.multienv.command)}`, context);
  else if (!('show' in step)) leaveOut(`The step ${Object.keys(step).join()}`, context);
}

function readBuiltIn(command: Flag['command'], extraArgs: string[], context: Context): void {
  const words = extraArgs.map((arg) => {
    const found = wordsOfExtraArg(arg, context.variables);
    const shown = quoted(arg.replace(/(?<!^-[\w-]*)=(?!.*\$).*/s, '=…'));
    if (!found)
      context.remarks.blockers.push(`The argument ${shown} of ${command} needs the server's shell or environment`);
    return found ?? [UNKNOWN];
  });
  const flags = flagsOf(command, words.flat()).filter(({ value }) => value !== UNKNOWN);
  record({ command, flags, how: 'built-in' }, context);
}

function readRun(script: string, context: Context): void {
  const { reading, variables } = context;
  const leftOut: string[] = [];
  const hadApplied = reading.applies;
  for (const text of commandsOf(withoutAtlantisIdioms(script))) {
    const run = readRunCommand(text, variables);
    if (run.terragrunt) reading.terragrunt = true;
    if (run.kind === 'unknown') leftOut.push(text);
    if (run.kind === 'workspace') reading.workspace = run.name;
    if (run.kind !== 'engine') continue;
    reading.engine = run.engine ?? reading.engine;
    record({ command: run.command, flags: flagsOf(run.command, run.args), how: 'run' }, context);
  }
  if (leftOut.length > 0) leaveOut(`The run step ${quoted(leftOut.join('; '))}`, context, hadApplied);
}

function record(
  { command, flags, how }: { command: Flag['command']; flags: Flag[]; how: Reading['plansWith'] },
  { stage, reading, remarks }: Context,
): void {
  if (command === 'plan' && reading.plansWith) {
    remarks.blockers.push('The workflow plans more than once, and only its first plan is carried over');
    return;
  }
  if (command === 'plan') reading.plansWith = how;
  if (command === 'apply' && stage === 'apply') reading.applies = true;
  if (command === 'apply' && stage === 'plan') remarks.blockers.push('The apply in the plan stage is not carried over');
  reading.flags.push(...flags);
}

function readEnv({ name, value, command }: NonNullable<Step['env']>, context: Context): void {
  const { stage, reading, remarks, variables } = context;
  if (NO_EFFECT.test(name)) return;
  const text = command ? echoed(command, variables) : (value ?? '');
  if (text === undefined) {
    variables.delete(name);
    leaveOut(`The variable ${name}, which the command ${quoted(command ?? '')} sets,`, context);
    return;
  }
  variables.set(name, text);
  if (ENGINE_PATH.test(name)) {
    const engine = /(?<=^|\/)(terraform|tofu)$/.exec(text)?.[0] as EngineName | undefined;
    if (engine) reading.engine = engine;
    else leaveOut(`The program ${quoted(text)} in ${name}`, context);
  } else if (stage === 'plan' && !reading.plansWith) reading.env.set(name, text);
  else if (stage === 'plan') remarks.notes.push(`The variable ${name} is left out, because it is set after the plan`);
  else if (reading.env.get(name) !== text)
    leaveOut(`The value that ${name} has only for the apply (see planAs)`, context);
}

/** Returns what a command prints, if it is a plain `echo`. */
function echoed(command: string, variables: Variables): string | undefined {
  const [only = '', ...others] = commandsOf(withoutAtlantisIdioms(command));
  const [program, ...words] = wordsOf(only, variables) ?? [];
  const isPlain = program === 'echo' && others.length === 0 && !words.some((word) => /^-[neE]+$|\\/.test(word));
  return isPlain ? words.join(' ') : undefined;
}

/** Until the apply is over, anything may change the plan or stop the apply. Later steps can do neither. */
function leaveOut(what: string, { reading, remarks }: Context, isAfterApply = reading.applies): void {
  (isAfterApply ? remarks.notes : remarks.blockers).push(`${what} is not carried over`);
}

function quoted(text: string): string {
  return `\`${clip(withoutCredentials(text).replace(/\s+/g, ' ').trim(), MAX_QUOTED)}\``;
}
