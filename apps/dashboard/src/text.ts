import type { Ref, RunOptions } from '@terrapulse/api';

export const keyOf = ({ namespace, name }: Ref): string => `${namespace}/${name}`;
export const stackPath = (stack: Ref): string => `/stacks/${keyOf(stack)}`;
export const runPath = (run: Ref): string => `/runs/${keyOf(run)}`;

/**
 * Shows control characters as symbols, such as ␛, and those that reorder text by their code. They come from users' code,
 * and a plan must read as what it does.
 */
export function visible(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `<U+${code.toString(16).toUpperCase().padStart(4, '0')}>`;
  });
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
}

/** Up to 1,000 characters, none of them cut in two. */
const ROW = /.{1,1000}/gsu;

/** Cuts a line that would be too much for one row. */
export function toRows(line: string): string[] {
  return line.match(ROW) ?? [''];
}

/** Empty for an ordinary Run. */
export function describeOptions({
  destroy,
  refreshOnly,
  planOnly,
  replace = [],
  targets = [],
}: RunOptions = {}): string {
  const parts = [
    destroy && 'destroy the resources',
    refreshOnly && 'only refresh the state',
    planOnly && 'only plan',
    replace.length > 0 && `replace ${replace.join(', ')}`,
    targets.length > 0 && `target only ${targets.join(', ')}`,
  ];
  return visible(parts.filter(Boolean).join('; '));
}
