import { MASK, MIN_MASKED_LENGTH, withoutCredentials } from '@terrapulse/api/reasons';
import { partsOf } from './parts';
import { spellingsOf } from './spellings';

type Range = [start: number, end: number];

/** Ends a message that was too long. */
const END_IS_CUT = /…/g;
/** Comes before the last 8 KiB that a failed provisioner printed. */
const START_IS_CUT = /(?<=\. Output: )/g;

/** Each character leaves the hash after this many more, so it covers the length of the shortest secret. */
const HASH_BITS = 30;
const SHIFT = HASH_BITS / MIN_MASKED_LENGTH;
const rolled = (hash: number, code: number): number => ((hash << SHIFT) ^ code) & (2 ** HASH_BITS - 1);

/** Hides secrets in text, in one pass over it however many there are. */
export class Masker {
  private readonly secrets = new Set<string>();
  private readonly spellings = new Set<string>();
  /** The spellings, by the hash of how they start. */
  private readonly index = new Map<number, string[]>();

  add(secrets: string[]): void {
    for (const secret of secrets) {
      if (this.secrets.has(secret)) continue;
      this.secrets.add(secret);
      const parts = new Set(partsOf(secret).map((part) => part.trim()));
      for (const spelling of [...parts].filter(isLongEnough).flatMap(spellingsOf)) this.learn(spelling);
    }
  }

  /** Secrets that overlap are hidden as one, so that none is left in part. */
  readonly mask = (text: string): string => {
    const shown: string[] = [];
    let position = 0;
    for (const [start, end] of [...this.wholeIn(text), ...this.cutIn(text)].sort(([a], [b]) => a - b)) {
      if (start >= position) shown.push(text.slice(position, start), MASK);
      position = Math.max(position, end);
    }
    return withoutCredentials(shown.join('') + text.slice(position));
  };

  /** The secrets that `text` holds, as it spells them. */
  readonly find = (text: string): string[] => this.wholeIn(text).map((range) => text.slice(...range));

  private learn(spelling: string): void {
    if (!isLongEnough(spelling) || this.spellings.has(spelling)) return;
    this.spellings.add(spelling);
    let hash = 0;
    for (let at = 0; at < MIN_MASKED_LENGTH; at++) hash = rolled(hash, spelling.charCodeAt(at));
    const alike = this.index.get(hash) ?? [];
    alike.push(spelling);
    this.index.set(hash, alike);
  }

  private wholeIn(text: string): Range[] {
    if (this.index.size === 0) return [];
    const ranges: Range[] = [];
    // A secret that repeats itself would otherwise be compared again at each of its characters.
    const ends = new Map<string, number>();
    for (let at = 0, hash = 0; at < text.length; at++) {
      hash = rolled(hash, text.charCodeAt(at));
      const alike = this.index.get(hash);
      const start = at + 1 - MIN_MASKED_LENGTH;
      if (!alike || start < 0) continue;
      for (const spelling of alike) {
        if ((ends.get(spelling) ?? 0) > start || !text.startsWith(spelling, start)) continue;
        ends.set(spelling, start + spelling.length);
        ranges.push([start, start + spelling.length]);
      }
    }
    return ranges;
  }

  /** What is left of a secret that a cut went through. */
  private cutIn(text: string): Range[] {
    const ranges: Range[] = [];
    for (const { index: end } of text.matchAll(END_IS_CUT)) {
      for (const spelling of this.spellings) ranges.push([end - overlap(text.slice(0, end), spelling), end]);
    }
    for (const { index: start } of text.matchAll(START_IS_CUT)) {
      for (const spelling of this.spellings) ranges.push([start, start + overlap(spelling, text.slice(start))]);
    }
    return ranges.filter(([start, end]) => end > start);
  }
}

function isLongEnough(text: string): boolean {
  return text.length >= MIN_MASKED_LENGTH;
}

/** The most characters that both end `left` and start `right`, or 0 if they are too few to be masked. */
function overlap(left: string, right: string): number {
  const opening = right.slice(0, MIN_MASKED_LENGTH);
  if (!isLongEnough(opening)) return 0;
  for (let at = left.indexOf(opening, left.length - right.length); at >= 0; at = left.indexOf(opening, at + 1)) {
    if (right.startsWith(left.slice(at))) return left.length - at;
  }
  return 0;
}
