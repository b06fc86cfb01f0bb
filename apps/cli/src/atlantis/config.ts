import { basename } from 'node:path';
import { describeProblem, suggest } from '@terrapulse/api';
import { z } from 'zod';
import { check } from '../manifests/check';
import type { Item } from '../manifests/yaml/documents';

// The schemas follow server/core/config/raw in runatlantis/atlantis. Atlantis reads a value such as `1.10` as text if its
// field is text, so the file must be read with `ambiguous: 'as-text'`, and these schemas get every value as a string.
const text = z.string().nullish();
const texts = z.array(z.string()).nullish();
const toggle = z.stringbool({ error: 'must be true or false' }).nullish();
const requirements = z.array(z.enum(['approved', 'mergeable', 'undiverged'])).nullish();
/** A setting for Atlantis's comments, locks or merges, which has no effect on a plan. */
const unused = z.unknown().optional();

const project = z.strictObject({
  name: text,
  dir: z
    .string()
    .min(1, 'cannot be empty; write . for the root')
    .refine((dir) => !dir.includes('..'), 'cannot contain ".."'),
  workspace: text,
  branch: z
    .string()
    .regex(/^\/.*\/$/, 'must be a regular expression between slashes, such as /main/')
    .nullish(),
  workflow: text,
  terraform_distribution: z.enum(['terraform', 'opentofu']).nullish(),
  terraform_version: z
    .string()
    .regex(/^v?\d+(\.\d+){0,2}(-[\w.-]+)?$/, 'must be a version such as 1.9.8')
    .transform((version) => version.replace(/^v/, ''))
    .nullish(),
  autoplan: z.strictObject({ enabled: toggle, when_modified: texts }).nullish(),
  execution_order_group: z
    .string()
    .regex(/^[-+]?\d+$/, 'must be a whole number')
    .transform(Number)
    .nullish(),
  depends_on: texts,
  apply_requirements: requirements,
  plan_requirements: requirements,
  import_requirements: requirements,
  policy_check: toggle,
  custom_policy_check: toggle,
  delete_source_branch_on_merge: unused,
  repo_locking: unused,
  repo_locks: unused,
  silence_pr_comments: unused,
});

const command = z.preprocess(
  (value) => (typeof value === 'string' ? { command: value } : value),
  z.looseObject({ command: z.string() }),
);
const builtIn = z.strictObject({ extra_args: texts }).nullish();

const steps = z.strictObject({
  init: builtIn,
  plan: builtIn,
  apply: builtIn,
  show: builtIn,
  policy_check: builtIn,
  import: builtIn,
  state_rm: builtIn,
  run: command.optional(),
  multienv: command.optional(),
  env: z.strictObject({ name: z.string(), value: text, command: text, shell: unused, shellArgs: unused }).optional(),
});
/** A step is a name, or a map from one name to the step's settings. */
const step = z.preprocess((written, context) => {
  const value = typeof written === 'string' ? { [written]: {} } : written;
  const [name = '', other] = fieldsOf(value);
  const names = Object.keys(steps.shape);
  if (other !== undefined) context.addIssue(`has both ${name} and ${other}; indent a step's settings below its name`);
  else if (!names.includes(name)) context.addIssue(`"${name}" is not a step; the choices are ${names.join(', ')}`);
  return value;
}, steps);
const stage = z.strictObject({ steps: z.array(step).nullish() }).nullish();
const workflow = z.strictObject({ plan: stage, apply: stage, policy_check: unused, import: unused, state_rm: unused });

const config = z.object({
  version: z.enum(['2', '3']),
  projects: z.array(project).nullish(),
  workflows: z.record(z.string(), workflow.nullable()).nullish(),
  autodiscover: z
    .strictObject({ mode: z.enum(['auto', 'enabled', 'disabled']).nullish(), ignore_paths: texts })
    .nullish(),
  policies: unused,
  automerge: toggle,
  parallel_plan: unused,
  parallel_apply: unused,
  abort_on_execution_order_fail: unused,
  allowed_regexp_prefixes: unused,
  delete_source_branch_on_merge: unused,
  emoji_reaction: unused,
  repo_locks: unused,
  silence_pr_comments: unused,
});

export type Config = z.output<typeof config>;
export type ProjectConfig = z.output<typeof project>;
export type Workflow = z.output<typeof workflow>;
export type Step = z.output<typeof step>;

export function hasAtlantisName(path: string): boolean {
  return /^atlantis\.ya?ml$/i.test(basename(path));
}

/** Whether a document is Atlantis's, judged by its fields. A server can be set to read a file of any name. */
export function looksLikeAtlantis(value: unknown): boolean {
  const fields = fieldsOf(value);
  return !fields.includes('kind') && ['projects', 'workflows', 'autodiscover'].some((field) => fields.includes(field));
}

/** Validates a repo config. If it is invalid, adds the reasons to `problems` and returns undefined. */
export function parseConfig(
  { value, placeOf }: Item,
  problems: string[],
): { config: Config; unknownFields: string[] } | undefined {
  if (fieldsOf(value).includes('repos')) {
    problems.push(`${placeOf(['repos'])}: this is the Atlantis server's config; give a repository's atlantis.yaml`);
    return undefined;
  }
  // An unknown field may only hold YAML anchors. But if `projects` were misspelt and ignored, every folder would count.
  const known = Object.keys(config.shape);
  const unknownFields = fieldsOf(value).filter((field) => !known.includes(field));
  const misspelt = unknownFields.flatMap((field) => {
    const meant = suggest(field, known);
    const isMissing = meant !== undefined && !fieldsOf(value).includes(meant);
    return isMissing ? { path: [field], message: `is not a field; did you mean "${meant}"?` } : [];
  });
  const parsed = check(config, value);
  const found = [...misspelt, ...(parsed.valid ? [] : parsed.problems)];
  problems.push(...found.map((problem) => `${placeOf(problem.path)}: ${describeProblem(problem)}`));
  return parsed.valid && found.length === 0 ? { config: parsed.value, unknownFields } : undefined;
}

function fieldsOf(value: unknown): string[] {
  return typeof value === 'object' && value !== null ? Object.keys(value) : [];
}
