import { createHash, generateKeyPairSync, verify } from 'node:crypto';
import { ApiDescription, orNull } from './forges/api-description';
import type { RateLimitKind } from './forges/faults';
import {
  commentReply,
  inSeconds,
  pullReply,
  repositoryReply,
  reviewReply,
  statusReply,
  userReply,
} from './forges/github-replies';
import { StandIn, type ApiReply, type ApiRequest, type StandInOptions } from './forges/stand-in';
import type { Pull, StandInRepository } from './forges/stand-in-repository';

const DESCRIPTION = new ApiDescription('github', (schemas) => {
  // The description says that the head always has a repository, but that of a deleted fork is null.
  for (const name of ['pull-request', 'pull-request-simple']) {
    const head = schemas[name].properties.head.properties;
    head.repo = orNull(head.repo);
  }
});
const APP = { id: '1234', installation: 77, slug: 'terrapulse' };
const APP_KEYS = generateKeyPairSync('rsa', { modulusLength: 2048 });
const REPO = '/repos/{owner}/{repo}';
/** Limits that GitHub enforces, but does not have in its description. */
const MAX_LENGTHS = { body: 65_536, description: 140 };

const ok = (body: unknown, status = 200): ApiReply => ({ status, body });
const error = (status: number, message: string): ApiReply => ({ status, body: { message } });
const NOT_FOUND = error(404, 'Not Found');

/** A stand-in for GitHub Enterprise Server, with one GitHub App that is installed on every repository. */
export class GitHubStandIn extends StandIn {
  readonly kind = 'GitHub';
  protected readonly apiPath = '/api/v3';
  protected readonly description = DESCRIPTION;
  protected readonly errorSchema = { $ref: 'api#/components/schemas/basic-error' };
  readonly appLogin = `${APP.slug}[bot]`;
  /** The content of a Secret for the App. */
  readonly appSecret = {
    githubAppID: APP.id,
    githubAppInstallationOwner: 'owner',
    githubAppPrivateKey: APP_KEYS.privateKey.export({ type: 'pkcs1', format: 'pem' }).toString(),
  };

  static start(options: StandInOptions = {}): Promise<GitHubStandIn> {
    return new GitHubStandIn().listen(options);
  }

  headRef(number: number): string {
    return `refs/pull/${number}/head`;
  }

  protected override visibleTo(user: string, path: string): StandInRepository | undefined {
    return user === this.appLogin ? this.repositories.get(path) : super.visibleTo(user, path);
  }

  protected rateLimited(kind: RateLimitKind, until: number): ApiReply {
    const isPrimary = kind === 'primary';
    const headers = {
      'x-ratelimit-remaining': isPrimary ? '0' : '4000',
      'x-ratelimit-reset': String(Math.ceil(until / 1000) + (isPrimary ? 0 : 3000)),
      ...(kind === 'secondary' && { 'retry-after': String(Math.ceil((until - Date.now()) / 1000)) }),
    };
    const problem = isPrimary ? 'API rate limit exceeded' : 'You have exceeded a secondary rate limit';
    return { ...error(403, `${problem}. The request ID is ${crypto.randomUUID()}.`), headers };
  }

  protected async answer(request: ApiRequest): Promise<ApiReply> {
    const { route, headers, params, user } = request;
    if (/ \/(app|orgs)\b/.test(route)) return this.answerApp(request);
    if (headers['x-github-api-version'] !== '2022-11-28') this.violations.push(`${route}: no API version`);
    if (!user) return error(401, 'Bad credentials');
    if (route === 'GET /user')
      return user === this.appLogin
        ? error(403, 'Resource not accessible by integration')
        : ok({ login: user, user_view_type: 'public' });
    const repo = this.visibleTo(user, `${params['owner']}/${params['repo']}`);
    if (!repo) return NOT_FOUND;
    if (!route.startsWith('GET')) return this.write(request, repo, user);
    const reply = this.read(request, repo);
    if (reply.status !== 200) return reply;
    // As on GitHub, the ETag covers only the body. The exception is a page that is smaller than GitHub would make it.
    const covered = [reply.body, this.faults.pageSize < 100 && reply.headers];
    const etag = `W/"${createHash('sha256').update(JSON.stringify(covered)).digest('hex')}"`;
    if (headers['if-none-match'] === etag) return { status: 304, headers: { etag } };
    return { ...reply, headers: { ...reply.headers, etag } };
  }

