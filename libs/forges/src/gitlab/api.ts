import {
  Commits,
  MergeRequestApprovals,
  MergeRequestNotes,
  MergeRequests,
  ProjectMembers,
  Projects,
  Users,
} from '@gitbeaker/core';
import {
  createRequesterFn,
  type FormattedResponse,
  type RequestOptions,
  type ResponseBodyTypes,
} from '@gitbeaker/requester-utils';
import type { z } from 'zod';
import { MAX_PAGES, type Connection } from '../http/connection';
import { nextPage } from '../http/reply';

export interface Resources {
  approvals: MergeRequestApprovals;
  commits: Commits;
  members: ProjectMembers;
  mergeRequests: MergeRequests;
  notes: MergeRequestNotes;
  projects: Projects;
  users: Users;
}

/** Makes one call with Gitbeaker, which walks all pages, and parses the result. */
export type GitLabApi = <T>(schema: z.ZodType<T>, call: (resources: Resources) => Promise<unknown>) => Promise<T>;

export function gitLabApi(connection: Connection): GitLabApi {
  return async (schema, call) => connection.parse(schema, await call(resourcesForOneCall(connection)));
}

/** The resources are not reused, because they count the pages of their call. */
function resourcesForOneCall(connection: Connection): Resources {
  const { options, errors } = connection;
  let pages = 0;
  const send = async (endpoint: string, request: RequestOptions = {}): Promise<FormattedResponse> => {
    const { method = 'GET', prefixUrl = '', searchParams, body } = request;
    // Gitbeaker adds `/api/v4` to the host, but the API's root is known already, and may be somewhere else.
    const path = `${prefixUrl}/${endpoint}`.replace(/^\/api\/v4/, '').replace('//', '/');
    if (++pages > MAX_PAGES) throw errors.tooMany(endpoint);
    const url = new URL(`${options.apiUrl}${path}${searchParams ? `?${searchParams}` : ''}`);
    const headers = { accept: 'application/json' };
    const reply = await connection.send({ method, url, headers, body: typeof body === 'string' ? body : undefined });
    if (pages > 1 && !Array.isArray(reply.json)) throw errors.badAnswer('has a page that is not a list');
    const next = nextPage(url, reply);
    const link = next ? `<${next.href}>; rel="next"` : '';
    return { status: reply.status, headers: { link }, body: reply.json as ResponseBodyTypes };
  };
  const settings = {
    host: '',
    requesterFn: createRequesterFn((_resource, request) => Promise.resolve(request), send),
    // The connection adds the token, and sets the deadline.
    queryTimeout: null,
  };
  return {
    approvals: new MergeRequestApprovals(settings),
    commits: new Commits(settings),
    members: new ProjectMembers(settings),
    mergeRequests: new MergeRequests(settings),
    notes: new MergeRequestNotes(settings),
    projects: new Projects(settings),
    users: new Users(settings),
  };
}
