export type Engine = 'tofu' | 'terraform' | 'terraform 1.5';

export const programOf = (engine: Engine) => (engine === 'tofu' ? 'tofu' : 'terraform');

/** What is at a path. `null` deletes it, and a submodule is at a tag of another of the case's repositories. */
export type Entry =
  | { nameInLatin1: true }
  | string
  | Buffer
  | { executable: string }
  | { link: string }
  | { submodule: string; tag: string }
  | null;

/** What one commit changes. `@GIT@` in a file is the URL of the case's repositories, and `@STATE@` its http backend. */
export type Commit = Record<string, Entry>;

/** What a person gives the engine on its command line, and a Stack in its spec. Paths are from the repository's root. */
export interface Inputs {
  vars?: Record<string, unknown>;
  /** A Stack takes these from a Secret. */
  secretVars?: Record<string, string>;
  varFiles?: string[];
  env?: Record<string, string>;
  workspace?: string;
  backendConfig?: Record<string, string>;
  backendFiles?: string[];
  targets?: string[];
}

export interface Case extends Inputs {
  /** Each is applied in turn, and then the last is destroyed. */
  commits: Commit[];
  /** Laid over the inputs from the second commit on. */
  later?: Inputs;
  /** The root modules or units, in the order in which they are applied. By default the repository's root. */
  paths?: string[];
  /** By default OpenTofu and the current Terraform. */
  engines?: Engine[];
  terragrunt?: true;
  /** The steps that fail, counted from 1, with what both sides say. Any other has to succeed, so a typo cannot pass. */
  fails?: Record<number, RegExp>;
  /** It works by hand and cannot in Terrapulse, which has to say this at each step and change nothing. */
  refused?: RegExp;
  /** A known difference. This part of this step has to differ, and all else has to agree. */
  differs?: { step: number; in: 'states' | 'effects'; because: string };
  /** The step whose plan Terrapulse holds for a person. No other may be held. */
  heldAt?: number;
  /** Further repositories, for modules and submodules. Their commits are tagged v1, v2 and so on. */
  repositories?: Record<string, Commit[]>;
  /** What the Stack follows. By default git's default branch. A `module` source names a tag. */
  follows?: 'branch' | 'tag' | 'commit' | 'directory' | 'module';
  branch?: string;
  /** Each commit replaces the last, as after a forced push. */
  amends?: true;
  /** The destroy comes from deleting the Stack, and not from `spec.destroy`. */
  endsByDeletion?: true;
  /** The person has Git LFS. Its server is at `@GIT@.git/info/lfs`. */
  lfs?: true;
  objectFormat?: 'sha256';
  /** Those that an encrypted state may be under. */
  passphrases?: string[];
  /** More of the Stack's spec, which should make no difference. */
  spec?: object;
}

/** By the behaviour that each shows. */
export type Cases = Record<string, Case>;

/** One plan and apply of one root module. */
export interface Step {
  /** Counted from 1. */
  number: number;
  path: string;
  commit: string;
  tag: string;
  destroy: boolean;
  /** Its `env` has `EFFECTS`, a file in which provisioners and hooks record that they ran. */
  inputs: Inputs;
}

/** What one side made of a step. The documents are JSON. */
export interface Outcome {
  /** Why it failed, if it did. */
  error?: string;
  plan?: string;
  /** The plan's totals, as a person is shown them. */
  totals?: Record<'import' | 'add' | 'change' | 'destroy', number>;
  outputs?: string;
  /** Unset if the state is in a backend, or there is none. */
  localState?: string;
}

export type Side = (step: Step) => Promise<Outcome>;

/** A Terraform resource that does nothing but hold a value. */
export const holding = (name: string, input: string) => `resource "terraform_data" "${name}" { input = ${input} }\n`;

/** A resource and an output that both have this value. */
export const showing = (name: string, value: string) =>
  `${holding(name, value)}output "${name}" { value = terraform_data.${name}.output }\n`;

/** For a case in which the engine has no part, or which costs too much to run on both. */
export const TOFU = { engines: ['tofu' as const] };
export const TERRAFORM = { engines: ['terraform' as const] };
export const UNIT_ON_TOFU = { ...TOFU, terragrunt: true as const };
export const UNIT_ON_TERRAFORM = { ...TERRAFORM, terragrunt: true as const };
export const ALL_RELEASES = { engines: ['tofu' as const, 'terraform' as const, 'terraform 1.5' as const] };

/** A commit that starts a Run and leaves the module alone. */
export const README = { 'README.md': 'The module is as it was.' };

/** Runs a command at each new VERSION, and records what it prints. */
export const running = (command: string) => `
  resource "terraform_data" "run" {
    triggers_replace = file("VERSION")
    provisioner "local-exec" { command = ${JSON.stringify(`{ ${command}; } >> $EFFECTS`)} }
  }\n`;
