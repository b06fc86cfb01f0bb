import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { ForgeKind } from '@terrapulse/forges';
import { onTestFinished } from 'vitest';
import { gitServer } from '../git-server.mjs';
import { scratchDir, type CleanUp } from '../machine';
import type { ApiDescription } from './api-description';
import { Faults, sendFault, type RateLimitKind } from './faults';
import { git } from './git';
import { StandInRepository, type Event } from './stand-in-repository';
import type { RepositoryOptions, TestForge } from './test-forge';

export interface ApiRequest {
  route: string;
  params: Record<string, string>;
  url: URL;
  headers: IncomingHttpHeaders;
  body: any;
  /** Undefined if the token is unknown or has expired. */
  user: string | undefined;
}

export interface ApiReply {
  status: number;
  body?: unknown;
  headers?: Record<string, string>;
}

export interface StandInOptions {
  /** A concurrent test must pass the `onTestFinished` of its own context. */
  cleanUp?: CleanUp;
  /** Serves HTTPS with this certificate. */
  tls?: { key: Buffer; ca: string };
}

/**
 * The server behind the stand-ins for GitHub and GitLab. It serves real git repositories for fetching, and checks each
 * API request and reply against the forge's description. Any difference fails the test when it ends.
 */
export abstract class StandIn implements TestForge {
  abstract readonly kind: ForgeKind;
  protected abstract readonly apiPath: string;
  protected abstract readonly description: ApiDescription;
  /** The schema of the errors that any operation can give, and that the description does not repeat for each. */
  protected abstract readonly errorSchema: object;
  url = '';
  root = '';
  readonly faults = new Faults();
  readonly repositories = new Map<string, StandInRepository>();
  readonly violations: string[] = [];
  /** Every API request. `status` is undefined if a fault answered it. */
  readonly requests: { request: string; user?: string; at: number; status?: number }[] = [];
  protected readonly userIds = new Map<string, number>();
  protected readonly userByToken = new Map<string, string>();
  private clock = { offsetMs: 0, lastMs: 0, lastId: 0 };

  abstract headRef(number: number): string;
  protected abstract answer(request: ApiRequest): Promise<ApiReply>;
  protected abstract rateLimited(kind: RateLimitKind, until: number): ApiReply;

  get apiUrl(): string {
    return this.url + this.apiPath;
  }

  async user(name: string): Promise<string> {
    this.idOf(name);
    return [...this.userByToken].find(([, user]) => user === name)?.[0] ?? this.createToken(name);
  }

  /** Makes every token invalid. `user` then gives a new one, and an App can ask for a new one. */
  expireTokens(): void {
    this.userByToken.clear();
  }

  async createRepository(options: RepositoryOptions = {}): Promise<StandInRepository> {
    const { owner = 'owner', name = `infra-${this.repositories.size + 1}`, collaborators, isPublic = false } = options;
    const path = this.kind === 'GitLab' ? `${owner}/subgroup/${name}` : `${owner}/${name}`;
    const repository = new StandInRepository(this, path, { [owner]: 'admin', ...collaborators }, isPublic);
    Object.keys(repository.access).forEach((user) => this.idOf(user));
    await git(this.root, owner, 'init', '-q', '--bare', '--template=', '-b', 'main', repository.dir);
    await repository.push(owner, 'main', options.files ?? { 'README.md': 'Infrastructure\n' });
    return repository;
  }

  writesBy(user: string): string[] {
    return this.requests.filter((one) => one.user === user && !one.request.startsWith('GET')).map((one) => one.request);
  }

  /** Moves the clock that dates pushes, comments and reviews. */
  advanceClock(ms: number): void {
    this.clock.offsetMs += ms;
  }

  event(user: string): Event {
    this.clock.lastMs = Math.max(this.clock.lastMs + 1, Date.now() + this.clock.offsetMs);
    return { id: ++this.clock.lastId, user, at: new Date(this.clock.lastMs).toISOString() };
  }

