import { once } from 'node:events';
import { createServer, request as forward, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { startGitea, type GiteaServer } from '@terrapulse/tools';
import { GiteaRepository } from './forges/gitea-repository';
import type { RepositoryOptions, TestForge } from './forges/test-forge';
import { until } from './wait';

export type { GiteaRepository };

/** The scopes that Terrapulse's token needs, and no more. */
const SCOPES = ['write:repository', 'write:issue', 'read:user'];

/**
 * A real Gitea, behind a proxy that records the writes of each token. It takes a second or two to start, so the tests
 * of a file share one server, and each creates its own repository.
 */
export class Gitea implements TestForge {
  readonly kind = 'Gitea';
  readonly apiUrl: string;
  /** This class acts for users with the administrator's token, so that the users' own tokens are only the tests'. */
  private adminToken = '';
  private readonly tokens = new Map<string, Promise<string>>();
  private readonly userByToken = new Map<string, string>();
  private readonly writes: { user: string; request: string }[] = [];
  private repositories = 0;

  private constructor(
    readonly url: string,
    private readonly server: GiteaServer,
    private readonly proxy: Server,
  ) {
    this.apiUrl = `${url}/api/v1`;
    proxy.on('request', (request, response) => {
      const { method, url: path, headers } = request;
      const user = this.userByToken.get(headers.authorization?.split(' ')[1] ?? '');
      if (user && method !== 'GET') this.writes.push({ user, request: `${method} ${path}` });
      const inner = forward({ socketPath: server.socket, method, path, headers, agent: false }, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode!, reply.headers)),
      );
      inner.on('error', () => response.destroy());
      // The body is sent in one write. A pipe ends with an empty write, which fails if Gitea has already answered.
      buffer(request).then(
        (body) => inner.end(body),
        () => inner.destroy(),
      );
    });
  }

  static async start(host = '127.0.0.1'): Promise<Gitea> {
    const proxy = createServer().unref();
    await once(proxy.listen(0, host), 'listening');
    const url = `http://${host}:${(proxy.address() as AddressInfo).port}`;
    const gitea = new Gitea(url, await startGitea(url), proxy);
    try {
      await until(async () => (await fetch(`${url}/api/healthz`)).ok);
      gitea.adminToken = await gitea.createToken(gitea.server.admin.name, ['all']);
      return gitea;
    } catch (error) {
      await gitea.stop();
      throw error;
    }
  }

  async stop(): Promise<void> {
    this.proxy.close().closeAllConnections();
    await this.server.stop();
  }

  user(name: string): Promise<string> {
    const create = async () => {
      const { password } = this.server.admin;
      const user = { username: name, email: `${name}@example.com`, password, must_change_password: false };
      await this.api(undefined, 'POST', '/admin/users', user);
      const token = await this.createToken(name, SCOPES);
      this.userByToken.set(token, name);
      return token;
    };
    if (!this.tokens.has(name)) this.tokens.set(name, create());
    return this.tokens.get(name)!;
  }

  /** Returns another token of an existing user. `writesBy` does not count its requests. */
  async createToken(user: string, scopes: string[]): Promise<string> {
    const authorization = `Basic ${btoa(`${user}:${this.server.admin.password}`)}`;
    const token = { name: crypto.randomUUID(), scopes };
    return (await this.send('POST', `/users/${user}/tokens`, { authorization }, token)).sha1;
  }

  /** With `organization`, that organization is created for `owner`, and the repository is created in it. */
  async createRepository(options: RepositoryOptions & { organization?: string } = {}): Promise<GiteaRepository> {
    const { owner = 'owner', name = `infra-${++this.repositories}`, organization, collaborators = {} } = options;
    await Promise.all([owner, ...Object.keys(collaborators)].map((user) => this.user(user)));
    if (organization) await this.api(owner, 'POST', '/orgs', { username: organization });
    const settings = { name, private: !options.isPublic, default_branch: 'main' };
    await this.api(owner, 'POST', organization ? `/orgs/${organization}/repos` : '/user/repos', settings);
    const repository = new GiteaRepository(this, `${organization ?? owner}/${name}`, owner);
    for (const [user, access] of Object.entries(collaborators)) await repository.setAccess(user, access);
    await repository.push(owner, 'main', options.files ?? { 'README.md': 'Infrastructure\n' });
    return repository;
  }

  writesBy(user: string): string[] {
    return this.writes.filter((write) => write.user === user).map(({ request }) => request);
  }

  /** Returns the URLs of the pull requests that the user was notified of. Gitea notifies in the background. */
  async notifications(user: string): Promise<string[]> {
    const threads = await this.api(user, 'GET', '/notifications?all=true&limit=50');
    return threads.map(({ subject }: any) => subject.html_url);
  }

  /** Calls the API as `user`, or as the administrator. Throws if Gitea refuses. */
  async api(user: string | undefined, method: string, path: string, body?: object): Promise<any> {
    if (user) await this.user(user);
    return this.send(method, path, { authorization: `token ${this.adminToken}`, ...(user && { sudo: user }) }, body);
  }

  private async send(method: string, path: string, headers: object, body?: object): Promise<any> {
    const response = await fetch(this.apiUrl + path, {
      method,
      headers: { ...headers, 'content-type': 'application/json' },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    if (response.ok) return text ? JSON.parse(text) : undefined;
    const message = `Gitea answered ${method} ${path} with ${response.status}: ${text}`;
    throw Object.assign(new Error(message), { status: response.status });
  }
}
