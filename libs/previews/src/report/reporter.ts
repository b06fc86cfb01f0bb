import { previewsByUrgency, sha256, type PullRequestStatus, type StackPreview } from '@terrapulse/api';
import { backoffMs, type Backoff } from '@terrapulse/controller';
import type { Failure } from '@terrapulse/failures';
import { ForgeError, type ForgeCheck, type ForgeComment } from '@terrapulse/forges';
import { MIB } from '@terrapulse/text';
import type { PreviewsOptions } from '../options';
import { renderComment, type Row } from './comment';
import { readDetails } from './details';
import { Pacing, type Situation } from './pacing';
import type { Report } from './report';
import type { ReportState } from './report-state';

const BACKOFF: Backoff = { initialMs: 1000, maxMs: 5 * 60_000 };
/** Some forges take a far longer comment, but nobody would read it, and the page would be slow. */
const MAX_COMMENT_BYTES = 200_000;
const MARKER_BYTES = 100;

/**
 * Keeps the one comment and the one check of a pull request up to date.
 *
 * Nothing about either is stored. The comment begins with a hidden marker, which names this installation and has a hash
 * of the comment's content. After a restart, or after a write whose reply was lost, the Reporter reads the comment and
 * the check back from the forge. So it never posts a second comment, and repeats no write.
 */
export class Reporter implements ReportState {
  failure: Failure | undefined;
  isFinished = false;
  private readonly number: number;
  private readonly options: PreviewsOptions;
  private readonly pacing = new Pacing();
  /** What the forge has. Each is undefined until it has been read. */
  private comment: { version: string | undefined; found: ForgeComment | undefined } | undefined;
  private check: { commit: string; found: ForgeCheck | undefined } | undefined;
  /** When the comment first showed each Run's result, by the Run's name. */
  private shownAt = new Map<string, string>();
  private retry = { failures: 0, at: 0 };

  constructor(number: number, options: PreviewsOptions) {
    this.number = number;
    this.options = options;
  }

  shownAtOf({ state, run = '' }: StackPreview): string | undefined {
    return state === 'Planned' ? this.shownAt.get(run) : undefined;
  }

  async reconcile(report: Report): Promise<{ revisitAt?: number }> {
    const hasFinished = report.statuses.every(({ phase }) => phase === 'Finished');
    // The PullRequests of a finished pull request are deleted one by one, which must not change the comment.
    if (hasFinished && this.isFinished) return {};
    this.isFinished = false;
    if (Date.now() < this.retry.at) return { revisitAt: this.retry.at };
    try {
      const { check } = report;
      // A passed check invites a merge, so it follows the comment. A pending check stops a merge, so it comes first.
      if (check?.state === 'pending') await this.syncCheck(report, check);
      const revisitAt = await this.syncComment(report);
      if (check && revisitAt === undefined) await this.syncCheck(report, check);
      this.failure = undefined;
      this.retry = { failures: 0, at: 0 };
      this.isFinished = hasFinished;
      return { revisitAt };
    } catch (error) {
      if (!(error instanceof ForgeError)) throw error;
      const failures = this.retry.failures + 1;
      this.failure = error.failure;
      // The write may have taken effect, so read back what the forge has before trying again.
      this.comment = undefined;
      this.check = undefined;
      this.retry = { failures, at: error.retryAt ?? Date.now() + backoffMs(BACKOFF, failures) };
      // A forge may refuse for good to edit a closed pull request, for example because its conversation is locked.
      this.isFinished = hasFinished && error.failure.reason === 'ForgeRefused';
      return { revisitAt: this.retry.at };
    }
  }

  private async syncCheck({ forge, statuses, isCheckShared }: Report, wanted: ForgeCheck): Promise<void> {
    const head = statuses[0]?.head ?? '';
    // A shared check is written even if it is already right. That shows whether the forge lets this account set it.
    if (this.check?.commit !== head)
      this.check = {
        commit: head,
        found: isCheckShared ? undefined : await forge.check(this.number, head, wanted.name),
      };
    if (this.check.found?.state === wanted.state && this.check.found.description === wanted.description) return;
    await forge.setCheck(this.number, head, { ...wanted, url: this.comment?.found?.url });
    this.check = { commit: head, found: wanted };
  }

