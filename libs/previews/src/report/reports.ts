import { canonicalJson, refOf, type PullRequestStatus } from '@terrapulse/api';
import { WorkQueue } from '@terrapulse/controller';
import type { PreviewsOptions } from '../options';
import { followHead } from '../pull-request/round';
import type { Repository } from '../repository/repository';
import type { ReportState } from './report-state';
import { Reporter, type Report } from './reporter';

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
 * Decides which namespaces share a comment and a check. They do if they reach the same repository with the same account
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

  wake(repository: Repository, number: number): void {
    if (!repository.connection || this.hasStopped) return;
    const key = groupKeyOf(repository);
    const group = this.groups.get(key) ?? this.open(key);
    group.queue.add(`report/${number}`);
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
    const all = this.options.repositories();
    const members = all.filter((repository) => groupKeyOf(repository) === key);
    if (!members.some((member) => member.objectOf(number))) reporters.delete(number);
    const report = reportOf(number, members, all);
    if (!report) return {};
    const reporter = reporters.get(number) ?? new Reporter(number, this.options);
    reporters.set(number, reporter);
    const result = await reporter.reconcile(report);
    for (const member of members) this.options.onReported(member, number);
    return result;
  }
}

const checkKeyOf = ({ settings: { apiUrl, repository, checkName } }: Repository): string =>
  canonicalJson([apiUrl, repository.toLowerCase(), checkName]);

const groupKeyOf = (repository: Repository): string =>
  `${checkKeyOf(repository)} ${repository.connection?.login ?? ''}`;

/** Returns what to report, or undefined if that is not known yet. `members` share the report, and are among `all`. */
function reportOf(number: number, members: Repository[], all: Repository[]): Report | undefined {
  const lead = members.find(({ failure }) => !failure) ?? members[0];
  const seen = lead?.sightingOf(number);
  if (!lead?.connection || !seen || !members.some((member) => member.objectOf(number)?.status)) return undefined;
  const rivals = all.filter((other) => checkKeyOf(other) === checkKeyOf(lead));
  // Until a repository has been polled once, it is not known whether it belongs to this group.
  if (rivals.some(({ polls }) => polls === 0)) return undefined;
  const statuses = members.flatMap((member): PullRequestStatus | [] => {
    const { status } = member.objectOf(number) ?? {};
    if (seen.state !== 'open' || member.followersOf(seen.baseBranch).length === 0) return status ?? [];
    if (status?.head === seen.head) return status;
    // This namespace has yet to look at the commit, so the check must not pass.
    const own = member.sightingOf(number);
    const disagrees = own?.state !== 'open' || own.head !== seen.head;
    if (disagrees && !member.failure) for (const repository of [member, lead]) repository.refresh();
    return followHead(undefined, seen);
  });
  // A forge keeps one status for each name. If several accounts use a name, the account with the oldest Stack keeps it.
  const [first] = rivals
    .filter(({ connection }) => connection)
    .sort((a, b) => oldestStackOf(a).localeCompare(oldestStackOf(b)));
  const { forge, login } = lead.connection;
  const suffix = first?.connection?.login === login ? '' : `/${login}`;
  return { forge, login, checkName: lead.settings.checkName + suffix, statuses };
}

function oldestStackOf({ subscriptions }: Repository): string {
  const ages = [...subscriptions.values()].map(
    ({ stack: { metadata } }) => `${metadata.creationTimestamp} ${metadata.uid}`,
  );
  return ages.sort()[0] ?? '';
}
