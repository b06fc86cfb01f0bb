import { Octokit } from '@octokit/core';
import { paginateRest } from '@octokit/plugin-paginate-rest';
import { z } from 'zod';
import { MAX_PAGES, PAGE_SIZE, type Connection } from './connection';
import { nextPage } from './reply';

const PagingOctokit = Octokit.plugin(paginateRest);

type Parameters = Record<string, string | number | undefined>;

/** Calls a REST API in GitHub's style, which Gitea's follows. Routes get `{owner}` and `{repo}` filled in. */
export class OctokitApi {
  private readonly connection: Connection;
  private readonly octokit: InstanceType<typeof PagingOctokit>;
  private readonly repository: Parameters;

  constructor(connection: Connection, headers: Record<string, string>) {
    const [owner, repo] = connection.options.repository.split('/');
    this.connection = connection;
    this.repository = { owner, repo };
    this.octokit = new PagingOctokit({ baseUrl: connection.options.apiUrl });
    this.octokit.hook.wrap('request', async (_fetch, options) => {
      const { method, url, ...rest } = this.octokit.request.endpoint.parse(options);
      const body = rest.body === undefined ? undefined : JSON.stringify(rest.body);
      const reply = await connection.send({ method, url: new URL(url), headers, body });
      const next = nextPage(new URL(url), reply);
      // The reply is wrapped in a list, because the paging plugin takes some replies that are no list for an empty one.
      return { status: reply.status, url, headers: { link: next && `<${next.href}>; rel="next"` }, data: [reply.json] };
    });
  }

  async call<T>(schema: z.ZodType<T>, route: string, parameters: Parameters = {}): Promise<T> {
    const response = await this.octokit.request(route, this.withRepository(route, parameters));
    return this.connection.parse(schema, (response.data as unknown[])[0]);
  }

  /** Returns the items of all pages, or of the pages up to the first that has an item for which `isEnough` is true. */
  async list<T>(
    schema: z.ZodType<T>,
    route: string,
    parameters: Parameters = {},
    isEnough: (item: T) => boolean = () => false,
  ): Promise<T[]> {
    const pageSize = { [this.connection.options.kind === 'Gitea' ? 'limit' : 'per_page']: PAGE_SIZE };
    const all = this.withRepository(route, { ...pageSize, ...parameters });
    const pages: T[][] = [];
    for await (const { data, headers } of this.octokit.paginate.iterator(route, all)) {
      const items = this.connection.parse(z.array(schema), data[0]);
      pages.push(items);
      if (items.some(isEnough)) break;
      if (headers.link && pages.length === MAX_PAGES) throw this.connection.errors.tooMany(route);
    }
    return pages.flat();
  }

  private withRepository(route: string, parameters: Parameters): Parameters {
    return route.includes('{repo}') ? { ...this.repository, ...parameters } : parameters;
  }
}
