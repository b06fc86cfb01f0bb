import { MIN_MASKED_LENGTH, MIN_MASKED_WORD_LENGTH } from '@terrapulse/text';

export type Range = [start: number, end: number];

/**
 * Words that are never masked. They occur in every log, so masking one would garble the log, and a reader could guess
 * the secret from the gaps.
 */
const COMMON_WORDS =
  /^(?:true|false|null|none|https?|info|warn|debug|trace|error|plan|apply|after|known|will|name|type|value|data|with|tofu|init)$/i;
/** Word boundaries: "prod" is a whole word in `echo prod`, but not in "product", "prod-db" or "envs/prod/main.tf". */
const BEFORE_A_WORD = /(?:^|[^\p{L}\p{N}_./-]|(?<![\p{L}\p{N}])[./-]|\\[nrt])$/u;
const AFTER_A_WORD = /^(?:$|[^\p{L}\p{N}_./-]|[./-](?![\p{L}\p{N}]))/u;

export function standsAlone(text: string, [start, end]: Range): boolean {
  return BEFORE_A_WORD.test(text.slice(Math.max(start - 2, 0), start)) && AFTER_A_WORD.test(text.slice(end, end + 2));
}

/** Finds short secrets where they occur as whole words. Within longer words they would match too often by chance. */
export class ShortSecrets {
  private readonly words = new Set<string>();
  /** The character codes with which the words start. */
  private readonly openings = new Set<number>();

  get isEmpty(): boolean {
    return this.words.size === 0;
  }

  add(secret: string): void {
    if (secret.length < MIN_MASKED_WORD_LENGTH || secret.length >= MIN_MASKED_LENGTH) return;
    if (COMMON_WORDS.test(secret) || !/[\p{L}\p{N}]/u.test(secret)) return;
    for (const word of [secret, JSON.stringify(secret).slice(1, -1)]) {
      this.words.add(word);
      this.openings.add(word.charCodeAt(0));
    }
  }

  rangesIn(text: string): Range[] {
    const ranges: Range[] = [];
    if (this.isEmpty) return ranges;
    for (let start = 0; start < text.length; start++) {
      if (!this.openings.has(text.charCodeAt(start))) continue;
      if (!BEFORE_A_WORD.test(text.slice(Math.max(start - 2, 0), start))) continue;
      // JSON escaping at most doubles a secret's length.
      const last = Math.min(start + 2 * MIN_MASKED_LENGTH, text.length);
      for (let end = start + MIN_MASKED_WORD_LENGTH; end <= last; end++) {
        if (this.words.has(text.slice(start, end)) && AFTER_A_WORD.test(text.slice(end, end + 2)))
          ranges.push([start, end]);
      }
    }
    return ranges;
  }
}
