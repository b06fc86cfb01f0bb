// OPA takes a path that does not exist for a rule that found nothing. These checks find such paths in the syntax trees.
import { isRecord, nameSome } from '@terrapulse/text';
import { packageOf, RegoError, type RegoModule, type Term } from './modules';

/** The top-level fields of `show -json` for a plan. */
const PLAN_FIELDS = [
  ...['format_version', 'terraform_version', 'timestamp', 'applyable', 'complete', 'errored', 'variables', 'checks'],
  ...['planned_values', 'prior_state', 'configuration', 'relevant_attributes', 'action_invocations'],
  ...['resource_changes', 'resource_drift', 'output_changes', 'deferred_changes'],
];
/** Where HCP Terraform, Scalr and Spacelift put the plan. */
const WRAPPERS = ['plan', 'tfplan', 'terraform'];
const CONTEXT: Record<string, string[]> = {
  stack: ['namespace', 'name', 'labels'],
  run: ['name', 'trigger', 'revision', 'destroy'],
};

/**
 * Throws if the modules read only fields that a plan does not have, or if one of them was written for another system.
 * A module for another kind of file may stand beside those for plans, as in a folder of conftest policies.
 */
export function requirePlanAsInput(modules: RegoModule[]): void {
  const each = modules.map((module) => pathsIn(module, 'input').map(([field]) => field));
  const missesPlan = (fields: (string | undefined)[]): boolean =>
    fields.length > 0 && fields.every((field) => field !== undefined && !PLAN_FIELDS.includes(field));
  const wrapped = each.filter((fields) => fields.some((field) => WRAPPERS.includes(field ?? '')));
  const wrong = [each.flat(), ...wrapped].find(missesPlan);
  if (!wrong) return;
  throw new RegoError({
    message: `It reads ${nameSome([...new Set(wrong)].map((field) => `input.${field ?? ''}`))}, which no plan has, so those rules would pass every plan.`,
    hint: 'The plan itself is the input, as with conftest: read input.resource_changes. The Stack and the Run are in data.terrapulse.',
  });
}

/**
 * Returns the paths under `data` that no package defines, so that a data file must. Each ends at its first part that is
 * not a package's. Throws for a misspelt field of `data.terrapulse`.
 */
export function dataPathsIn(modules: RegoModule[]): string[][] {
  const packages = modules.map(packageOf);
  const needed = modules
    .flatMap((module) => pathsIn(module, 'data'))
    .flatMap((path) => {
      const shared = packages.map((parts) => parts.findIndex((part, index) => part !== path[index]));
      const known = Math.max(0, ...shared);
      if (shared.includes(-1) || known >= path.length) return [];
      if (path[0] === 'terrapulse') requireContextField(path);
      return path[0] === 'terrapulse' ? [] : [path.slice(0, known + 1)];
    });
  return [...new Map(needed.map((path) => [path.join('.'), path])).values()];
}

export function undefinedData(paths: string[][]): RegoError {
  return new RegoError({
    message: `It reads ${nameSome(paths.map((path) => `data.${path.join('.')}`))}, which none of its files defines.`,
    hint: "Add the file that is missing, or define an empty value in a .yaml file. A ConfigMap has no folders, so a data file from a folder needs the folder's name as its top-level key.",
  });
}

function requireContextField([, part, field]: string[]): void {
  const fields = part !== undefined && Object.hasOwn(CONTEXT, part) ? CONTEXT[part] : undefined;
  if (part === undefined || (fields && (field === undefined || fields.includes(field)))) return;
  throw new RegoError({
    message: `It reads data.terrapulse.${[part, field].filter(Boolean).join('.')}, which does not exist.`,
    hint: `The choices are ${(fields ?? Object.keys(CONTEXT)).join(', ')}.`,
  });
}

/**
 * Returns the fixed start of each path under `root` that the module imports or reads. Data that is only read after `not`
 * is left out, because it may well be optional.
 */
function pathsIn({ imports = [], rules = [] }: RegoModule, root: 'input' | 'data'): string[][] {
  const imported = imports.filter(({ path }) => path.value[0]?.value === root);
  const names = [root, ...imported.flatMap(({ path, alias }) => (path.value.length === 1 ? (alias ?? []) : []))];
  const isRoot = (term: unknown): boolean =>
    isRecord(term) && term['type'] === 'var' && names.includes(String(term['value']));
  const search = (node: unknown): string[][] => {
    if (isRoot(node)) return [[]];
    if (typeof node !== 'object' || node === null) return [];
    if (root === 'data' && isRecord(node) && node['negated'] === true) return [];
    const [head, ...parts] = isRecord(node) && node['type'] === 'ref' ? (node['value'] as Term[]) : [];
    return isRoot(head) ? [fixedStartOf(parts), ...search(parts)] : Object.values(node).flatMap(search);
  };
  const ofImports = imported.map(({ path }) => fixedStartOf(path.value.slice(1))).filter((path) => path.length > 0);
  return [...ofImports, ...search(rules)];
}

function fixedStartOf(parts: Term[]): string[] {
  const end = parts.findIndex(({ type }) => type !== 'string');
  return parts.slice(0, end < 0 ? undefined : end).map(({ value }) => String(value));
}