  protected async listen({ cleanUp = onTestFinished, tls }: StandInOptions): Promise<this> {
    this.root = scratchDir(cleanUp);
    const server = tls ? createTlsServer({ key: tls.key, cert: tls.ca }) : createServer();
    server.on('request', (request, response) =>
      this.serve(request, response).catch((error) => {
        if (request.complete) this.violations.push(`${request.url}: ${error.stack}`);
        response.destroy();
      }),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    this.url = `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`;
    cleanUp(() => {
      server.close().closeAllConnections();
      if (this.violations.length > 0) throw new Error(`${this.kind}'s API was broken:\n${this.violations.join('\n')}`);
    });
    return this;
  }

  protected idOf(user: string): number {
    if (!this.userIds.has(user)) this.userIds.set(user, this.userIds.size + 1);
    return this.userIds.get(user)!;
  }

  protected createToken(user: string): string {
    const token = `token-${crypto.randomUUID()}`;
    this.userByToken.set(token, user);
    return token;
  }

  protected visibleTo(user: string, path: string): StandInRepository | undefined {
    const repository = this.repositories.get(path);
    return repository?.isPublic || repository?.access[user] ? repository : undefined;
  }

  /** Returns the page of `items` that the request asks for. `cursor` is the parameter that has the page's number. */
  protected page({ url }: ApiRequest, items: unknown[], cursor = 'page'): ApiReply {
    const size = Math.min(Number(url.searchParams.get('per_page') ?? 20), this.faults.pageSize);
    const page = Number(url.searchParams.get(cursor) ?? 1);
    const next = new URL(url.pathname + url.search, this.faults.linkOrigin ?? this.url);
    next.searchParams.set(cursor, String(page + 1));
    const headers = items.length > page * size ? { link: `<${next}>; rel="next"` } : undefined;
    return { status: 200, body: items.slice((page - 1) * size, page * size), headers };
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { method = '', headers } = request;
    const url = new URL(request.url!, this.url);
    if (!url.pathname.startsWith(`${this.apiPath}/`)) return this.serveGit(request, response);
    const user = this.userByToken.get(headers.authorization?.replace(/^Bearer /, '') ?? '');
    const entry: StandIn['requests'][number] = { request: `${method} ${request.url}`, user, at: Date.now() };
    this.requests.push(entry);
    const report = (problems: string[]) => this.violations.push(...problems.map((one) => `${entry.request}: ${one}`));

    const sent = await text(request);
    const body = sent ? JSON.parse(sent) : undefined;
    const operation = this.description.find(method, url.pathname.slice(this.apiPath.length));
    if (!operation) throw new Error('the operation is not described');
    report(this.description.checkRequest(operation, url.searchParams, body));
    if (sent && !headers['content-type']?.startsWith('application/json')) report(['the body is not marked as JSON']);

    const fault = this.faults.take(entry.request);
    if (fault && fault !== 'lost-reply') return sendFault(fault, response);
    const limit = this.faults.takeRateLimit();
    const reply = limit
      ? this.rateLimited(limit.kind, limit.until)
      : await this.answer({ ...operation, url, headers, body, user });
    if (fault) return sendFault(fault, response);
    entry.status = reply.status;
    if (reply.status === 304) return response.writeHead(304, reply.headers).end();
    const schema = this.description.replySchema(operation, reply.status) ?? (reply.status >= 400 && this.errorSchema);
    if (!schema) throw new Error(`the status ${reply.status} is not described`);
    const json = this.description.complete(schema, reply.body);
    report(this.description.check(schema, json));
    response.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers });
    return response.end(JSON.stringify(json));
  }

  private serveGit(request: IncomingMessage, response: ServerResponse): unknown {
    const login = atob(/^Basic (.*)/.exec(request.headers.authorization ?? '')?.[1] ?? '');
    const user = this.userByToken.get(login.split(':')[1] ?? '') ?? '';
    if (!this.visibleTo(user, /^\/(.*?)\.git\//.exec(request.url!)?.[1] ?? ''))
      return response.writeHead(user ? 404 : 401, { 'www-authenticate': 'Basic' }).end();
    return gitServer(this.root).emit('request', request, response);
  }
}
