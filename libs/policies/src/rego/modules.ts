// Reads the syntax trees that `opa parse` prints, to find a Policy's rules.
import type { PolicyFinding } from '@terrapulse/api';
import { FailureError, type FailureDetails } from '@terrapulse/failures';
import { nameSome } from '@terrapulse/text';

export interface Term {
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

export function packageOf(module: RegoModule): string[] {
  return module.package.path.slice(1).map(({ value }) => String(value));
}

export function nameOfRule({ path, name }: Rule): string {
  return [...path, name].join('.');
}

/**
 * Returns the rules that judge plans. With `packages`, only those packages count. Throws `PolicyFailed` if there is no
 * such rule, because OPA takes a rule that does not exist for one that found nothing.
 */
export function rulesIn(modules: RegoModule[], packages: string[] | undefined): Rule[] {
  const all = modules.flatMap((module) => {
    const path = packageOf(module);
    return (module.rules ?? []).flatMap((definition): Rule[] => {
      const name = String(definition.head.ref[0]?.value);
      const [, prefix = '', suffix = ''] = RULE_NAME.exec(name) ?? [];
      const effect = EFFECTS[prefix];
      if (effect && definition.head.args && suffix === '')
        throw new RegoError({
          message: `Its ${name} is a function, which judges nothing. Write \`${name} contains message if { … }\`.`,
        });
      return effect && !definition.head.args && !isSetting(definition, suffix) ? [{ path, name, effect, suffix }] : [];
    });
  });
  const nameOfPackage = ({ path }: Rule): string => path.join('.');
  const rules = all.filter((rule) => packages?.includes(nameOfPackage(rule)) ?? true);
  const empty = packages?.filter((name) => !rules.some((rule) => nameOfPackage(rule) === name)) ?? [];
  if (rules.length > 0 && empty.length === 0)
    return [...new Map(rules.map((rule) => [nameOfRule(rule), rule])).values()];
  throw new RegoError({
    message: `It has no rule named deny, violation, warn or hold${empty.length > 0 ? ` in package ${nameSome(empty)}` : ''}, so it would pass every plan.`,
    hint: 'Write each rule as `deny contains message if { … }`. A name may have a suffix, as in deny_public.',
  });
}

/** Whether a definition is a constant that finds nothing: `default deny := false`, or a setting such as `hold_days := 7`. */
function isSetting({ head, body }: Definition, suffix: string): boolean {
  const isAlways = head.ref.length === 1 && body.every(({ terms }) => !Array.isArray(terms) && terms.value === true);
  const { type = '', value } = head.value ?? {};
  return isAlways && (value === false || type === 'null' || (suffix !== '' && ['string', 'number'].includes(type)));
}
