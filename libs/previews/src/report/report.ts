import type { PullRequestStatus } from '@terrapulse/api';
import type { Forge, ForgeCheck, ForgePullRequest } from '@terrapulse/forges';
import { followHead } from '../pull-request/round';
import type { Repository } from '../repository/repository';
import { checkOf } from './check';

/** What is to be reported on one pull request, and with which account. */
export interface Report {
  forge: Forge;
  login: string;
  checkName: string;
  /** The pull request's status in each namespace that shares the comment. */
  statuses: PullRequestStatus[];
  /** Undefined for a closed or merged pull request, which keeps the check that it has. */
  check: ForgeCheck | undefined;
  /** The pull request's `version` on the forge. Undefined if the forge no longer has the pull request. */
  version: string | undefined;
  /** True if another account sets the same check. */
  isCheckShared: boolean;
}

export interface Reporting {
  /** The repositories that use this account, and so share the comment. */
  members: Repository[];
  /** The repositories of other accounts that set a check of the same name. */
  others: Repository[];
}

/**
 * Returns what to report on a pull request, or undefined if there is nothing yet. Pure.
 *
 * A forge keeps one status for each commit and name, whoever sets it. So the check stands for the other accounts too,
 * and for any other open pull request of the same commit. Otherwise one's success could overwrite another's failure.
 */
export function reportOf(number: number, { members, others }: Reporting): Report | undefined {
  const informed = members.filter((one) => one.connection && one.objectOf(number)?.status && one.latestOf(number));
  const lead = informed.find(({ failure }) => !failure) ?? informed[0];
  const seen = lead?.latestOf(number);
  if (!lead?.connection || !seen) return undefined;
  const { forge, login } = lead.connection;
  const { checkName } = lead.settings;
  const shared = {
    forge,
    login,
    checkName,
    version: seen.state === 'deleted' ? undefined : seen.version,
    isCheckShared: others.length > 0,
  };
  if (seen.state !== 'open')
    return { ...shared, statuses: members.flatMap((one) => one.objectOf(number)?.status ?? []), check: undefined };

  const ofCommit = lead.openPullRequests().filter(({ head }) => head === seen.head);
  const covered = ofCommit.flatMap((pullRequest) =>
    [...members, ...others].flatMap((one) => statusIn(one, pullRequest) ?? []),
  );
  const cutOff = members
    .filter((one) => one.failure && lacksStatus(one, seen))
    .map(({ settings }) => settings.namespace);
  const statuses = members.flatMap((one) => statusIn(one, seen) ?? []);
  const isFollowed = statuses.some(({ phase }) => phase !== 'Finished');
  return { ...shared, statuses, check: isFollowed ? checkOf(checkName, covered, cutOff) : undefined };
}

/** Whether the pull request may affect the namespace, which has yet to look at its newest commit. */
export function lacksStatus(repository: Repository, { number, head, baseBranch }: ForgePullRequest): boolean {
  const { status } = repository.objectOf(number) ?? {};
  return repository.mayFollow(baseBranch) && (status?.head !== head || status.baseBranch !== baseBranch);
}

function statusIn(repository: Repository, seen: ForgePullRequest): PullRequestStatus | undefined {
  return lacksStatus(repository, seen) ? followHead(undefined, seen) : repository.objectOf(seen.number)?.status;
}
