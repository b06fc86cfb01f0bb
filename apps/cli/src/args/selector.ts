import { keyOf, stackOf, STACKS, type Ref, type Run, type Stack } from '@terrapulse/api';
import type { Connection } from '../connection/connection';

export interface SelectorFlags {
  selector?: string;
  allNamespaces?: boolean;
}

export type LabelTest = (labels?: Record<string, string>) => boolean;

const KEY = '([\\w./-]+)';

/**
 * Parses a label selector in kubectl's syntax, and returns a function that tests labels against it. The terms are
 * `a=b`, `a!=b`, `a`, `!a`, `a in (b,c)` and `a notin (b)`, joined by commas. Unlike kubectl, this refuses an
 * empty selector, which is usually an unset shell variable and must not select everything.
 */
export function parseSelector(text: string): LabelTest {
  if (text.trim() === '') throw new Error('The label selector is empty. Give one such as env=prod.');
  const tests = text.split(/,(?![^(]*\))/).map((term): ((labels: Record<string, string>) => boolean) => {
    const [, absent, name] = new RegExp(`^(!?) *${KEY}$`).exec(term.trim()) ?? [];
    if (name !== undefined) return (labels) => Object.hasOwn(labels, name) === !absent;
    const [, key, operator = '', list = ''] =
      new RegExp(`^${KEY} *(==?|!=) *([\\w.-]*)$`).exec(term.trim()) ??
      new RegExp(`^${KEY} +(in|notin) *\\(([^)]*)\\)$`).exec(term.trim()) ??
      [];
    if (key === undefined) throw new Error(`"${term}" is not a label selector such as env=prod.`);
    const values = list.split(',').map((value) => value.trim());
    return (labels) => values.some((value) => labels[key] === value) === !['!=', 'notin'].includes(operator);
  });
  return (labels = {}) => tests.every((test) => test(labels));
}

/** Returns the test for `--selector`. Without that flag, everything passes. */
export function labelTestOf({ selector }: SelectorFlags): LabelTest {
  return selector === undefined ? () => true : parseSelector(selector);
}

/** Returns the namespace to search, or undefined for every namespace. */
export function namespaceOf(connection: Connection, { allNamespaces }: SelectorFlags): string | undefined {
  return allNamespaces ? undefined : connection.namespace;
}

/** Says where a command searched, as in "in namespace team (context prod)". */
export function describeScope(connection: Connection, { allNamespaces }: SelectorFlags): string {
  return `in ${allNamespaces ? 'any namespace' : `namespace ${connection.namespace}`} (${connection.description})`;
}

/** Throws unless the command got either a name or the flags that select objects. `what` is such as "a Stack". */
export function requireNameOrSelector(name: string | undefined, flags: SelectorFlags, what: string): void {
  if ((name === undefined) === (flags.selector === undefined && !flags.allNamespaces))
    throw new Error(`Give either the name of ${what}, or --selector, --all-namespaces or both.`);
}

/** Returns the Stacks that the flags select. Throws if there is none, so that a mistyped label never looks like success. */
export async function selectStacks(connection: Connection, flags: SelectorFlags): Promise<Stack[]> {
  const matches = labelTestOf(flags);
  const all = await connection.store.list(STACKS, { namespace: namespaceOf(connection, flags) });
  const stacks = all.filter(({ metadata }) => matches(metadata.labels));
  if (stacks.length > 0) return stacks;
  throw new Error(
    `No Stack ${describeScope(connection, flags)} matches${flags.selector === undefined ? '' : ` ${flags.selector}`}.`,
  );
}

/** A Run does not inherit its Stack's labels, but users label only Stacks. So a selector sees the labels of both. */
export function labelsOfRun(run: Run, findStack: (ref: Ref) => Stack | undefined): Record<string, string> {
  return { ...findStack(stackOf(run))?.metadata.labels, ...run.metadata.labels };
}

/** Returns those of `runs` that `--selector` selects. */
export async function selectRuns(connection: Connection, runs: Run[], flags: SelectorFlags): Promise<Run[]> {
  if (flags.selector === undefined) return runs;
  const matches = parseSelector(flags.selector);
  const stacks = await connection.store.list(STACKS, { namespace: namespaceOf(connection, flags) });
  const byKey = new Map(stacks.map((stack) => [keyOf(stack.metadata), stack]));
  return runs.filter((run) => matches(labelsOfRun(run, (ref) => byKey.get(keyOf(ref)))));
}
