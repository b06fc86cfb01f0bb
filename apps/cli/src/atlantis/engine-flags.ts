import { posix } from 'node:path';
import { duration } from '@terrapulse/api';
import type { VarsSource } from '@terrapulse/api';
import type { Remarks } from './remarks';

export interface Flag {
  command: 'init' | 'plan' | 'apply';
  /** Without its dashes. Empty for an argument that is not a flag. */
  name: string;
  value: string | undefined;
}

/** What the flags of a workflow's commands set, in the form of a Stack's fields. */
export interface FlagSettings {
  varsFrom: VarsSource[];
  targets: string[];
  configFiles: string[];
  config: Record<string, string>;
  parallelism?: number;
  upgrade?: true;
  lockTimeout?: string;
}

const TAKES_VALUE =
  /^(var|var-file|backend-config|target|exclude|replace|parallelism|lock-timeout|out|(terragrunt-)?log-(level|format))$/;
/** Flags that only affect the engine's output, prompts, locks or plan file, all of which Terrapulse decides itself. */
const NO_EFFECT = new RegExp(
  '^(input|out|lock|auto-approve|compact-warnings|concise|detailed-exitcode|reconfigure|' +
    '(terragrunt-)?(no-color|non-interactive|log-level|log-format|tf-forward-stdout|forward-tf-stdout))$',
);
const DEFAULTS = ['refresh=true', 'backend=true', 'get=true', 'upgrade=false'];

export function flagsOf(command: Flag['command'], words: string[]): Flag[] {
  const rest = [...words];
  const flags: Flag[] = [];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const match = /^--?([\w-]+)(?:=(.*))?$/s.exec(word);
    const name = match?.[1] ?? '';
    const value = match ? match[2] : word;
    // Atlantis's documentation has the example `[-lock, false]`.
    const takesNext = TAKES_VALUE.test(name) || (name === 'lock' && rest[0] === 'false');
    flags.push({ command, name, value: value ?? (takesNext ? rest.shift() : undefined) });
  }
  return flags;
}

/** Converts the flags of commands that run in the folder `dir`. A flag that is not understood becomes a blocker. */
export function settingsOf(flags: Flag[], dir: string, remarks: Remarks): FlagSettings {
  const settings: FlagSettings = { varsFrom: [], targets: [], configFiles: [], config: {} };
  const isAlsoInPlan = ({ command, name, value }: Flag): boolean =>
    command !== 'plan' && flags.some((flag) => flag.command === 'plan' && flag.name === name && flag.value === value);
  for (const flag of flags) {
    const { command, name, value } = flag;
    if (NO_EFFECT.test(name) || DEFAULTS.includes(`${name}=${value ?? 'true'}`) || isAlsoInPlan(flag)) continue;
    if (convert(flag, { dir, settings, remarks })) continue;
    // The value of a variable or a backend setting may be a secret.
    const shown = [name && `-${name}`, value?.replace(/=.*/s, '=…')].filter(Boolean).join('=');
    remarks.blockers.push(`The argument ${shown} of ${command} is not carried over`);
  }
  return settings;
}

interface Conversion {
  dir: string;
  settings: FlagSettings;
  remarks: Remarks;
}

/** Adds a flag to the settings. Returns false if a Stack has no equivalent. */
function convert({ command, name, value }: Flag, { dir, settings, remarks }: Conversion): boolean {
  if (name === 'upgrade' && (value ?? 'true') === 'true') return (settings.upgrade = true);
  if (value === undefined) return false;
  const [, key, assigned = ''] = /^([A-Za-z_][\w-]*)=(.*)$/s.exec(value) ?? [];
  const isCollection = /^\s*[[{]/.test(assigned);
  const file = value.includes('=') ? undefined : pathFrom(dir, value);

  if (name === 'parallelism' && /^[1-9]\d{0,3}$/.test(value)) settings.parallelism = Number(value);
  else if (name === 'lock-timeout' && duration.safeParse(value).success) settings.lockTimeout = value;
  else if (name === 'lock-timeout') remarks.notes.push(`-lock-timeout=${value} is left out; see backend.lockTimeout`);
  else if (command === 'plan' && name === 'target') settings.targets.push(value);
  else if (command === 'plan' && name === 'var-file' && file !== undefined) settings.varsFrom.push({ file });
  else if (command === 'plan' && name === 'var' && key !== undefined) {
    // The engine parses the value of -var as HCL only if the variable's type is a collection, which is not known here.
    settings.varsFrom.push({ values: { [key]: assigned }, ...(isCollection && { items: [{ key, format: 'HCL' }] }) });
    if (isCollection)
      remarks.notes.push(`-var ${key} is read as HCL. If the variable is a string or has no type, remove its format`);
  } else if (name === 'backend-config' && key !== undefined && !isCollection) settings.config[key] = assigned;
  else if (name === 'backend-config' && file !== undefined) {
    if (!settings.configFiles.includes(file) && Object.keys(settings.config).length > 0)
      remarks.notes.push(`backend.config overrides ${file}, which came later in the workflow and so used to win`);
    if (!settings.configFiles.includes(file)) settings.configFiles.push(file);
  } else return false;
  return true;
}

/** Makes a path in the folder `dir` relative to the repository's root. Returns undefined if it is outside. */
export function pathFrom(dir: string, path: string): string | undefined {
  const joined = posix.join(dir, path).replace(/\/$/, '');
  return path.startsWith('/') || joined.split('/')[0] === '..' ? undefined : joined;
}
