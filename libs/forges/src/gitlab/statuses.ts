import { setTimeout as delay } from 'node:timers/promises';
import { z } from 'zod';
import type { ForgeCheck, ForgeOptions } from '../forge';
import { PAGE_SIZE } from '../http/connection';
import { isStatus } from '../http/errors';
import type { GitLabApi } from './api';
import { isFork, status, type MergeRequest } from './replies';

/** The pauses before each retry of a 409, which means that GitLab is busy with another status of the commit. */
const CONFLICT_WAITS_MS = [200, 1000, 3000];

/** Reads and writes the commit statuses of one project. */
export class Statuses {
  private readonly api: GitLabApi;
  private readonly options: ForgeOptions;

  constructor(api: GitLabApi, options: ForgeOptions) {
    this.api = api;
    this.options = options;
  }

  async newest(commit: string, name: string): Promise<z.output<typeof status> | undefined> {
    const filter = { name, all: true, perPage: PAGE_SIZE };
    const all = await this.api(z.array(status), ({ commits }) =>
      commits.allStatuses(this.options.repository, commit, filter),
    );
    return all.sort((a, b) => a.id - b.id).findLast((one) => one.name === name);
  }

  /**
   * An unfinished status can only move forward: from `pending` to `running`, and from either to a result. GitLab
   * refuses to repeat a state, so the description of a pending check can be changed only once.
   */
  async set(request: MergeRequest, commit: string, { name, state, description, url }: ForgeCheck): Promise<void> {
    const current = state === 'pending' ? await this.newest(commit, name) : undefined;
    const isUnchanged = current?.status === 'pending' && current.description === description;
    if (isUnchanged || current?.status === 'running') return;
    const next = state === 'failure' ? 'failed' : current?.status === 'pending' ? 'running' : state;
    const fields = { name, description, targetUrl: url, ...pipelineFor(request, commit) };
    for (let attempt = 0; ; attempt++) {
      try {
        await this.api(status, ({ commits }) => commits.editStatus(this.options.repository, commit, next, fields));
        return;
      } catch (error) {
        if (state === 'pending' && isStatus(error, 400) && error.message.includes('Cannot transition status')) return;
        const waitMs = CONFLICT_WAITS_MS[attempt];
        if (!isStatus(error, 409) || waitMs === undefined) throw error;
        // After an abort, the next attempt rejects with a ForgeError.
        await delay(waitMs, undefined, { signal: this.options.signal }).catch(() => undefined);
      }
    }
  }
}

/**
 * Chooses the pipeline for a status. A merge request shows only its head pipeline, so the status joins that if it can.
 * Otherwise GitLab finds or creates a pipeline for `ref`.
 */
function pipelineFor(request: MergeRequest, commit: string): { ref: string; pipelineId?: number } {
  const pipeline = request.head_pipeline;
  if (pipeline?.sha === commit && pipeline.project_id === request.target_project_id)
    return { ref: pipeline.ref, pipelineId: pipeline.id };
  // The token has no rights in a fork. The fork's branch name is not used, because it may be that of a branch here.
  return { ref: isFork(request) ? `refs/merge-requests/${request.iid}/head` : request.source_branch };
}