  private answerApp({ route, headers, params }: ApiRequest): ApiReply {
    const [header, claims = '', signature = ''] = headers.authorization?.replace('Bearer ', '').split('.') ?? [];
    if (!verify('sha256', Buffer.from(`${header}.${claims}`), APP_KEYS.publicKey, Buffer.from(signature, 'base64url')))
      return error(401, 'A JSON web token could not be decoded');
    const { iss, iat, exp } = JSON.parse(Buffer.from(claims, 'base64url').toString());
    const now = Date.now() / 1000;
    if (iss !== APP.id || iat > now || exp < now || exp > now + 600) return error(401, 'The claims are not valid');
    if (route === 'GET /app') return ok({ slug: APP.slug });
    if (route.startsWith('GET')) return ok({ id: APP.installation });
    if (params['installation_id'] !== String(APP.installation)) return NOT_FOUND;
    const expires_at = inSeconds(new Date(Date.now() + 3_600_000).toISOString());
    return ok({ token: this.createToken(this.appLogin), expires_at }, 201);
  }

  private read(request: ApiRequest, repo: StandInRepository): ApiReply {
    const { params, url } = request;
    const number = params['pull_number'] ?? params['issue_number'];
    if (number) {
      const pull = repo.pulls[Number(number) - 1];
      return pull ? this.readPull(request, repo, pull) : NOT_FOUND;
    }
    switch (request.route) {
      case `GET ${REPO}`:
        return ok(repositoryReply(repo));
      case `GET ${REPO}/pulls`: {
        const state = url.searchParams.get('state') ?? 'open';
        const pulls = repo.pulls
          .map((pull) => pullReply(repo, pull))
          .filter((pull) => [pull.state, 'all'].includes(state));
        return this.page(request, url.searchParams.get('direction') === 'asc' ? pulls : pulls.reverse());
      }
      case `GET ${REPO}/commits/{ref}/statuses`:
        return this.page(
          request,
          repo.allStatuses
            .filter(({ commit }) => commit === params['ref'])
            .map(statusReply)
            .reverse(),
        );
      case `GET ${REPO}/activity`: {
        const log = repo.pulls
          .filter(({ source, branch }) => source === repo && `refs/heads/${branch}` === url.searchParams.get('ref'))
          .flatMap(({ pushes }) => pushes)
          .map(({ user, at }) => ({ activity_type: 'push', timestamp: inSeconds(at), actor: userReply(user) }));
        return this.page(request, log.reverse(), 'after');
      }
      default: {
        const user = params['username']!;
        return this.userIds.has(user) ? ok({ permission: repo.access[user] ?? 'none' }) : NOT_FOUND;
      }
    }
  }

  private readPull(request: ApiRequest, repo: StandInRepository, pull: Pull): ApiReply {
    switch (request.route.split('/').at(-1)) {
      case 'comments':
        return this.page(
          request,
          pull.comments.map((comment) => commentReply(repo, pull, comment)),
        );
      case 'reviews':
        return this.page(request, pull.reviews.map(reviewReply));
      case 'commits':
        return this.page(
          request,
          pull.commits
            .slice(0, 250)
            .map(({ commit, user }) => ({ sha: commit, author: userReply(user), committer: userReply(user) })),
        );
      default:
        return ok({ ...pullReply(repo, pull), merged: pull.state === 'merged', commits: pull.commits.length });
    }
  }

  private async write({ route, params, body }: ApiRequest, repo: StandInRepository, user: string): Promise<ApiReply> {
    if (Object.entries(MAX_LENGTHS).some(([field, max]) => [...(body[field] ?? '')].length > max))
      return error(422, 'Validation Failed');
    if (route === `POST ${REPO}/statuses/{sha}`) {
      if (user !== this.appLogin && (repo.access[user] ?? 'read') === 'read') return NOT_FOUND;
      const { context: name, state, description, target_url: url } = body;
      repo.allStatuses.push({ ...this.event(user), commit: params['sha']!, name, state, description, url });
      return ok(statusReply(repo.allStatuses.at(-1)!), 201);
    }
    const isNew = route.startsWith('POST');
    let id = Number(params['comment_id']);
    const pull = isNew
      ? repo.pulls[Number(params['issue_number']) - 1]
      : repo.pulls.find(({ comments }) => comments.some((comment) => comment.id === id));
    if (!pull) return NOT_FOUND;
    if (isNew) id = await repo.comment(user, pull.number, body.body);
    else await repo.editComment(user, pull.number, id, body.body);
    return ok(
      commentReply(
        repo,
        pull,
        pull.comments.find((comment) => comment.id === id)!,
      ),
      isNew ? 201 : 200,
    );
  }
}
