import { instanceAddress, type StateInstance } from '@terrapulse/state-file';
import { isLosslessNumber, parse } from 'lossless-json';
import { scanJson, type Choice, type JsonPath } from '../output/json-scan';
import type { PlanJson } from '../plan/json';

/** A string, number or map key in a state or a plan. A map key is never marked sensitive. */
export interface Leaf {
  text: string;
  /** The name of the attribute or map key that contains this value. */
  name: string;
  /**
   * `own` if the engine marks this value itself as sensitive. `inherited` if the engine marks a list, map or object
   * that contains this value.
   */
  mark: 'own' | 'inherited' | undefined;
}

/** All the values of one resource instance, output or variable. */
export interface Values {
  address: string;
  leaves: Leaf[];
  /** True if the apply will give this resource or output a sensitive value that is not known yet. */
  makesSecret?: boolean;
  /** The attributes that will get a sensitive value that is not known yet. */
  secretAttributes?: string[];
}

/** A resource or an output as `show -json` prints it, or an output of a state file. */
interface Shown {
  address?: string;
  values?: unknown;
  sensitive_values?: unknown;
  value?: unknown;
  sensitive?: boolean;
}

interface Change {
  before?: unknown;
  after?: unknown;
  before_sensitive?: unknown;
  after_sensitive?: unknown;
  after_unknown?: unknown;
}

/** Whether OpenTofu has encrypted the state, so that only the engine can read its values. */
export function isEncryptedState(state: Buffer): boolean {
  return !state.includes('"resources"') && state.includes('"encrypted_data"');
}

/**
 * Yields the values in an unencrypted state file. It parses one instance at a time, so that a large state takes little
 * memory.
 */
export async function* valuesInState(state: Buffer): AsyncGenerator<Values> {
  let resource: Record<string, string> = {};
  let resourceIndex: unknown;
  for await (const { path, text } of scanJson([state], chooseInState)) {
    const [section, index, field = ''] = path;
    if (section === 'outputs') {
      yield ofShown(path, parseExactly(text) as Shown);
      continue;
    }
    if (index !== resourceIndex) [resourceIndex, resource] = [index, {}];
    if (field !== 'instances') {
      resource[field] = String(JSON.parse(text));
      continue;
    }
    const { index_key: key, attributes, sensitive_attributes: paths } = parseExactly(text) as StateInstance;
    yield { address: instanceAddress(resource, key), leaves: leavesOf(attributes, marksAt(paths ?? [])) };
  }
}

/**
 * Yields the values in what `show -json` prints for a plan or a state. Unlike a state file, this output always marks
 * the attributes that a provider's schema declares sensitive.
 */
export async function* valuesShown(json: Pick<PlanJson, 'scan'>): AsyncGenerator<Values> {
  let variables: Record<string, Shown | undefined> = {};
  let declared: Record<string, Shown | undefined> = {};
  for await (const { path, text } of json.scan(chooseInShown)) {
    const [section] = path;
    const found = parseExactly(text);
    if (section === 'variables') variables = found as typeof variables;
    else if (section === 'configuration') declared = found as typeof declared;
    else if (section === 'output_changes') yield ofChange(`output.${String(path[1])}`, found as Change);
    else if (section === 'prior_state' || section === 'values') yield ofShown(path, found as Shown);
    else {
      const { address = '', change = {} } = found as { address?: string; change?: Change };
      yield ofChange(address, change);
    }
  }
  for (const [name, variable] of Object.entries(variables)) {
    if (declared[name]?.sensitive) yield { address: `var.${name}`, leaves: leavesOf(variable?.value, true, name) };
  }
}

function chooseInState([section, index, field, instance]: JsonPath): Choice {
  if (section !== 'outputs' && section !== 'resources') return 'skip';
  if (index === undefined) return 'enter';
  if (section === 'outputs') return 'take';
  return field === undefined || (field === 'instances' && instance === undefined) ? 'enter' : 'take';
}

function chooseInShown(path: JsonPath): Choice {
  const [section, first, second] = path;
  switch (section) {
    case 'variables':
      return 'take';
    case 'configuration':
      if (first === undefined || (first === 'root_module' && second === undefined)) return 'enter';
      return second === 'variables' && first === 'root_module' ? 'take' : 'skip';
    case 'resource_changes':
    case 'resource_drift':
    case 'output_changes':
      return first === undefined ? 'enter' : 'take';
    case 'prior_state':
    case 'values':
      return path.at(-2) === 'resources' || path.at(-2) === 'outputs' ? 'take' : 'enter';
    default:
      return 'skip';
  }
}

