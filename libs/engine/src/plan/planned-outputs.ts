import { isLosslessNumber, parse, stringify } from 'lossless-json';
import type { PlanJson } from './json';

interface OutputChange {
  actions: string[];
  before?: unknown;
  after?: unknown;
  /** `true`, or a value of the output's shape that is `true` wherever the output is unknown until applied. */
  after_unknown?: unknown;
  after_sensitive?: unknown;
}

/**
 * Returns the outputs that a plan changes, with their planned values, in the format of `output -json`. An output that
 * goes away has the value null.
 *
 * An engine cannot be given an unknown value. So where an output is unknown until applied, it gets a placeholder and
 * the field `unknown`. A plan that reads the placeholder sees a changed value, just as the engine assumes of an unknown
 * one. `stack` is named in the placeholder.
 */
export async function plannedOutputs(json: Pick<PlanJson, 'scan'>, stack: string): Promise<string> {
  const outputs: [string, object][] = [];
  const found = json.scan(([section, name]) =>
    section !== 'output_changes' ? 'skip' : name === undefined ? 'enter' : 'take',
  );
  for await (const { path, text } of found) {
    const {
      actions,
      before,
      after = null,
      after_unknown: unknowns,
      after_sensitive: secrets,
    } = parse(text) as OutputChange;
    if (actions.join() === 'no-op') continue;
    const name = String(path[1]);
    const value = withPlaceholders({ before, after, unknowns }, `${stack}.${name}`);
    outputs.push([name, { sensitive: hasTrue(secrets), value, unknown: hasTrue(unknowns) }]);
  }
  return stringify(Object.fromEntries(outputs)) ?? '{}';
}

type Members = Record<string, unknown>;

function hasMembers(value: unknown): value is Members {
  return typeof value === 'object' && value !== null && !isLosslessNumber(value);
}

function hasTrue(marks: unknown): boolean {
  return marks === true || (hasMembers(marks) && Object.values(marks).some(hasTrue));
}

function withPlaceholders(
  { before, after, unknowns }: Record<'before' | 'after' | 'unknowns', unknown>,
  place: string,
): unknown {
  if (unknowns === true) return placeholderLike(before, place);
  if (!hasMembers(unknowns) || !hasMembers(after)) return after;
  const [old, marks] = [hasMembers(before) ? before : {}, unknowns];
  // The plan leaves an object's unknown attributes out of `after`.
  const shape = Array.isArray(after) ? after : { ...marks, ...after };
  return mapMembers(shape, place, (key, inner) =>
    withPlaceholders({ before: old[key], after: after[key], unknowns: marks[key] }, inner),
  );
}

/**
 * The plan does not give an unknown value's type, so the placeholder takes the shape of the output's current value. A
 * number or a boolean has no placeholder, and keeps its current value.
 */
function placeholderLike(current: unknown, place: string): unknown {
  if (hasMembers(current)) return mapMembers(current, place, (key, inner) => placeholderLike(current[key], inner));
  return typeof current === 'boolean' || isLosslessNumber(current) ? current : `(known after apply: ${place})`;
}

function mapMembers(value: object, place: string, map: (key: string, place: string) => unknown): unknown {
  if (Array.isArray(value)) return value.map((_, index) => map(String(index), `${place}[${index}]`));
  return Object.fromEntries(Object.keys(value).map((key) => [key, map(key, `${place}.${key}`)]));
}
