export function clip(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength - 1)}…`;
}

/** Names the first few of a list: "a, b and 7 more". */
export function nameSome(names: readonly string[], total = names.length, shown = 10): string {
  const first = names.slice(0, shown);
  return total > first.length ? `${first.join(', ')} and ${total - first.length} more` : first.join(', ');
}
