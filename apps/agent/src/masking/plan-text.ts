import { MASK } from '@terrapulse/text';

/**
 * Matches the position before each resource in a plan's text, and before the outputs. A line inside a multi-line value
 * cannot match by accident, because the engines indent such lines further.
 */
const PART = /(?<=\n)(?= {2}# [^(]|Changes to Outputs:)/;
const HEADING = '  # ';
/**
 * Matches the parts of a plan's text that say what happens to which resource, and so must stay readable: the engine's
 * own wording, and the names of resources and attributes.
 */
const FRAME = new RegExp(
  `(?<=^|\\n)(${[
    String.raw` {2}# [^(\n][^\n]*`,
    String.raw`[-+~/<=. ]{4}(?:resource|data) "[\w-]+" "[\w-]+" \{`,
    String.raw` {6}[-+~ ] \w+(?= += | \{)`,
    String.raw`Plan: (?:\d+ to [a-z]+[,.] ?)+`,
  ].join('|')})`,
);
const KEYS_OF_ADDRESS = /\[".*"\]/s;
/** Matches a short string or number that is the whole value of an attribute or element, on either side of `->`. */
const VALUE = /(?<=^ +(?:[-+~] )?|= |-> )(?:"((?:[^"\\\n]|\\.){1,12})"|(-?[\d.]{1,5}))(?=,?$| -> | # )/gm;

/**
 * Returns the part of an address that contains its `for_each` keys. The rest comes from the module's code, and is not
 * secret.
 */
export function keysOf(address: string): string {
  return KEYS_OF_ADDRESS.exec(address)?.[0] ?? '';
}

export function partsOfPlan(plan: string): string[] {
  return plan.split(PART);
}

/**
 * Masks the values in one part of a plan's text, but not the words that describe the change: even if a secret is
 * "create" or "instance", the text must still show what the plan does. `shortValues` maps an address to short secrets
 * that are masked only in that resource.
 */
export function maskPlanPart(
  part: string,
  mask: (text: string) => string,
  shortValues: ReadonlyMap<string, Set<string>>,
): string {
  if (!part.startsWith(HEADING)) return mask(part);
  // Find this resource's entry in `shortValues`. The heading is "# ADDRESS will be …", but an address may contain
  // spaces. So try the first word as the address, then the first two words, and so on.
  const words = part.slice(HEADING.length, part.indexOf('\n')).split(' ');
  const short = words.map((_, count) => shortValues.get(words.slice(0, count + 1).join(' '))).find(Boolean);
  return (short ? withoutValues(part, short) : part)
    .split(FRAME)
    .map((piece, index) => (index % 2 === 0 ? mask(piece) : piece.replace(KEYS_OF_ADDRESS, mask)))
    .join('');
}

/** Masks what `state show` printed for one resource. Its first line is `# ADDRESS:`, and may go on with a status. */
export function maskShownResource(
  text: string,
  mask: (text: string) => string,
  shortValues: ReadonlyMap<string, Set<string>>,
): string {
  const short = shortValues.get(/^# (.*):(?: \(.*\))?$/m.exec(text)?.[1] ?? '');
  return mask(short ? withoutValues(text, short) : text);
}

function withoutValues(part: string, values: Set<string>): string {
  const written = new Set([...values].map((value) => JSON.stringify(value).slice(1, -1)));
  return part.replace(VALUE, (whole, text?: string, number?: string) => {
    if (!written.has(text ?? number ?? '')) return whole;
    return text === undefined ? MASK : `"${MASK}"`;
  });
}
