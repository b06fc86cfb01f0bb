import { callUrl, jsonIn, trustedCas, type Credential } from '@terrapulse/credentials';
import { MIB } from '@terrapulse/text';
import type { z } from 'zod';
import type { ForgeOptions } from '../forge';
import { ForgeError } from '../forge-error';
import { ForgeErrors } from './errors';
import { RateLimit } from './rate-limit';
import type { ForgeRequest, Reply } from './reply';
import { ReplyCache } from './reply-cache';
import { Tokens } from './tokens';

export const PAGE_SIZE = 100;
export const MAX_PAGES = 100;
const TIMEOUT_MS = 60_000;
const MAX_REPLY_BYTES = 32 * MIB;
const MAX_REDIRECTS = 3;
/** GitHub asks for writes to be made one at a time, a second apart. */
const GITHUB_WRITE_GAP_MS = 1000;

/**
 * Carries all of one client's requests. The client libraries only build requests and walk pages, so that the address
 * guard, the proxy, the rate limit and the wording of failures are the same for every forge.
 */
export class Connection {
  readonly options: ForgeOptions;
  readonly errors: ForgeErrors;
  private readonly tokens: Tokens;
  private readonly limit: RateLimit;
  private readonly cache = new ReplyCache();
  private cas: Promise<string> | undefined;

  constructor(options: ForgeOptions) {
    this.options = options;
    this.errors = new ForgeErrors(options);
    this.tokens = new Tokens(options, (reply) => {
      options.onRequest?.({ isWrite: false, succeeded: reply.status < 400 });
      this.limit.record(reply);
    });
    this.limit = new RateLimit(this.tokens.accountKey);
  }

  /** Resolves to a reply that is a success and has a JSON body. Otherwise rejects with a `ForgeError`. */
  async send(request: ForgeRequest): Promise<Reply> {
    const { kind, signal } = this.options;
    this.refuseIfLimited();
    if (kind !== 'GitHub' || request.method === 'GET') return this.sendWithToken(request);
    return this.limit
      .queueWrite(() => this.sendWithToken(request), GITHUB_WRITE_GAP_MS, signal)
      .catch((error: unknown) => {
        throw error instanceof ForgeError ? error : this.errors.noAnswer(request, error);
      });
  }

  /** Like `send`, for a request that a GitHub App makes as itself. */
  async sendAsApp(request: ForgeRequest): Promise<Reply> {
    const token = this.tokens.appToken();
    return this.accept(request, await this.follow(request, token), token);
  }

  gitCredential(): Promise<Credential> {
    return this.tokens.forGit();
  }

  /** Throws a `ForgeError` if `json` does not match the schema. */
  parse<T>(schema: z.ZodType<T>, json: unknown): T {
    const { success, data, error } = schema.safeParse(json);
    if (success) return data;
    const field = error.issues[0]?.path.filter((key) => typeof key === 'string').join('.');
    throw this.errors.badAnswer(field ? `has no valid "${field}"` : 'has an unexpected form');
  }

  private async sendWithToken(request: ForgeRequest): Promise<Reply> {
    let token = await this.token();
    let reply = await this.follow(request, token);
    // A request that got a 401 had no effect, so even a write can be repeated.
    if (reply.status === 401 && this.tokens.discard(token)) {
      token = await this.token();
      reply = await this.follow(request, token);
    }
    return this.accept(request, reply, token);
  }

  private async token(): Promise<string> {
    this.refuseIfLimited();
    return this.tokens.current().catch((error: unknown) => {
      this.refuseIfLimited();
      throw error;
    });
  }

  private accept(request: ForgeRequest, reply: Reply, token: string): Reply {
    if (this.limit.record(reply)) throw this.errors.rateLimited(this.limit.retryAt);
    if (reply.status >= 300) throw this.errors.badStatus(request, reply, token);
    if (reply.json === undefined) throw this.errors.badAnswer('is not JSON');
    return reply;
  }

  /** Follows redirects within the API's origin, which is how a forge answers for a repository that was renamed. */
  private async follow(request: ForgeRequest, token: string): Promise<Reply> {
    let { url } = request;
    for (let redirects = 0; ; redirects++) {
      const reply = await this.exchange({ ...request, url }, token);
      if (reply.status < 300 || reply.status >= 400) return reply;
      const { location = '' } = reply.headers;
      const target = location && URL.canParse(location, url.href) ? new URL(location, url) : undefined;
      // A 302 or 303 may be the answer to a write that was carried out.
      const mayRepeat = request.method === 'GET' || [301, 307, 308].includes(reply.status);
      if (target?.origin !== request.url.origin || !mayRepeat || redirects === MAX_REDIRECTS)
        throw this.errors.redirected(request, target);
      url = target;
    }
  }

  private async exchange(request: ForgeRequest, token: string): Promise<Reply> {
    const { kind, credential, guard, caBundle, env, signal, onRequest } = this.options;
    if (signal.aborted) throw this.errors.noAnswer(request, signal.reason);
    const ca = await (this.cas ??= trustedCas({ credentials: [credential], caBundle, env }));
    this.refuseIfLimited();
    const isWrite = request.method !== 'GET';
    const isCacheable = kind === 'GitHub' && !isWrite;
    const cached = isCacheable ? this.cache.get(request.url) : undefined;
    const headers = {
      ...request.headers,
      ...(request.body !== undefined && { 'content-type': 'application/json' }),
      ...(cached && { 'if-none-match': cached.headers.etag }),
      authorization: `Bearer ${token}`,
    };
    const reply = await callUrl(
      { ...guard, env, tls: { ca, cert: credential.data['tls.crt'], key: credential.data['tls.key'] } },
      { ...request, headers, signal, timeoutMs: TIMEOUT_MS, maxBytes: MAX_REPLY_BYTES },
      async (response): Promise<Reply> => {
        const { status, statusLine, headers } = response;
        return { status, statusLine, headers, json: await jsonIn(response) };
      },
    ).catch((cause: unknown) => {
      onRequest?.({ isWrite, succeeded: false });
      throw this.errors.noAnswer(request, cause);
    });
    onRequest?.({ isWrite, succeeded: reply.status < 400 });
    if (cached && reply.status === 304) return cached;
    if (isCacheable) this.cache.set(request.url, reply);
    return reply;
  }

  private refuseIfLimited(): void {
    const { retryAt } = this.limit;
    if (retryAt !== undefined) throw this.errors.rateLimited(retryAt);
  }
}