  /** Returns when to try again, if the comment is out of date but it is too early to write. */
  private async syncComment(report: Report): Promise<number | undefined> {
    const { forge, login, statuses, version } = report;
    const maxBytes = Math.min(forge.maxCommentBytes, MAX_COMMENT_BYTES) - MARKER_BYTES;
    const rows = previewsByUrgency({ stacks: statuses.flatMap(({ stacks }) => stacks) });
    const owner = `<!-- terrapulse ${shortHash([this.options.installationId, report.checkName])}`;
    const ofRound = `${owner} ${shortHash(statuses[0]?.head)}`;
    const results = rows.map(({ state, run }) => (state === 'Planned' || state === 'Failed') && run);
    const marker = `${ofRound} ${shortHash([renderComment(statuses, rows, maxBytes), results])} -->`;
    const isOwn = ({ author, body }: ForgeComment): boolean => author === login && body.startsWith(owner);
    // Look again whenever the pull request has changed, because someone may have deleted the comment.
    if (!this.comment || this.comment.version !== version)
      this.comment = { version, found: (await forge.comments(this.number)).find(isOwn) };
    let { found } = this.comment;

    // A pull request that affects nothing gets only the check.
    const isWanted =
      rows.length > 0 || statuses.some((one) => one.failure ?? one.notice ?? one.phase === 'AwaitingConsent');
    if (!found && (!isWanted || statuses.every(({ phase, merge }) => phase === 'Finished' && !merge))) return undefined;
    if (!found?.body.startsWith(marker)) {
      const situation = situationOf(statuses, found !== undefined && !found.body.startsWith(ofRound));
      const dueAt = this.pacing.dueAt(situation, Date.now());
      if (dueAt > Date.now()) return dueAt;
      const body = `${marker}\n${renderComment(statuses, await this.withDetails(rows, maxBytes), maxBytes)}`;
      found =
        (found && (await forge.editComment(this.number, found.id, body))) ??
        (await forge.createComment(this.number, body));
      this.comment = { version, found: { ...found, body: marker } };
      this.pacing.noteWrite(situation, Date.now());
    }
    const at = new Date(found.updatedAt).toISOString();
    this.shownAt = new Map(
      rows.flatMap(({ state, run = '' }) => (state === 'Planned' ? [[run, this.shownAt.get(run) ?? at]] : [])),
    );
    return undefined;
  }

  private async withDetails(rows: Row[], maxBytes: number): Promise<Row[]> {
    const detailed: Row[] = [];
    // Each plan keeps more than fits in a comment, so that a plan which is cut here is also shown as cut short.
    const limits = { shownBytes: 2 * maxBytes, comparedBytes: MAX_COMPARED_IN_ALL / rows.length };
    for (const row of rows) detailed.push({ ...row, details: await readDetails(row, limits, this.options) });
    return detailed;
  }
}

/** The plans of one comment share this limit. A plan above its share is shown by itself, and not in a group. */
const MAX_COMPARED_IN_ALL = 16 * MIB;

const shortHash = (value: unknown): string => sha256(JSON.stringify([value])).slice(0, 12);

function situationOf(statuses: PullRequestStatus[], isMisleading: boolean): Situation {
  const outcomes = statuses.flatMap(({ stacks }) => stacks.map(({ outcome }) => outcome?.state));
  const isWorking =
    statuses.some(({ phase }) => phase === 'Planning') ||
    outcomes.includes('Applying') ||
    // A Stack that is pending may be waiting for one that needs a person.
    (outcomes.includes('Pending') && !outcomes.includes('AwaitingApproval') && !outcomes.includes('Failed'));
  return {
    stage: JSON.stringify(
      statuses.map(({ head, planRequest, examined, merge }) => [head, planRequest, examined, merge?.commit]),
    ),
    progress: statuses.every(({ phase }) => phase === 'Finished') ? 'done' : isWorking ? 'working' : 'waiting',
    isMisleading,
  };
}
