import { isRegion, MASK, MIN_MASKED_LENGTH, MIN_MASKED_WORD_LENGTH, withoutCredentials } from '@terrapulse/text';
import { isLosslessNumber, parse, stringify } from 'lossless-json';

export interface Output {
  name: string;
  sensitive: boolean;
  /** The output's type as the engine reports it, in JSON. */
  type: string;
  /** The value as JSON. Numbers keep all their digits. */
  json: string;
  /** The value itself, if it is a string. */
  text?: string;
  /**
   * The secret input values that appear inside this output's value, and must be hidden when the output is shown. Set
   * only for an output that is not marked sensitive.
   */
  masks?: string[];
  /** True for an output of a preview that has placeholders for values which are unknown until applied. */
  unknown?: boolean;
}

/** The output of `tofu output -json`, to which the agent adds the field `masks`. */
type Document = Record<
  string,
  { sensitive?: unknown; type?: unknown; value?: unknown; masks?: unknown; unknown?: unknown }
>;

/**
 * When a Stack writes its outputs to a Secret, each output `<key>` that is not a string gets a second key,
 * `<key>__type`, which holds the output's type.
 */
export const TYPE_SUFFIX = '__type';

const UNESCAPED_TEXT = /[^"\\]+/g;

export function parseOutputs(document: string): Output[] {
  return Object.entries(parse(document) as Document).map(([name, { sensitive, type, value, masks, unknown }]) => ({
    name,
    sensitive: sensitive === true,
    type: stringify(type) ?? 'null',
    json: stringify(value) ?? 'null',
    ...(typeof value === 'string' ? { text: value } : {}),
    ...(Array.isArray(masks) ? { masks: masks.map(String) } : {}),
    ...(unknown === true ? { unknown } : {}),
  }));
}

/** Returns the output's JSON with its secrets masked, for display. Returns undefined for a sensitive output. */
export function maskedJsonOf({ sensitive, json, masks = [] }: Output): string | undefined {
  if (sensitive) return undefined;
  const masked = masks.reduce((text, secret) => text.replaceAll(JSON.stringify(secret).slice(1, -1), MASK), json);
  // Mask the credentials in URLs separately in each piece of text between quotes and backslashes. If the JSON were
  // searched as a whole, a URL and an `@` in a later string or line would look like one URL with credentials.
  return masked.replace(UNESCAPED_TEXT, withoutCredentials);
}

/** Returns the strings in an output that must be masked wherever else they appear. */
export function secretsInOutput({ sensitive, json, masks = [] }: Output): string[] {
  const within = (value: unknown, key: string, minLength: number): string[] => {
    if (typeof value === 'string' || isLosslessNumber(value)) {
      const text = value.toString();
      return text.length < minLength || isRegion(text, key) ? [] : [text];
    }
    const members = typeof value === 'object' && value !== null ? Object.entries(value) : [];
    return members.flatMap(([name, member]) => within(member, name, MIN_MASKED_LENGTH));
  };
  return sensitive ? within(parse(json), '', MIN_MASKED_WORD_LENGTH) : masks;
}

/** Returns the stored outputs without their `masks` fields, in the form that `tofu output -json` prints. */
export function printedOutputs(document: string): string {
  if (!document.includes('"masks"')) return document;
  const outputs = parse(document) as Document;
  for (const output of Object.values(outputs)) delete output.masks;
  return `${stringify(outputs, null, 2) ?? '{}'}\n`;
}
