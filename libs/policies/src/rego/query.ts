import { isRecord } from '@terrapulse/text';
import { z } from 'zod';
import { nameOfRule, type Rule } from './modules';

export interface RuleMessage {
  effect: Rule['effect'];
  message: string;
}

/** Each rule's value and its package's exceptions are collected into lists, so that an undefined rule gives `[]`. */
const answer = z.object({
  result: z.tuple([
    z.object({
      expressions: z.tuple([z.object({ value: z.array(z.tuple([z.array(z.unknown()), z.array(z.unknown())])) })]),
    }),
  ]),
});

/** Returns one query for all the rules. It evaluates nothing that the rules do not use. */
export function queryFor(rules: Rule[]): string {
  const pairs = rules.map(({ path, name }) => {
    const root = `data${path.map((part) => `[${JSON.stringify(part)}]`).join('')}`;
    return `[[v | v := ${root}.${name}], [e | e := ${root}.exception[_][_]]]`;
  });
  return `[${pairs.join(',')}]`;
}

/** Reads OPA's answer to `queryFor(rules)`. Throws if it is anything else. */
export function messagesIn(output: string, rules: Rule[]): RuleMessage[] {
  const pairs = answer.parse(JSON.parse(output)).result[0].expressions[0].value;
  return rules.flatMap((rule, index) => {
    const pair = pairs[index];
    if (!pair) throw new Error(`OPA gave no answer for ${nameOfRule(rule)}.`);
    const [values, exceptions] = pair;
    if (exceptions.includes(rule.suffix)) return [];
    return values.flatMap((value) => messagesOf(value, rule)).map((message) => ({ effect: rule.effect, message }));
  });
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
