import { timestamp, type PullRequestStatus, type Stack } from '@terrapulse/api';
import { ForgeError, type ForgePullRequest } from '@terrapulse/forges';
import { clip } from '@terrapulse/text';
import type { PreviewsOptions } from '../options';
import type { Repository } from '../repository/repository';
import { hasOpenOutcomes } from '../summary';
import { approvalsOf, type Approvals } from './approvals';
import { withOutcomes } from './outcomes';
import type { Pass, Step } from './pass';
import { recordRuns } from './record-runs';
import { stopPreviews } from './round';

type Merged = ForgePullRequest & { state: 'merged' };

/** How long a merged pull request is kept if some Stack has still not applied it. */
const LIFETIME_MS = 14 * 24 * 3_600_000;
/** After this many failures to read the reviews from a forge that otherwise answers, no review counts. */
const MAX_FAILED_READS = 5;
const READ_RETRY_MS = 5000;

/** Follows a merged pull request: it records who approved it, and then what each Stack does with the change. */
export class AfterMerge {
  private readonly repository: Repository;
  private readonly options: PreviewsOptions;
  private failedReads = { count: 0, retryAt: 0 };

  constructor(repository: Repository, options: PreviewsOptions) {
    this.repository = repository;
    this.options = options;
  }

  async step(before: PullRequestStatus, merged: Merged, pass: Pass): Promise<Step> {
    const { repository, options } = this;
    const { object, connection, graph } = pass;
    let { merge } = before;
    let status = before;
    if (!merge) {
      const isDue = !repository.failure && Date.now() >= this.failedReads.retryAt;
      const approvals = isDue ? await pass.fromForge(() => this.readApprovals(before, merged, pass)) : undefined;
      if (!approvals) return { status, revisitAt: repository.failure ? undefined : this.failedReads.retryAt };
      merge = { commit: merged.mergeCommit, seenAt: timestamp(Date.now()), ...approvals };
      const recorded = await recordRuns(
        before,
        { from: object.metadata.namespace, graph, followsBase: () => false },
        options,
      );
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
    const expiresAt = Date.parse(merge.seenAt) + LIFETIME_MS;
    if (hasOpenOutcomes(status) && Date.now() < expiresAt)
      return { status: { ...status, phase: 'Merged' }, revisitAt: expiresAt };
    return { status: { ...status, phase: 'Finished' } };
  }

  private async readApprovals({ head }: PullRequestStatus, merged: Merged, { connection }: Pass): Promise<Approvals> {
    const { forge, login } = connection;
    try {
      const [reviews, contributors] = await Promise.all([
        forge.reviews(merged.number),
        forge.contributors(merged.number),
      ]);
      return approvalsOf({ merged, previewed: head, reviews, contributors, login });
    } catch (error) {
      if (!(error instanceof ForgeError)) throw error;
      const count = this.failedReads.count + Number(error.retryAt === undefined);
      this.failedReads = { count, retryAt: error.retryAt ?? Date.now() + READ_RETRY_MS * count };
      if (count < MAX_FAILED_READS) throw error;
      return { approvals: [], refusal: `its reviews could not be read. ${clip(error.message, 300)}` };
    }
  }
}
