import { refOf } from '@terrapulse/api';
import { WorkQueue } from '@terrapulse/controller';
import type { PreviewsOptions } from '../options';
import type { Repository } from '../repository/repository';
import type { ReportState } from './report-state';
import { lacksStatus, reportOf } from './report';
import { Reporter } from './reporter';

/** The Reporters of one account on one repository. Each group has its own queue, so a slow forge delays no other. */
interface Group {
  queue: WorkQueue;
  reporters: Map<number, Reporter>;
}

export interface ReportsOptions extends PreviewsOptions {
  repositories: () => Repository[];
  /** Called when the report on a pull request has been brought up to date, or has failed. */
  onReported: (repository: Repository, number: number) => void;
}

/**
 * Decides which namespaces share a comment. They do if they reach the same repository with the same account
 * and the same check name. Each of them could edit that comment anyway, so sharing it gives none of them any new power.
 */
export class Reports {
  private readonly options: ReportsOptions;
  private readonly groups = new Map<string, Group>();
  private hasStopped = false;

  constructor(options: ReportsOptions) {
    this.options = options;
  }

  stateOf(repository: Repository, number: number): ReportState | undefined {
    return this.groups.get(groupKeyOf(repository))?.reporters.get(number);
  }

  /** Brings up to date every report that the pull request's status in this repository's namespace goes into. */
  wake(repository: Repository, number: number): void {
    const seen = repository.latestOf(number);
    const ofCommit = repository.openPullRequests().filter(({ head }) => seen?.state === 'open' && head === seen.head);
    for (const other of this.hasStopped
      ? []
      : this.sharingCheckWith(repository).filter(({ connection }) => connection)) {
      const { queue } = this.groups.get(groupKeyOf(other)) ?? this.open(groupKeyOf(other));
      for (const affected of [number, ...ofCommit.map((one) => one.number)]) queue.add(`report/${affected}`);
    }
  }

  /** Stops the groups that no repository belongs to any more. */
  async prune(): Promise<void> {
    const used = new Set(this.options.repositories().map(groupKeyOf));
    const unused = [...this.groups].filter(([key]) => this.hasStopped || !used.has(key));
    for (const [key] of unused) this.groups.delete(key);
    await Promise.all(unused.map(([, { queue }]) => queue.stop()));
  }

  stop(): Promise<void> {
    this.hasStopped = true;
    return this.prune();
  }

  private open(key: string): Group {
    const { logger, telemetry } = this.options;
    const reconcile = (item: string): Promise<{ revisitAt?: number }> =>
      this.reconcile(key, group, Number(refOf(item).name));
    const queue = new WorkQueue({ name: 'report', concurrency: 1, logger, telemetry, reconcile });
    const group: Group = { queue, reporters: new Map() };
    this.groups.set(key, group);
    queue.start();
    return group;
  }

  private async reconcile(key: string, { reporters }: Group, number: number): Promise<{ revisitAt?: number }> {
    const [first] = this.options.repositories().filter((repository) => groupKeyOf(repository) === key);
    const sharing = first ? this.sharingCheckWith(first) : [];
    const members = sharing.filter((repository) => groupKeyOf(repository) === key);
    if (!members.some((member) => member.objectOf(number))) reporters.delete(number);
    // Until a repository has been polled once, it is not known which account it uses.
    if (sharing.some(({ polls }) => polls === 0)) return {};
    // An account that the forge does not let set the check gets no say in it. Otherwise anyone who can create a Stack
    // could block the pull requests of any public repository.
    const others = sharing
      .filter((other) => !members.includes(other) && other.connection && !other.failure)
      .filter((other) => this.stateOf(other, number)?.failure?.reason !== 'ForgeRefused');
    const report = reportOf(number, { members, others });
    if (!report) return {};
    const all = [...members, ...others];
    for (const seen of all.map((repository) => repository.latestOf(number)))
      if (seen?.state === 'open') for (const one of all) if (lacksStatus(one, seen)) one.catchUpWith(seen);

    const reporter = reporters.get(number) ?? new Reporter(number, this.options);
    reporters.set(number, reporter);
    const before = reporter.failure?.reason;
    const result = await reporter.reconcile(report);
    for (const member of members) this.options.onReported(member, number);
    if (first && reporter.failure?.reason !== before) this.wake(first, number);
    return result;
  }

  private sharingCheckWith({ checkKey }: Repository): Repository[] {
    return this.options.repositories().filter((other) => other.checkKey === checkKey);
  }
}

const groupKeyOf = ({ checkKey, account }: Repository): string => `${checkKey} ${account ?? ''}`;
