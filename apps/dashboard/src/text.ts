import type { Ref } from '@terrapulse/api';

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
