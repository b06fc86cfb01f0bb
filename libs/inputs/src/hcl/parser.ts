import { sha256 } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { formatBytes, formatDuration, MIB } from '@terrapulse/text';
import type { Parsed, Query } from './messages';
import { ParserThread } from './parser-thread';

export type { Parsed, Query };

/**
 * The size limit for parsing a file. Parsing native HCL takes about 130 bytes of memory for each byte of the file. JSON
 * takes far less, so its limit is higher.
 */
const MAX_BYTES = { native: MIB, json: 16 * MIB };
const KEYWORDS: Partial<Record<Query, string[]>> = {
  variables: ['variable'],
  outputs: ['output'],
  module_references: ['module', '..'],
  required_version: ['required_version'],
  compatible_with: ['compatible_with'],
  terraform_version_constraint: ['terraform_version_constraint'],
  terragrunt_version_constraint: ['terragrunt_version_constraint'],
};
const TIMEOUT_MS = 20_000;
const MAX_CACHED_BYTES = 8 * MIB;
const BYTES_PER_ENTRY = 200;

/**
 * Thrown when parsing a file takes too long. A timeout is never cached, because the cause may be a busy machine rather
 * than the file.
 */
export class ParseTimeout extends FailureError {
  constructor(what: string, timeoutMs: number) {
    super('StageTimeout', {
      stage: 'inputs',
      message: `Parsing ${what} took more than ${formatDuration(timeoutMs)}.`,
      hint: 'Terrapulse retries automatically. If it recurs, give the control plane more CPU, or split the file.',
    });
  }
}

/** Parses HCL in its native syntax, with HashiCorp's parser, and in its JSON syntax. Results are cached by content. */
export class HclParser {
  private readonly thread: ParserThread;
  private readonly timeoutMs: number;
  /** The cached results, ordered from least to most recently used. */
  private readonly cache = new Map<string, { parsed: Promise<Parsed | 'timeout'>; bytes: number }>();
  private cachedBytes = 0;

  constructor({ timeoutMs = TIMEOUT_MS }: { timeoutMs?: number } = {}) {
    this.thread = new ParserThread(timeoutMs);
    this.timeoutMs = timeoutMs;
  }

  /**
   * Runs a query on a file. As in Terraform and OpenTofu, the file's name decides the syntax. Throws a `ParseTimeout`
   * that names `what` if parsing takes too long.
   */
  async find(query: Query, name: string, content: Buffer, what = name): Promise<Parsed> {
    const syntax = name.endsWith('.json') ? 'json' : 'native';
    // Skip parsing if the file lacks the query's keywords, such as `variable`. Most files of a module do. This
    // shortcut is not safe for JSON, in which the keyword could be written with escapes.
    if (syntax === 'native' && KEYWORDS[query]?.every((keyword) => !content.includes(keyword))) return { found: [] };
    if (content.length > MAX_BYTES[syntax]) return { problem: `it has more than ${formatBytes(MAX_BYTES[syntax])}` };

    const key = `${query} ${syntax} ${sha256(content)}`;
    // TextDecoder is used because it drops a byte order mark.
    const entry = this.cache.get(key) ?? {
      parsed: this.thread.parse({ query, syntax, text: new TextDecoder().decode(content) }),
      bytes: 0,
    };
    this.cache.delete(key);
    this.cache.set(key, entry);
    const parsed = await entry.parsed.catch((error: unknown) => {
      this.cache.delete(key);
      throw error;
    });
    if (parsed === 'timeout') {
      if (this.cache.get(key) === entry) this.cache.delete(key);
      throw new ParseTimeout(what, this.timeoutMs);
    }
    if (entry.bytes === 0 && this.cache.get(key) === entry) {
      entry.bytes = BYTES_PER_ENTRY + JSON.stringify(parsed).length;
      this.cachedBytes += entry.bytes;
      this.prune();
    }
    return parsed;
  }

  stop(): Promise<void> {
    return this.thread.stop();
  }

  private prune(): void {
    for (const [key, { bytes }] of this.cache) {
      if (this.cachedBytes <= MAX_CACHED_BYTES) return;
      this.cache.delete(key);
      this.cachedBytes -= bytes;
    }
  }
}