function ofShown(path: JsonPath, { address, values, sensitive_values: marks, value, sensitive }: Shown): Values {
  if (address !== undefined) return { address, leaves: leavesOf(values, marks) };
  const name = String(path.at(-1));
  return { address: `output.${name}`, leaves: leavesOf(value, sensitive, name) };
}

function ofChange(address: string, change: Change): Values {
  return {
    address,
    leaves: leavesOf(change.before, change.before_sensitive).concat(leavesOf(change.after, change.after_sensitive)),
    makesSecret: overlap(change.after_sensitive, change.after_unknown),
    secretAttributes: overlappingKeys(change.after_sensitive, change.after_unknown),
  };
}

function overlappingKeys(left: unknown, right: unknown): string[] {
  if (!hasMembers(left) || !hasMembers(right)) return [];
  return Object.keys(left).filter((key) => overlap(left[key], right[key]));
}

/**
 * Flattens a value into its leaves. `rootMarks` has the shape of `root`, with `true` in place of each sensitive part.
 */
function leavesOf(root: unknown, rootMarks: unknown, rootName = ''): Leaf[] {
  const leaves: Leaf[] = [];
  const visit = (value: unknown, marks: unknown, name: string, inherited: boolean): void => {
    if (typeof value === 'string' || typeof value === 'number' || isLosslessNumber(value)) {
      leaves.push({ text: value.toString(), name, mark: marks === true ? 'own' : inherited ? 'inherited' : undefined });
    } else if (isTyped(value)) {
      // `value` looks like the `{ value, type }` wrapper that a state file puts around an attribute of dynamic type.
      // But it may be an ordinary object with those two keys, so also honour a sensitive mark on its `value` key.
      const isScalar = typeof value.type === 'string';
      visit(value.value, isScalar && hasMembers(marks) ? marks['value'] : marks, name, inherited);
    } else if (hasMembers(value)) {
      for (const [key, item] of Object.entries(value)) {
        const within = hasMembers(marks) ? marks[key] : undefined;
        if (value !== root && !Array.isArray(value)) leaves.push({ text: key, name, mark: undefined });
        visit(item, within, Array.isArray(value) ? name : key, inherited || marks === true);
      }
    }
  };
  visit(root, rootMarks, rootName, false);
  return leaves;
}

/**
 * Whether a value is the `{ value, type }` wrapper in which a state file stores an attribute of dynamic type. The paths
 * in `sensitive_attributes` skip this wrapper, and lead straight to the value inside.
 */
function isTyped(value: unknown): value is { value: unknown; type: unknown } {
  if (!hasMembers(value) || !('value' in value) || Object.keys(value).length !== 2) return false;
  const { type } = value;
  return Array.isArray(type)
    ? ['object', 'tuple', 'map', 'list', 'set'].includes(String(type[0]))
    : type === 'string' || type === 'number';
}

/**
 * Converts the paths in a state's `sensitive_attributes` to the form that a plan uses: nested objects with `true` in
 * place of each sensitive part. If a step of a path names no key or index, the whole collection at that step is marked
 * sensitive.
 */
function marksAt(paths: NonNullable<StateInstance['sensitive_attributes']>): unknown {
  const add = (marks: unknown, [step, ...rest]: (typeof paths)[number]): unknown => {
    const key: unknown = step?.type === 'index' && hasMembers(step.value) ? step.value['value'] : step?.value;
    const name =
      typeof key === 'string' || typeof key === 'number' || isLosslessNumber(key) ? key.toString() : undefined;
    if (marks === true || name === undefined) return true;
    const members = hasMembers(marks) ? marks : (Object.create(null) as Record<string, unknown>);
    members[name] = add(members[name], rest);
    return members;
  };
  return paths.reduce<unknown>(add, undefined);
}

/**
 * Whether any part of a value is `true` in both `left` and `right`. Each argument mirrors the value's structure, as a
 * plan's `after_sensitive` and `after_unknown` do.
 */
function overlap(left: unknown, right: unknown): boolean {
  const [inner, outer] = left === true ? [right, left] : [left, right];
  if (!hasMembers(inner)) return inner === true && outer === true;
  return Object.entries(inner).some(([key, marks]) => overlap(marks, hasMembers(outer) ? outer[key] : outer));
}

/** Whether a value is an object or an array. */
function hasMembers(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

/**
 * Parses JSON without rounding numbers. The lossless parser is slow, so it is used only if a number has 16 digits or
 * more.
 */
function parseExactly(text: string): unknown {
  return /[:,[]\s*-?[\d.]{16}/.test(text) ? parse(text) : JSON.parse(text);
}
