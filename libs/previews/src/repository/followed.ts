import { refOf } from '@terrapulse/api';
import { WorkQueue, type Reconcile } from '@terrapulse/controller';
import type { Failure } from '@terrapulse/failures';
import type { PreviewsOptions } from '../options';
import { PullRequestController } from '../pull-request/controller';
import type { Reports } from '../report/reports';
import { Repository } from './repository';
import type { RepositorySettings } from './subscription';

/**
 * A repository together with the controllers of its pull requests. Each repository has its own queue, because a
 * reconcile waits for the forge and for git, and a slow one must delay no other repository.
 */
export class FollowedRepository {
  readonly repository: Repository;
  private readonly options: PreviewsOptions;
  private readonly reports: Reports;
  private readonly queue: WorkQueue;
  private readonly controllers = new Map<number, PullRequestController>();
  private shownHealth: string | undefined;

  constructor(settings: RepositorySettings, reports: Reports, options: PreviewsOptions) {
    const { logger, telemetry } = options;
    this.options = options;
    this.reports = reports;
    this.queue = new WorkQueue({ name: 'pull-request', concurrency: 2, logger, telemetry, reconcile: this.reconcile });
    this.repository = new Repository(settings, options, () => this.wakeAll());
  }

  /** Why pull requests cannot be read, or cannot be reported on. */
  get failure(): Failure | undefined {
    const { repository, reports } = this;
    const ofReports = [...this.controllers.keys()].map((number) => reports.stateOf(repository, number)?.failure);
    return repository.failure ?? ofReports.find(Boolean);
  }

  start(): void {
    this.queue.start();
    this.repository.refresh();
  }

  async stop(): Promise<void> {
    await Promise.all([this.queue.stop(), this.repository.stop()]);
  }

  wake(number: number): void {
    this.queue.add(`${this.repository.settings.namespace}/${number}`);
  }

  wakeAll(): void {
    for (const number of this.repository.numbers()) {
      this.wake(number);
      this.reports.wake(this.repository, number);
    }
    this.updateStacks();
  }

  /** Has the Stacks show the repository's health in their status, if that has changed. */
  updateStacks(): void {
    const health = JSON.stringify([this.repository.polls > 0, this.repository.account, this.failure]);
    if (health === this.shownHealth) return;
    this.shownHealth = health;
    for (const { stack } of this.repository.subscriptions.values()) this.options.wakeStack(stack.metadata);
  }

  private readonly reconcile: Reconcile = async (key) => {
    const { repository, reports, controllers } = this;
    const number = Number(refOf(key).name);
    const controller =
      controllers.get(number) ??
      new PullRequestController(number, repository, () => reports.stateOf(repository, number), this.options);
    if (repository.objectOf(number)) controllers.set(number, controller);
    else controllers.delete(number);
    return controller.reconcile();
  };
}
