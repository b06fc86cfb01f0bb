import type { Ref, RunOptions } from '@terrapulse/api';

export const keyOf = ({ namespace, name }: Ref): string => `${namespace}/${name}`;
export const stackPath = (stack: Ref): string => `/stacks/${keyOf(stack)}`;
export const runPath = (run: Ref): string => `/runs/${keyOf(run)}`;
export const historyPath = (stack: Ref): string => `/history/${keyOf(stack)}`;
export const pullRequestPath = (request: Ref): string => `/pull-requests/${keyOf(request)}`;

/**
 * Replaces control characters with symbols such as ␛, and bidirectional controls with their code points. The text may
 * come from a user's module, which could otherwise use such characters to disguise what a plan does.
 */
export function escapeControls(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `<U+${code.toString(16).toUpperCase().padStart(4, '0')}>`;
  });
}

/** Shortens the hash at the end of a revision such as `main@sha1:…`. */
export const shortRevision = (revision: string): string => revision.replace(/(:\w{12})\w+$/, '$1');

/** Matches up to 1,000 code points, so that a surrogate pair is never split. */
const ROW = /.{1,1000}/gsu;

/** Splits a very long line into rows of at most 1,000 characters. */
export function toRows(line: string): string[] {
  return line.match(ROW) ?? [''];
}

/** Describes a Run's options in words. Returns an empty string for a Run with no options. */
export function describeOptions({
  destroy,
  refreshOnly,
  planOnly,
  replace = [],
  targets = [],
  stateCommand,
}: RunOptions = {}): string {
  const parts = [
    destroy && 'destroy the resources',
    refreshOnly && 'only refresh the state',
    planOnly && 'only plan',
    stateCommand && ['run state', stateCommand.name, ...stateCommand.addresses, stateCommand.id ?? []].flat().join(' '),
    replace.length > 0 && `replace ${replace.join(', ')}`,
    targets.length > 0 && `target only ${targets.join(', ')}`,
  ];
  return escapeControls(parts.filter(Boolean).join('; '));
}
