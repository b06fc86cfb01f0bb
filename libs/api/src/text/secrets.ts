/** Masking "true", "443" or a line such as "}," would hide nothing, and garble the log. */
export const MIN_MASKED_LENGTH = 6;

/** Every string within a parsed JSON value. */
export function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}
