import { FailureError } from '@terrapulse/failures';
import { isRecord } from '@terrapulse/text';
import { z } from 'zod';
import { nameOfRule, type Rule } from './modules';

export interface RuleMessage {
  effect: Rule['effect'];
  message: string;
}

export const opaError = z.object({
  message: z.string(),
  code: z.string().optional(),
  location: z.object({ file: z.string(), row: z.int() }).nullish(),
});

/** Each rule's value and its package's exceptions are collected into lists, so that an undefined rule gives `[]`. */
const pairs = z.array(z.tuple([z.array(z.unknown()), z.array(z.unknown())]));
const answer = z.object({
  errors: z.array(opaError).optional(),
  result: z.tuple([z.object({ expressions: z.tuple([z.object({ value: pairs }), z.unknown()]) })]).optional(),
});

export function describeOpaError({ message, location }: z.infer<typeof opaError>): string {
  return location?.file ? `${location.file}:${location.row}: ${message}` : message;
}

export function refTo(path: string[]): string {
  return `data${path.map((part) => `[${JSON.stringify(part)}]`).join('')}`;
}

/** Returns one query for all the rules. It evaluates nothing that the rules do not use, and is undefined without a plan. */
export function queryFor(rules: Rule[]): string {
  const lists = rules.map(({ path, name }) => {
    const root = refTo(path);
    return `[[v | v := ${root}.${name}], [e | e := ${root}.exception[_][_]]]`;
  });
  return `[${lists.join(',')}]; input.format_version`;
}

/** Reads OPA's answer to `queryFor(rules)`. Throws if it is anything else. */
export function messagesIn(output: string, rules: Rule[]): RuleMessage[] {
  const { result, errors = [] } = answer.parse(JSON.parse(output));
  if (!result) throw new FailureError('PolicyFailed', { message: 'What it was given is not a plan.' });
  // A function that fails makes its rule find nothing. Policies rely on that for a value of the wrong type, such as null.
  // Any other failure, such as a regular expression that does not compile, may be hiding a finding.
  const warnings = errors
    .filter(({ code }) => code !== 'eval_type_error')
    .map((error): RuleMessage => ({
      effect: 'Warn',
      message: `A rule may have missed something: ${describeOpaError(error)}`,
    }));
  const messages = rules.flatMap((rule, index) => {
    const pair = result[0].expressions[0].value[index];
    if (!pair) throw new Error(`OPA gave no answer for ${nameOfRule(rule)}.`);
    const [values, exceptions] = pair;
    if (exceptions.includes(rule.suffix)) return [];
    return values.flatMap((value) => messagesOf(value, rule)).map((message) => ({ effect: rule.effect, message }));
  });
  return [...messages, ...warnings];
}

/**
 * conftest expects a set of strings, or of objects with `msg`, and passes a plan whose rule gives anything else. Here
 * such a rule counts too, because its author meant it to: `deny if { … }` is true, and `deny[msg] if { … }` is an object.
 */
function messagesOf(value: unknown, rule: Rule): string[] {
  if (value === false || value === null) return [];
  if (Array.isArray(value)) return value.map((item) => textOf(item, rule));
  return isRecord(value) && Object.values(value).every((member) => member === true)
    ? Object.keys(value)
    : [textOf(value, rule)];
}

function textOf(item: unknown, rule: Rule): string {
  const text = isRecord(item) && 'msg' in item ? item['msg'] : item;
  if (text === true || text === '') return `The rule ${nameOfRule(rule)} matches.`;
  return typeof text === 'string' ? text : JSON.stringify(text);
}
