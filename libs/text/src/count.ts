/** Returns text such as "1 Stack" or "2,000 Stacks". The noun's plural must end in a plain "s". */
export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
}
