import { MASK, MIN_MASKED_LENGTH, withoutCredentials } from '@terrapulse/text';
import { encodingsOf } from './encodings';
import { partsOf } from './parts';
import { ShortSecrets, standsAlone, type Range } from './short-secrets';

/** The mark at the end of a message that was truncated. */
const END_IS_CUT = '…';
/**
 * Matches a marker that is followed by text whose start was cut off, possibly in the middle of a secret. The engine
 * prints ". Output: " before the last 8 KiB of a failed provisioner's output. Terrapulse prints "[cut] …" where it has
 * removed the middle of a long message.
 */
const START_IS_CUT = /\. Output: |\[cut\] …/g;

/**
 * To find where a secret may start, the masker scans a text with a rolling hash of the last MIN_MASKED_LENGTH
 * characters. This is the size of that hash. Each new character shifts the hash left by SHIFT bits, so that the oldest
 * character drops out.
 */
const HASH_BITS = 30;
const SHIFT = HASH_BITS / MIN_MASKED_LENGTH;
const HASH_MASK = 2 ** HASH_BITS - 1;
const FILTER_MASK = 0xffff;
const rolled = (hash: number, code: number): number => ((hash << SHIFT) ^ code) & HASH_MASK;

/** What a Masker has been told, from which another Masker can be made that masks the same. */
export interface KnownSecrets {
  secrets: string[];
  readable: string[];
}

/** Masks secrets in text. It makes one pass over the text, however many secrets there are. */
export class Masker {
  private readonly secrets = new Set<string>();
  /** Maps each encoded form of a secret to the secret itself. */
  private readonly encodings = new Map<string, string>();
  private readonly short = new ShortSecrets();
  /** Secrets that look like ordinary names, which are masked only as whole words. */
  private readonly names = new Set<string>();
  private readonly readable = new Set<string>();
  /** The encoded forms of the secrets, grouped by the hash of each form's first MIN_MASKED_LENGTH characters. */
  private readonly index = new Map<number, string[]>();
  /**
   * A table that avoids a slow lookup in `index` at every character. `filter[hash & FILTER_MASK]` is 1 if `index` may
   * contain `hash`, and 0 if it certainly does not.
   */
  private readonly filter = new Uint8Array(FILTER_MASK + 1);

  get isEmpty(): boolean {
    return this.encodings.size === 0 && this.short.isEmpty;
  }

  get known(): KnownSecrets {
    return { secrets: [...this.secrets], readable: [...this.readable] };
  }

  add(secrets: string[]): void {
    for (const secret of secrets) Array.from(this.addInSteps(secret));
  }

  /**
   * Adds a secret, and yields after each of its lines or values so that the caller can pause. That matters because a
   * secret may be a file of many thousand lines.
   */
  *addInSteps(secret: string): Generator<void> {
    if (this.secrets.has(secret)) return;
    this.secrets.add(secret);
    const { values, lines, names } = partsOf(secret);
    for (const value of values) this.short.add(value);
    for (const part of new Set([...values, ...lines].filter(isLongEnough))) {
      if (!names.has(part)) this.names.delete(part);
      else if (!this.encodings.has(part)) this.names.add(part);
      for (const encoding of encodingsOf(part)) this.learn(encoding, part);
      yield;
    }
  }

  /** Exempts these values from masking, even if they came from a Secret. */
  keepReadable(settings: string[]): void {
    for (const setting of settings) this.readable.add(setting);
  }

  /** Undoes `keepReadable`. */
  keepHidden(secret: string): void {
    this.readable.delete(secret);
  }

  /** Returns `text` with secrets masked. Overlapping secrets become one mask, so that no part of either is left. */
  readonly mask = (text: string): string => {
    const shown: string[] = [];
    let position = 0;
    for (const [start, end] of [...this.wholeIn(text), ...this.byEndIn(text)].sort(([a], [b]) => a - b)) {
      if (start >= position) shown.push(text.slice(position, start), MASK);
      position = Math.max(position, end);
    }
    return withoutCredentials(shown.join('') + text.slice(position));
  };

