import {
  PULL_REQUESTS,
  REPOSITORY_LABEL,
  timestamp,
  type PullRequest,
  type PullRequestStatus,
  type Stack,
} from '@terrapulse/api';
import { backoffMs, type Backoff } from '@terrapulse/controller';
import { FailureError, type Failure } from '@terrapulse/failures';
import { ForgeError, type ForgePullRequest } from '@terrapulse/forges';
import type { Merge } from '@terrapulse/inputs';
import { isStoreError } from '@terrapulse/platform';
import type { PreviewsOptions } from '../options';
import type { ReportState } from '../report/report-state';
import type { Connection } from '../repository/connection';
import type { Repository } from '../repository/repository';
import { blockerOf, hasOpenOutcomes, isForgeFailure, phaseOfPreviews, summarise } from '../summary';
import { approvalsOf } from './approvals';
import { withCommands } from './commands';
import { examine, examinedHashOf, type MergeFor } from './examine';
import { withOutcomes } from './outcomes';
import { OutputGraph } from './output-graph';
import { recordRuns } from './record-runs';
import { followHead, stopPreviews } from './round';
import { startPreviews } from './start-previews';

/** What one reconcile works with. */
interface Pass {
  object: PullRequest;
  connection: Connection;
  graph: OutputGraph;
  write: (status: PullRequestStatus) => Promise<void>;
}

type Step = { status: PullRequestStatus; revisitAt?: number };

const MERGE_BACKOFF: Backoff = { initialMs: 500, maxMs: 5 * 60_000 };
/** A forge updates a pull request's ref a moment after the push, so the first failures to fetch it are not shown. */
const UNSHOWN_MERGE_FAILURES = 3;
/** How long a merged pull request is kept if some Stack has still not applied it. */
const MERGED_LIFETIME_MS = 14 * 24 * 3_600_000;

/**
 * Reconciles one pull request in one namespace: it creates the PullRequest, previews the affected Stacks, follows the
 * applies after a merge, and deletes the PullRequest at the end. It never writes to the forge. The Reporter does that,
 * from the status that this class stores.
 */
export class PullRequestController {
  private readonly number: number;
  private readonly repository: Repository;
  private readonly options: PreviewsOptions;
  private readonly report: () => ReportState | undefined;
  /** The pull request's `version` when its comments were last read, and the poll in which that version was first seen. */
  private commentsRead: { version: string; firstPoll: number; lastPoll: number } | undefined;
  private mergeRetry: { key: string; failures: number; at: number } | undefined;
  private forgeFailure: Failure | undefined;

  constructor(number: number, repository: Repository, report: () => ReportState | undefined, options: PreviewsOptions) {
    this.number = number;
    this.repository = repository;
    this.report = report;
    this.options = options;
  }

  async reconcile(): Promise<{ revisitAt?: number }> {
    const { repository, number, options } = this;
    const { connection } = repository;
    const seen = repository.sightingOf(number);
    let object = repository.objectOf(number);
    if (!connection || !seen) return {};
    const isFollowed = seen.state !== 'deleted' && repository.followersOf(seen.baseBranch).length > 0;
    const isOpen = seen.state === 'open' && isFollowed;
    if (!object) return isOpen ? this.create() : {};
    if (!isOpen && (!object.status || (object.status.phase === 'Finished' && this.report()?.isFinished))) {
      await options.store.delete(PULL_REQUESTS, object.metadata);
      return {};
    }

    const write = async (status: PullRequestStatus): Promise<void> => {
      if (object) object = await options.writeStatus(object, this.completed(status));
    };
    const pass = { object, connection, graph: new OutputGraph(options.stacks), write };
    const before = object.status && { ...object.status, failure: blockerOf(object.status) };
    const isMerged = seen.state === 'merged' && isFollowed && seen.baseBranch === before?.baseBranch;
    let step: Step | undefined;
    if (isOpen) step = await this.whileOpen(followHead(before, seen), seen, pass);
    else if (before && isMerged) step = await this.afterMerge(before, seen, pass);
    else if (before) step = { status: { ...stopPreviews(before, 'The pull request was closed.'), phase: 'Finished' } };
    if (step) await write(step.status);
    return { revisitAt: step?.revisitAt };
  }

  private async create(): Promise<object> {
    const { repository, number } = this;
    const { kind: forge, repository: path } = repository.settings;
    const metadata = { ...repository.refOf(number), labels: { [REPOSITORY_LABEL]: repository.id } };
    await this.options.store
      .create(PULL_REQUESTS, { metadata, spec: { forge, repository: path, number } })
      .catch((error: unknown) => {
        if (!isStoreError(error, 'AlreadyExists', 'NamespaceGone')) throw error;
      });
    return {};
  }

