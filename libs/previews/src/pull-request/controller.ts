import { PULL_REQUESTS, REPOSITORY_LABEL, type PullRequest, type PullRequestStatus } from '@terrapulse/api';
import type { Failure } from '@terrapulse/failures';
import { ForgeError } from '@terrapulse/forges';
import { isStoreError } from '@terrapulse/platform';
import type { PreviewsOptions } from '../options';
import type { ReportState } from '../report/report-state';
import type { Connection } from '../repository/connection';
import type { Repository } from '../repository/repository';
import { summarise } from '../summary';
import { AfterMerge } from './after-merge';
import { fitPreviews } from './fit-status';
import { OutputGraph } from './output-graph';
import type { Pass, Step } from './pass';
import { abandoned } from './round';
import { WhileOpen } from './while-open';

/**
 * Reconciles one pull request in one namespace, from creating its PullRequest to deleting it. It never writes to the
 * forge. The Reporter does that, from the status that this class stores.
 */
export class PullRequestController {
  private readonly number: number;
  private readonly repository: Repository;
  private readonly options: PreviewsOptions;
  private readonly report: () => ReportState | undefined;
  private readonly whileOpen: WhileOpen;
  private readonly afterMerge: AfterMerge;
  private readFailure: Failure | undefined;

  constructor(number: number, repository: Repository, report: () => ReportState | undefined, options: PreviewsOptions) {
    this.number = number;
    this.repository = repository;
    this.report = report;
    this.options = options;
    this.whileOpen = new WhileOpen(repository, options);
    this.afterMerge = new AfterMerge(repository, options);
  }

  async reconcile(): Promise<{ revisitAt?: number }> {
    const { repository, number, options } = this;
    const { connection } = repository;
    const seen = repository.latestOf(number);
    const object = repository.objectOf(number);
    if (!connection || !seen) return {};
    const isFollowed = seen.state !== 'deleted' && repository.followersOf(seen.baseBranch).length > 0;
    const isOpen = seen.state === 'open' && isFollowed;
    if (!object) return isOpen ? this.create() : {};

    const { status } = object;
    const pass = this.passFor(object, connection);
    let step: Step;
    if (isOpen) step = await this.whileOpen.step(seen, pass);
    else if (!status || (status.phase === 'Finished' && this.report()?.isFinished)) {
      await options.store.delete(PULL_REQUESTS, object.metadata);
      return {};
    } else if (seen.state === 'merged' && seen.baseBranch === status.baseBranch && (isFollowed || status.merge))
      step = await this.afterMerge.step(status, seen, pass);
    else step = { status: abandoned(status, seen.state === 'open') };
    await pass.write(step.status);
    return { revisitAt: step.revisitAt };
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

  private passFor(object: PullRequest, connection: Connection): Pass {
    // Each write has to start from the version that the last one stored.
    let stored = object;
    return {
      object,
      connection,
      graph: new OutputGraph(this.options.stacks),
      write: async (status) => {
        stored = await this.options.writeStatus(stored, this.completed(status));
      },
      fromForge: async (read) => {
        this.readFailure = undefined;
        try {
          return await read();
        } catch (error) {
          if (!(error instanceof ForgeError)) throw error;
          this.readFailure = error.failure;
          return undefined;
        }
      },
    };
  }

  /** Adds what is only in memory to a status: when the comment showed each preview, and any trouble with the forge. */
  private completed(status: PullRequestStatus): PullRequestStatus {
    const report = this.report();
    const stacks = status.stacks.map((preview) => ({
      ...preview,
      shownAt: preview.shownAt ?? report?.shownAtOf(preview),
    }));
    const forgeFailure = this.repository.failure ?? this.readFailure ?? report?.failure;
    return { ...status, stacks: fitPreviews(stacks), forgeFailure, message: summarise([status]) };
  }
}
