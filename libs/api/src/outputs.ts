import { parse, stringify } from 'lossless-json';

export interface Output {
  name: string;
  sensitive: boolean;
  /** The engine's type, as JSON. */
  type: string;
  /** The value as JSON, with every digit of its numbers. */
  json: string;
  /** Set if the value is a string. */
  text?: string;
}

/** In an outputs Secret, the key with this suffix holds the type of a value that is not a string. */
export const TYPE_SUFFIX = '__type';

/** Reads what `tofu output -json` prints. */
export function parseOutputs(document: string): Output[] {
  const outputs = parse(document) as Record<string, { sensitive?: unknown; type?: unknown; value?: unknown }>;
  return Object.entries(outputs).map(([name, { sensitive, type, value }]) => ({
    name,
    sensitive: sensitive === true,
    type: stringify(type) ?? 'null',
    json: stringify(value) ?? 'null',
    ...(typeof value === 'string' ? { text: value } : {}),
  }));
}