  private async whileOpen(before: PullRequestStatus, seen: ForgePullRequest, pass: Pass): Promise<Step> {
    const { repository, options } = this;
    const inPhase = (status: PullRequestStatus): PullRequestStatus => ({ ...status, phase: phaseOfPreviews(status) });
    const write = (status: PullRequestStatus): Promise<void> => pass.write(inPhase(status));
    let status = await this.readCommands(before, seen, pass.connection);
    if (seen.isFork && status.consent === undefined)
      return { status: { ...status, phase: 'AwaitingConsent', stacks: [] } };

    const followers = new Map(repository.followersOf(status.baseBranch).map((one) => [one.stack.metadata.uid, one]));
    const request = {
      baseBranch: status.baseBranch,
      headRef: pass.connection.forge.headRef(this.number),
      head: status.head,
    };
    const mergeFor: MergeFor = (subscription, base) =>
      repository.merges.merge(subscription, pass.connection, { ...request, base });
    const examined = examinedHashOf([...followers.values()]);
    if (status.examined !== examined) {
      // Store the status before the fetch, which may be slow, so that the previews of an earlier push stop at once.
      await write(status);
      const step = await this.tryMerging(status, examined, () => examine(status, [...followers.values()], mergeFor));
      if (step.status.examined !== examined || step.status.failure) return { ...step, status: inPhase(step.status) };
      ({ status } = step);
    }
    status = await recordRuns(status, { graph: pass.graph, followsBase: (uid) => followers.has(uid) }, options);
    const mergeOf = async ({ metadata }: Stack): Promise<Merge | undefined> => {
      const subscription = followers.get(metadata.uid);
      return subscription && mergeFor(subscription, status.base);
    };
    const step = await startPreviews(status, { pullRequest: pass.object, graph: pass.graph, mergeOf, write }, options);
    return { ...step, status: inPhase(step.status) };
  }

  /**
   * Reads the comments if the pull request has changed. They are read once more at the next poll, because a forge's
   * times are in whole seconds, so a comment in the same second as the first read would not change the version.
   */
  private async readCommands(
    status: PullRequestStatus,
    seen: ForgePullRequest,
    { forge }: Connection,
  ): Promise<PullRequestStatus> {
    const { polls } = this.repository;
    const read = this.commentsRead?.version === seen.version ? this.commentsRead : undefined;
    if (read && (read.lastPoll === polls || read.lastPoll > read.firstPoll)) return status;
    const after = await this.fromForge(() => withCommands(status, seen, forge));
    if (after?.lastCommand !== status.lastCommand) this.mergeRetry = undefined;
    // A command counts as read only once the status that records it is stored.
    else if (after) this.commentsRead = { version: seen.version, firstPoll: read?.firstPoll ?? polls, lastPoll: polls };
    return after ?? status;
  }

  /** Runs `work`, which merges the pull request. A failure goes into the status, and is retried unless it is terminal. */
  private async tryMerging(
    status: PullRequestStatus,
    examined: string,
    work: () => Promise<PullRequestStatus>,
  ): Promise<Step> {
    const key = `${status.head} ${examined}`;
    const retry = this.mergeRetry?.key === key ? this.mergeRetry : undefined;
    if (retry && Date.now() < retry.at) return { status, revisitAt: retry.at };
    try {
      return { status: await work() };
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      const { failure } = error;
      if (failure.terminal) return { status: { ...status, examined, failure, stacks: [] } };
      const failures = (retry?.failures ?? 0) + 1;
      this.mergeRetry = { key, failures, at: Date.now() + backoffMs(MERGE_BACKOFF, failures) };
      const isShown = failures > UNSHOWN_MERGE_FAILURES && failure.reason !== status.failure?.reason;
      return { status: isShown ? { ...status, failure } : status, revisitAt: this.mergeRetry.at };
    }
  }

  private async afterMerge(
    before: PullRequestStatus,
    merged: ForgePullRequest & { state: 'merged' },
    pass: Pass,
  ): Promise<Step> {
    const { repository, number, options } = this;
    const { connection, graph } = pass;
    let { merge } = before;
    let status = before;
    if (!merge) {
      const { forge, login } = connection;
      const found = await this.fromForge(() => Promise.all([forge.reviews(number), forge.contributors(number)]));
      if (!found) return { status };
      const approvals = approvalsOf({
        merged,
        previewed: before.head,
        reviews: found[0],
        contributors: found[1],
        login,
      });
      merge = { commit: merged.mergeCommit, seenAt: timestamp(Date.now()), ...approvals };
      const recorded = await recordRuns(before, { graph, followsBase: () => false }, options);
      status = {
        ...stopPreviews(recorded, 'The pull request was merged before this preview ended.'),
        merge,
        notice: undefined,
      };
    }
    const ancestry = { branch: status.baseBranch, ancestor: merge.commit };
    const containsMerge = async ({ metadata }: Stack, revision: string): Promise<boolean> => {
      const subscription = repository.subscriptions.get(metadata.name);
      return (
        subscription !== undefined && repository.merges.contains(subscription, connection, { ...ancestry, revision })
      );
    };
    status = await withOutcomes(status, { graph, containsMerge }, options);
    const expiresAt = Date.parse(merge.seenAt) + MERGED_LIFETIME_MS;
    const isFinished = !hasOpenOutcomes(status) || Date.now() >= expiresAt;
    return {
      status: { ...status, phase: isFinished ? 'Finished' : 'Merged' },
      revisitAt: isFinished ? undefined : expiresAt,
    };
  }

  /** Returns undefined if the forge fails. The failure is shown in the status, and the next poll tries again. */
  private async fromForge<T>(read: () => Promise<T>): Promise<T | undefined> {
    try {
      const result = await read();
      this.forgeFailure = undefined;
      return result;
    } catch (error) {
      if (!(error instanceof ForgeError)) throw error;
      this.forgeFailure = error.failure;
      return undefined;
    }
  }

  /** Adds what is only in memory to a status: when the comment showed each preview, and any trouble with the forge. */
  private completed(status: PullRequestStatus): PullRequestStatus {
    const report = this.report();
    const stacks = status.stacks.map((preview) => ({
      ...preview,
      shownAt: preview.shownAt ?? report?.shownAtOf(preview),
    }));
    const trouble = [this.repository.failure, this.forgeFailure, report?.failure].find(isForgeFailure);
    return { ...status, stacks, failure: status.failure ?? trouble, message: summarise([status]) };
  }
}
