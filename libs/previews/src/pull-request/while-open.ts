import type { PullRequestStatus, Stack } from '@terrapulse/api';
import { backoffMs, type Backoff } from '@terrapulse/controller';
import { FailureError } from '@terrapulse/failures';
import type { ForgePullRequest } from '@terrapulse/forges';
import type { Merge } from '@terrapulse/inputs';
import type { PreviewsOptions } from '../options';
import type { Repository } from '../repository/repository';
import type { Subscription } from '../repository/subscription';
import { phaseOfPreviews } from '../summary';
import { CommandReader } from './commands';
import { examine, examinedHashOf, type MergeFor } from './examine';
import { markOutdated } from './outdated';
import type { Pass, Step } from './pass';
import { withProposedStacks } from './propose-stacks';
import { recordRuns } from './record-runs';
import { followHead } from './round';
import { startPreviews } from './start-previews';

const MERGE_BACKOFF: Backoff = { initialMs: 500, maxMs: 5 * 60_000 };
/** A forge updates a pull request's ref a moment after the push, so the first failures to fetch it are not shown. */
const UNSHOWN_MERGE_FAILURES = 3;

/** The longest wait for a StackSet's new Stacks to be subscribed, which normally wakes the pull request sooner. */
const PROPOSAL_DELAY_MS = 2000;

const inPhase = (status: PullRequestStatus): PullRequestStatus => ({ ...status, phase: phaseOfPreviews(status) });

/** Previews an open pull request. In order: its commands, consent, the affected Stacks, ended Runs, and new Runs. */
export class WhileOpen {
  private readonly repository: Repository;
  private readonly options: PreviewsOptions;
  private readonly commands = new CommandReader();
  private mergeRetry: { key: string; failures: number; at: number } | undefined;

  constructor(repository: Repository, options: PreviewsOptions) {
    this.repository = repository;
    this.options = options;
  }

  async step(seen: ForgePullRequest, pass: Pass): Promise<Step> {
    const { repository, options } = this;
    const { object, connection, graph } = pass;
    const write = (status: PullRequestStatus): Promise<void> => pass.write(inPhase(status));
    const before = followHead(object.status, seen);
    const readCommands = (): Promise<PullRequestStatus> =>
      this.commands.withCommands(before, seen, repository.polls, connection.forge);
    let status = (await pass.fromForge(readCommands)) ?? before;
    if (seen.isFork && status.consent === undefined)
      return { status: { ...status, phase: 'AwaitingConsent', stacks: [] } };

    const followers = new Map(repository.followersOf(status.baseBranch).map((one) => [one.stack.metadata.uid, one]));
    const request = {
      baseBranch: status.baseBranch,
      headRef: connection.forge.headRef(seen.number),
      head: status.head,
    };
    const mergeFor: MergeFor = (subscription, base) =>
      repository.merges.merge(subscription, connection, { ...request, base });
    const examined = examinedHashOf([...followers.values()]);
    if (status.examined !== examined) {
      // Store the status before the fetch, which may be slow, so that the previews of an earlier push stop at once.
      await write(status);
      const step = await this.tryMerging(status, examined, async () => {
        const found = await examine(status, [...followers.values()], mergeFor);
        const mergeOf = (one: Subscription): Promise<Merge> => mergeFor(one, found.base);
        const proposal = { pullRequest: object, followers: [...followers.values()], mergeOf };
        // If new Stacks are about to become followers, the check must not say meanwhile that nothing is affected.
        return (
          (await withProposedStacks(found, proposal, options)) ?? { ...status, examined: undefined, base: found.base }
        );
      });
      if (step.status.examined !== examined || step.status.failure)
        return {
          revisitAt: step.status.failure ? undefined : Date.now() + PROPOSAL_DELAY_MS,
          ...step,
          status: inPhase(step.status),
        };
      ({ status } = step);
    }
    status = await recordRuns(
      status,
      { from: object.metadata.namespace, graph, followsBase: (uid) => followers.has(uid) },
      options,
    );
    status = markOutdated(status, options.stacks);
    const mergeOf = async ({ metadata }: Stack): Promise<Merge | undefined> => {
      const subscription = followers.get(metadata.uid);
      return subscription && mergeFor(subscription, status.base);
    };
    const step = await startPreviews(status, { pullRequest: object, graph, mergeOf, write }, options);
    return { ...step, status: inPhase(step.status) };
  }

  /** Runs `work`, which merges the pull request. A failure goes into the status, and is retried unless it is terminal. */
  private async tryMerging(
    status: PullRequestStatus,
    examined: string,
    work: () => Promise<PullRequestStatus>,
  ): Promise<Step> {
    const key = JSON.stringify([status.head, status.planRequest, examined]);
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
}
