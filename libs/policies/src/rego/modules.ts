// Reads the syntax trees that `opa parse` prints, to find a Policy's rules and to check that they can match a plan.
import type { PolicyFinding } from '@terrapulse/api';
import { FailureError, type FailureDetails } from '@terrapulse/failures';
import { isRecord, nameSome } from '@terrapulse/text';

interface Term {
  type: string;
  value: unknown;
}

interface Definition {
  head: { ref: Term[]; args?: Term[]; value?: Term };
  body: { terms: Term | Term[] }[];
}

export interface RegoModule {
  package: { path: Term[] };
  imports?: { alias?: string; path: { value: Term[] } }[];
  rules?: Definition[];
}

export interface Rule {
  /** The parts of the package's name. */
  path: string[];
  name: string;
  effect: PolicyFinding['effect'];
  /** The name under which conftest's `exception` rule turns this rule off. */
  suffix: string;
}

/** A fault in the files themselves, which another attempt would find again. */
export class RegoError extends FailureError {
  constructor(details: FailureDetails) {
    super('PolicyFailed', details);
  }
}

const RULE_NAME = /^(deny|violation|warn|hold)(?:_([a-zA-Z0-9]+(?:_[a-zA-Z0-9]+)*))?$/;
const EFFECTS: Record<string, Rule['effect']> = { deny: 'Deny', violation: 'Deny', warn: 'Warn', hold: 'Hold' };
/** The top-level fields of `show -json` for a plan. */
const PLAN_FIELDS = [
  ...['format_version', 'terraform_version', 'timestamp', 'applyable', 'complete', 'errored', 'variables', 'checks'],
  ...['planned_values', 'prior_state', 'configuration', 'relevant_attributes', 'action_invocations'],
  ...['resource_changes', 'resource_drift', 'output_changes', 'deferred_changes'],
];

export function nameOfRule({ path, name }: Rule): string {
  return [...path, name].join('.');
}

/**
 * Returns the rules that judge plans. With `packages`, only those packages count. Throws `PolicyFailed` if there is no
 * such rule, because OPA takes a rule that does not exist for one that found nothing.
 */
export function rulesIn(modules: RegoModule[], packages: string[] | undefined): Rule[] {
  const all = modules.flatMap((module) => {
    const path = module.package.path.slice(1).map(({ value }) => String(value));
    return (module.rules ?? []).flatMap((definition): Rule[] => {
      const name = String(definition.head.ref[0]?.value);
      const [, prefix = '', suffix = ''] = RULE_NAME.exec(name) ?? [];
      const effect = EFFECTS[prefix];
      return effect && !definition.head.args && !isSetting(definition, suffix) ? [{ path, name, effect, suffix }] : [];
    });
  });
  const packageOf = ({ path }: Rule): string => path.join('.');
  const rules = all.filter((rule) => packages?.includes(packageOf(rule)) ?? true);
  const empty = packages?.filter((name) => !rules.some((rule) => packageOf(rule) === name)) ?? [];
  if (rules.length > 0 && empty.length === 0)
    return [...new Map(rules.map((rule) => [nameOfRule(rule), rule])).values()];
  throw new RegoError({
    message: `It has no rule named deny, violation, warn or hold${empty.length > 0 ? ` in package ${nameSome(empty)}` : ''}, so it would pass every plan.`,
    hint: 'Write each rule as `deny contains message if { … }`. A name may have a suffix, as in deny_public.',
  });
}

/**
 * Throws `PolicyFailed` if the modules read only fields that a plan does not have. That is how a policy for another
 * system looks, which expects the plan at `input.plan`, `input.tfplan` or `input.terraform`.
 */
export function requirePlanAsInput(modules: RegoModule[]): void {
  const fields = new Set(modules.flatMap(inputFieldsOf));
  if (fields.size === 0 || [...fields].some((field) => field === undefined || PLAN_FIELDS.includes(field))) return;
  throw new RegoError({
    message: `It reads ${nameSome([...fields].map((field) => `input.${field ?? ''}`))}, which no plan has, so it would pass every plan.`,
    hint: 'The plan itself is the input, as with conftest: read input.resource_changes. The Stack and the Run are in data.terrapulse.',
  });
}

/** Whether a definition is a constant that finds nothing: `default deny := false`, or a setting such as `hold_days := 7`. */
function isSetting({ head, body }: Definition, suffix: string): boolean {
  const isAlways = head.ref.length === 1 && body.every(({ terms }) => !Array.isArray(terms) && terms.value === true);
  const { type = '', value } = head.value ?? {};
  return isAlways && (value === false || type === 'null' || (suffix !== '' && ['string', 'number'].includes(type)));
}

/** Returns the field of each use of `input`, or undefined for a use that may read any field. */
function inputFieldsOf({ imports = [], rules = [] }: RegoModule): (string | undefined)[] {
  const ofInput = imports.filter(({ path }) => path.value[0]?.value === 'input');
  const names = ['input', ...ofInput.flatMap(({ path, alias }) => (path.value.length === 1 ? (alias ?? []) : []))];
  const isInput = (term: unknown): boolean =>
    isRecord(term) && term['type'] === 'var' && names.includes(String(term['value']));
  const fieldsIn = (node: unknown): (string | undefined)[] => {
    if (isInput(node)) return [undefined];
    if (typeof node !== 'object' || node === null) return [];
    const [head, field, ...rest] = isRecord(node) && node['type'] === 'ref' ? (node['value'] as Term[]) : [];
    if (isInput(head)) return [field?.type === 'string' ? String(field.value) : undefined, ...fieldsIn(rest)];
    return Object.values(node).flatMap(fieldsIn);
  };
  return [...ofInput.flatMap(({ path }) => (path.value[1] ? String(path.value[1].value) : [])), ...fieldsIn(rules)];
}