  /** Returns the secrets in `text`, encoded as they appear there. */
  readonly find = (text: string): string[] => this.wholeIn(text).map((range) => text.slice(...range));

  /** Like `find`, but returns the secrets in their original form, because other text may encode them differently. */
  findOriginals(text: string): string[] {
    const originals = this.find(text).map((encoding) => this.encodings.get(encoding) ?? encoding);
    // The caller stores these secrets for a later job, which passes them to `add`. A secret that looks like an ordinary
    // name must still be masked only as a whole word in that job. `add` does so only for a name that is inside a
    // document, so wrap each name in a JSON list: `production` becomes `["production"]`.
    return originals.map((secret) => (this.names.has(secret) ? JSON.stringify([secret]) : secret));
  }

  private wholeIn(text: string): Range[] {
    const ranges = [...this.byStartIn(text), ...this.short.rangesIn(text)];
    return ranges.filter((range) => {
      const found = text.slice(...range);
      return !this.readable.has(found) && (!this.names.has(found) || standsAlone(text, range));
    });
  }

  private learn(encoding: string, secret: string): void {
    if (!isLongEnough(encoding) || this.encodings.has(encoding)) return;
    this.encodings.set(encoding, secret);
    let hash = 0;
    for (let at = 0; at < MIN_MASKED_LENGTH; at++) hash = rolled(hash, encoding.charCodeAt(at));
    const alike = this.index.get(hash) ?? [];
    alike.push(encoding);
    this.index.set(hash, alike);
    this.filter[hash & FILTER_MASK] = 1;
  }

  /**
   * Returns the ranges of the secrets whose start is in `text`: complete secrets, and those whose end was truncated.
   */
  private byStartIn(text: string): Range[] {
    if (this.index.size === 0) return [];
    const ranges: Range[] = [];
    // Where the last match of each encoded secret ended. Without this map, a repetitive secret such as "aaaa…" would be
    // compared again at each of its characters.
    const ends = new Map<string, number>();
    let cut = text.indexOf(END_IS_CUT);
    for (let at = 0, hash = 0; at < text.length; at++) {
      hash = rolled(hash, text.charCodeAt(at));
      if (this.filter[hash & FILTER_MASK] === 0 || at + 1 < MIN_MASKED_LENGTH) continue;
      const start = at + 1 - MIN_MASKED_LENGTH;
      if (cut >= 0 && cut <= at) cut = text.indexOf(END_IS_CUT, at + 1);
      const beforeCut = cut < 0 ? undefined : text.slice(start, cut);
      for (const encoding of this.index.get(hash) ?? []) {
        if ((ends.get(encoding) ?? 0) > start) continue;
        const found = text.startsWith(encoding, start) ? encoding : beforeCut;
        if (found === undefined || !encoding.startsWith(found)) continue;
        ends.set(encoding, start + found.length);
        ranges.push([start, start + found.length]);
      }
    }
    return ranges;
  }

  /** Returns the ranges of the secrets whose start was cut off. */
  private byEndIn(text: string): Range[] {
    return [...text.matchAll(START_IS_CUT)].flatMap(({ 0: mark, index }): Range[] => {
      const start = index + mark.length;
      const rest = text.slice(start);
      const length = [...this.encodings.keys()].reduce((most, encoding) => Math.max(most, overlap(encoding, rest)), 0);
      return length > 0 ? [[start, start + length]] : [];
    });
  }
}

function isLongEnough(text: string): boolean {
  return text.length >= MIN_MASKED_LENGTH;
}

/**
 * Returns the length of the longest suffix of `left` that is a prefix of `right`, or 0 if that is too short to mask.
 */
function overlap(left: string, right: string): number {
  const opening = right.slice(0, MIN_MASKED_LENGTH);
  if (!isLongEnough(opening)) return 0;
  for (let at = left.indexOf(opening, left.length - right.length); at >= 0; at = left.indexOf(opening, at + 1)) {
    if (right.startsWith(left.slice(at))) return left.length - at;
  }
  return 0;
}
