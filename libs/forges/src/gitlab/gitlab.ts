import type { Credential } from '@terrapulse/credentials';
import { z } from 'zod';
import { checkOf, DELETED_USER, distinctUsers, lastOfEach } from '../fields';
import type { Forge, ForgeCheck, ForgeComment, ForgePullRequest, ForgeRepository, ForgeReview } from '../forge';
import { PAGE_SIZE, type Connection } from '../http/connection';
import { ignoreStatus, isStatus } from '../http/errors';
import { cloneUrlOf } from '../locate';
import { gitLabApi, type GitLabApi } from './api';
import { decisionsIn } from './decisions';
import * as replies from './replies';
import { Statuses } from './statuses';

/** The access level of the role Developer, the lowest that can push. */
const DEVELOPER = 30;
const OLDEST_FIRST = { orderBy: 'created_at', sort: 'asc', perPage: PAGE_SIZE } as const;
const PUSH_NOTE = /^added \d+ (new )?commits?\b/;

export class GitLab implements Forge {
  readonly maxCommentBytes = 1_000_000;
  private readonly connection: Connection;
  private readonly api: GitLabApi;
  private readonly project: string;
  private readonly statuses: Statuses;

  constructor(connection: Connection) {
    this.connection = connection;
    this.api = gitLabApi(connection);
    this.project = connection.options.repository;
    this.statuses = new Statuses(this.api, connection.options);
  }

  headRef(number: number): string {
    return `refs/merge-requests/${number}/head`;
  }

  async login(): Promise<string> {
    return (await this.api(replies.user, ({ users }) => users.showCurrentUser())).username;
  }

  async repository(): Promise<ForgeRepository> {
    const project = await this.api(replies.project, ({ projects }) => projects.show(this.project));
    return { defaultBranch: project.default_branch, cloneUrl: cloneUrlOf(this.connection.options) };
  }

  gitCredential(): Promise<Credential> {
    return this.connection.gitCredential();
  }

  /** A merge request that has no commit yet is left out. */
  async openPullRequests(): Promise<ForgePullRequest[]> {
    const all = await this.api(z.array(replies.mergeRequest), ({ mergeRequests }) =>
      mergeRequests.all({ projectId: this.project, state: 'opened', ...OLDEST_FIRST }),
    );
    return lastOfEach(all, ({ iid }) => iid).flatMap((one) => (one.sha ? replies.pullRequestOf(one, one.sha) : []));
  }

  async pullRequest(number: number): Promise<ForgePullRequest | undefined> {
    const found = await this.mergeRequest(number).catch(ignoreStatus(404));
    // GitLab also answers 404 if the token cannot see the project.
    if (!found) await this.repository();
    return found?.sha ? replies.pullRequestOf(found, found.sha) : undefined;
  }

  async comments(number: number): Promise<ForgeComment[]> {
    const notes = await this.notes(number);
    return notes.filter(({ system, type }) => !system && type !== 'DiffNote').map((one) => this.commentOf(number, one));
  }

  async createComment(number: number, body: string): Promise<ForgeComment> {
    return this.commentOf(
      number,
      await this.api(replies.note, ({ notes }) => notes.create(this.project, number, body)),
    );
  }

  async editComment(number: number, id: number, body: string): Promise<ForgeComment | undefined> {
    try {
      const note = await this.api(replies.note, ({ notes }) => notes.edit(this.project, number, id, { body }));
      return this.commentOf(number, note);
    } catch (error) {
      // A 404 may also mean that the token has lost its access.
      if (isStatus(error, 404) && !(await this.notes(number)).some((one) => one.id === id)) return undefined;
      throw error;
    }
  }

  async check(_number: number, commit: string, name: string): Promise<ForgeCheck | undefined> {
    const newest = await this.statuses.newest(commit, name);
    return newest && checkOf(name, newest.status, newest.description, newest.target_url);
  }

  async setCheck(number: number, commit: string, check: ForgeCheck): Promise<void> {
    await this.statuses.set(await this.mergeRequest(number), commit, check);
  }

  async reviews(number: number): Promise<ForgeReview[]> {
    const { api, project } = this;
    const approvals = await api(replies.approvals, (resources) =>
      resources.approvals.showConfiguration(project, { mergerequestIId: number }),
    );
    const reviewers = await api(z.array(replies.reviewer), ({ mergeRequests }) =>
      mergeRequests.showReviewers(project, number),
    );
    const versions = await api(z.array(replies.version), ({ mergeRequests }) =>
      mergeRequests.allDiffVersions(project, number),
    );
    const reviews: ForgeReview[] = [];
    for (const decision of decisionsIn({ approvals, reviewers, versions, notes: await this.notes(number) }))
      reviews.push({ ...decision, canWrite: await this.canWrite(decision.user) });
    return reviews;
  }

  /** GitLab writes a system note for each push, but none for the commits that the merge request was opened with. */
  async contributors(number: number): Promise<string[]> {
    const { author } = await this.mergeRequest(number);
    const pushes = (await this.notes(number)).filter(({ system, body }) => system && PUSH_NOTE.test(body));
    return distinctUsers([author, ...pushes.map((note) => note.author)]);
  }

  async canWrite(username: string): Promise<boolean> {
    if (username === DELETED_USER) return false;
    const found = await this.api(z.array(replies.user), ({ users }) => users.all({ username }));
    const user = found.find((one) => one.username.toLowerCase() === username.toLowerCase());
    if (!user) return false;
    const member = await this.api(replies.member, ({ members }) =>
      members.show(this.project, user.id, { includeInherited: true }),
    ).catch(ignoreStatus(404));
    // A 404 means that the user is no member, unless the token cannot see the project.
    if (!member) await this.repository();
    return member?.state === 'active' && member.membership_state !== 'awaiting' && member.access_level >= DEVELOPER;
  }

  private mergeRequest(number: number): Promise<replies.MergeRequest> {
    return this.api(replies.mergeRequest, ({ mergeRequests }) => mergeRequests.show(this.project, number));
  }

  private async notes(number: number): Promise<replies.Note[]> {
    const all = await this.api(z.array(replies.note), ({ notes }) => notes.all(this.project, number, OLDEST_FIRST));
    return lastOfEach(all, ({ id }) => id).sort((a, b) => a.id - b.id);
  }

  /** A note has no URL in the API, so its URL is built here. */
  private commentOf(number: number, { id, author, body, updated_at: updatedAt }: replies.Note): ForgeComment {
    const page = cloneUrlOf(this.connection.options).replace(/\.git$/, `/-/merge_requests/${number}`);
    return { id, author, body, url: `${page}#note_${id}`, updatedAt };
  }
}
