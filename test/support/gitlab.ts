import { ApiDescription, orNull } from './forges/api-description';
import type { RateLimitKind } from './forges/faults';
import { git } from './forges/git';
import { mergeRequestReply, noteReply, notesReply, standing, statusReply } from './forges/gitlab-replies';
import { StandIn, type ApiReply, type ApiRequest, type StandInOptions } from './forges/stand-in';
import type { Pull, StandInRepository } from './forges/stand-in-repository';

// Gitbeaker's types leave out these fields and nulls, which GitLab does send.
const DESCRIPTION = new ApiDescription('gitlab', (schemas) => {
  schemas.ApprovedByEntity.properties.approved_at = { type: 'string', format: 'date-time' };
  schemas.MergeRequestNoteSchema.properties.type = orNull({ type: 'string' });
  schemas.CommitStatusSchema.properties.target_url = orNull({ type: 'string' });
  for (const name of ['MergeRequestSchema', 'ExpandedMergeRequestSchema'])
    schemas[name].properties.source_project_id = orNull({ type: 'number' });
});
const ACCESS_LEVELS = { read: 20, write: 30, admin: 40 };

const ok = (body: unknown, status = 200): ApiReply => ({ status, body });
const error = (status: number, message: string): ApiReply => ({ status, body: { message } });
const NOT_FOUND = error(404, '404 Not found');

/** A stand-in for GitLab. Its projects are in a subgroup. */
export class GitLabStandIn extends StandIn {
  readonly kind = 'GitLab';
  protected readonly apiPath = '/api/v4';
  protected readonly description = DESCRIPTION;
  protected readonly errorSchema = { type: 'object', properties: { message: {} }, required: ['message'] };
  /** Older versions of GitLab do not say when a user approved. */
  givesApprovalTimes = true;
  /** If set, every merge request has a head pipeline with this id, as with GitLab CI's merge request pipelines. */
  headPipelineId: number | undefined;

  static start(options: StandInOptions = {}): Promise<GitLabStandIn> {
    return new GitLabStandIn().listen(options);
  }

  headRef(number: number): string {
    return `refs/merge-requests/${number}/head`;
  }

  protected rateLimited(kind: RateLimitKind, until: number): ApiReply {
    const headers = {
      primary: { 'ratelimit-remaining': '0', 'ratelimit-reset': String(Math.ceil(until / 1000)) },
      secondary: { 'retry-after': String(Math.ceil((until - Date.now()) / 1000)) },
      unexplained: {},
    }[kind];
    return { ...error(429, 'Retry later'), headers: headers as ApiReply['headers'] };
  }

  protected async answer(request: ApiRequest): Promise<ApiReply> {
    const { route, params, url, user } = request;
    if (!user) return error(401, '401 Unauthorized');
    if (route === 'GET /user') return ok({ id: this.idOf(user), username: user });
    if (route === 'GET /users') {
      const users = [...this.userIds].map(([username, id]) => ({ id, username }));
      return this.page(
        request,
        users.filter(({ username }) => username === url.searchParams.get('username')),
      );
    }
    const repo = this.visibleTo(user, params['id']!);
    if (!repo) return error(404, '404 Project Not Found');
    if (params['iid']) {
      const pull = repo.pulls[Number(params['iid']) - 1];
      return pull ? this.answerForMergeRequest(request, repo, pull) : NOT_FOUND;
    }
    switch (route.replace('/projects/{id}', '')) {
      case 'GET /merge_requests': {
        const state = url.searchParams.get('state');
        const all = repo.pulls.map((pull) => mergeRequestReply(repo, pull));
        return this.sortedPage(
          request,
          all.filter((one) => !state || one.state === state),
        );
      }
      case 'GET /members/all/{user_id}': {
        const [username = ''] = [...this.userIds].find(([, id]) => String(id) === params['user_id']) ?? [];
        const access = repo.access[username];
        return access ? ok({ username, state: 'active', access_level: ACCESS_LEVELS[access] }) : NOT_FOUND;
      }
      case 'GET /repository/commits/{sha}/statuses': {
        const name = url.searchParams.get('name');
        const statuses = repo.allStatuses.filter((one) => one.commit === params['sha'] && (!name || one.name === name));
        return this.page(request, statuses.map(statusReply));
      }
      case 'POST /statuses/{sha}':
        return this.setStatus(request, repo, user);
      default:
        return ok({ id: repo.id, default_branch: 'main', http_url_to_repo: repo.gitUrl });
    }
  }

