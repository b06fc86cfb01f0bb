import { closest, distance } from 'fastest-levenshtein';
import { z } from 'zod';

export interface Problem {
  path: PropertyKey[];
  message: string;
}

export type Validated<T> = { valid: true; value: T } | { valid: false; problems: Problem[] };

/** Checks a value against a schema. Each problem has a message meant for the person who wrote the value. */
export function validate<T>(schema: z.ZodType<T>, value: unknown): Validated<T> {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return { valid: true, value: result.data };
  // zod goes on to check the length of a string that was given in place of a list, which would only confuse.
  const mistyped = new Set(
    result.error.issues.flatMap(({ code, path }) => (code === 'invalid_type' ? path.join() : [])),
  );
  const issues = result.error.issues.filter(({ code, path }) => !code.startsWith('too_') || !mistyped.has(path.join()));
  return { valid: false, problems: issues.flatMap((issue) => explain(issue, schema)) };
}

export function describeProblem({ path, message }: Problem): string {
  return path.length === 0 ? message : `${path.map(String).join('.')}: ${message}`;
}

/** Returns the choice that `word` is probably a misspelling of, if any. */
export function suggest(word: string, choices: readonly string[]): string | undefined {
  if (choices.length === 0) return undefined;
  const lower = choices.map((choice) => choice.toLowerCase());
  const nearest = closest(word.toLowerCase(), lower);
  const near = distance(word.toLowerCase(), nearest) <= Math.max(2, Math.floor(word.length / 3));
  return near ? choices[lower.indexOf(nearest)] : undefined;
}

function explain(issue: z.core.$ZodIssue, root: z.ZodType): Problem[] {
  const { path } = issue;
  switch (issue.code) {
    case 'unrecognized_keys': {
      const known = fieldsAt(root, path);
      return issue.keys.map((key) => ({
        path: [...path, key],
        message: `is not a field; ${describeChoices(key, known)}`,
      }));
    }
    case 'invalid_value': {
      if (issue.input === undefined) return [{ path, message: 'is required' }];
      const given = typeof issue.input === 'string' ? issue.input : JSON.stringify(issue.input);
      return [{ path, message: `cannot be "${given}"; ${describeChoices(given, issue.values.map(String))}` }];
    }
    case 'invalid_type': {
      if (issue.input === undefined) return [{ path, message: 'is required' }];
      const given =
        issue.input === null ? 'empty' : typeName(Array.isArray(issue.input) ? 'array' : typeof issue.input);
      return [{ path, message: `must be ${typeName(issue.expected)}, but is ${given}` }];
    }
    default:
      return [{ path, message: issue.message }];
  }
}

function describeChoices(word: string, choices: string[]): string {
  if (choices.length === 0) return 'this takes none';
  const match = suggest(word, choices);
  return match === undefined ? `the choices are ${choices.join(', ')}` : `did you mean "${match}"?`;
}

function typeName(type: string): string {
  if (type === 'object' || type === 'record') return 'a map';
  return type === 'array' ? 'a list' : `a ${type}`;
}

function fieldsAt(schema: unknown, path: PropertyKey[]): string[] {
  if (
    schema instanceof z.ZodOptional ||
    schema instanceof z.ZodNullable ||
    schema instanceof z.ZodDefault ||
    schema instanceof z.ZodPrefault
  ) {
    return fieldsAt(schema.unwrap(), path);
  }
  if (schema instanceof z.ZodArray) return fieldsAt(schema.element, path.slice(1));
  if (!(schema instanceof z.ZodObject)) return [];
  const [field, ...rest] = path;
  return field === undefined ? Object.keys(schema.shape) : fieldsAt(schema.shape[String(field)], rest);
}