  private async answerForMergeRequest(request: ApiRequest, repo: StandInRepository, pull: Pull): Promise<ApiReply> {
    const { route, params, body, user } = request;
    switch (route.replace('/projects/{id}/merge_requests/{iid}', '')) {
      case 'GET /notes':
        return this.sortedPage(request, notesReply(pull));
      case 'POST /notes':
        await repo.comment(user!, pull.number, body.body);
        return ok(noteReply(pull.comments.at(-1)!), 201);
      case 'PUT /notes/{note_id}': {
        const comment = pull.comments.find(({ id }) => String(id) === params['note_id']);
        if (!comment) return NOT_FOUND;
        if (comment.user !== user) return error(403, '403 Forbidden');
        await repo.editComment(user, pull.number, comment.id, body.body);
        return ok(noteReply(comment));
      }
      case 'GET /approvals': {
        const approval = (username: string, at: string) => ({
          user: { username },
          approved_at: this.givesApprovalTimes ? at : undefined,
        });
        return ok({ approved_by: standing(pull, 'approve').map(({ user, at }) => approval(user, at)) });
      }
      case 'GET /reviewers': {
        const reviewers = (verdict: 'approve' | 'request-changes', state: string) =>
          standing(pull, verdict).map(({ user }) => ({ user: { username: user }, state, created_at: pull.at }));
        return this.page(request, [
          ...reviewers('approve', 'approved'),
          ...reviewers('request-changes', 'requested_changes'),
        ]);
      }
      case 'GET /versions':
        return this.sortedPage(
          request,
          pull.pushes.map(({ id, commit, at }) => ({ id, head_commit_sha: commit, created_at: at })),
        );
      default: {
        const pipeline = {
          id: this.headPipelineId,
          project_id: repo.id,
          sha: pull.head,
          ref: this.headRef(pull.number),
        };
        return ok({ ...mergeRequestReply(repo, pull), head_pipeline: pipeline.id ? pipeline : null });
      }
    }
  }

  /** Follows GitLab's Ci::CreateCommitStatusService: an unfinished status is updated, and cannot repeat its state. */
  private async setStatus({ params, body }: ApiRequest, repo: StandInRepository, user: string): Promise<ApiReply> {
    if ((repo.access[user] ?? 'read') === 'read') return error(403, '403 Forbidden');
    const commit = params['sha']!;
    const { name, state, description, target_url: url } = body;
    const branches = () => git(repo.dir, user, 'branch', '--format=%(refname:short)', '--contains', commit);
    const ref = body.ref ?? (await branches()).split('\n')[0];
    if (!ref) return error(404, '404 References for commit Not Found');
    const unfinished = repo.allStatuses.find(
      (one) => one.commit === commit && one.name === name && one.ref === ref && /pending|running/.test(one.state),
    );
    if (unfinished && (state === 'pending' || state === unfinished.state))
      return error(
        400,
        `Cannot transition status via :${state === 'pending' ? 'enqueue' : 'run'} from :${unfinished.state}`,
      );
    const fields = { commit, name, state, description, url, ref };
    const status = Object.assign(unfinished ?? this.event(user), fields);
    if (!unfinished) repo.allStatuses.push(status);
    return ok(statusReply(status), 201);
  }

  /** GitLab lists the newest first, unless it is asked otherwise. */
  private sortedPage(request: ApiRequest, oldestFirst: unknown[]): ApiReply {
    return this.page(request, request.url.searchParams.get('sort') === 'asc' ? oldestFirst : oldestFirst.toReversed());
  }
}
