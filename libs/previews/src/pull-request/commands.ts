import type { PullRequestStatus } from '@terrapulse/api';
import { ForgeError, type Forge, type ForgeComment, type ForgePullRequest } from '@terrapulse/forges';
import { isFullCommit } from '../full-commit';
import { startAgain } from './round';

/** `!replan` is the command of tofu-controller's branch planner. */
const COMMAND = /^(?:\/?terrapulse[ \t]+(plan|apply)|!replan)(?:[ \t]+(.*))?$/i;
/** Each author costs a request to the forge, and anyone may be able to comment. The rest wait for the next read. */
const MAX_AUTHORS = 20;
const SETTLE_MS = 1500;

interface Command {
  id: number;
  author: string;
  /** There is no command to apply, but users of other tools try it, and get an answer. */
  isApply: boolean;
  argument: string;
}

/** Returns the commands among a pull request's comments. A command is the first line of its comment. */
export function commandsIn(comments: ForgeComment[]): Command[] {
  return comments.flatMap(({ id, author, body }) => {
    const found = COMMAND.exec(body.trim().split('\n', 1)[0]?.trim() ?? '');
    return found ? { id, author, isApply: found[1]?.toLowerCase() === 'apply', argument: found[2] ?? '' } : [];
  });
}

/**
 * Reads the commands on one pull request. The comments are read when the pull request's version changes. A forge's times
 * are in whole seconds, so a second comment may leave the version as it is. Each poll therefore reads them again, until
 * one has done so `SETTLE_MS` after the change.
 */
export class CommandReader {
  /** The version whose comments were last read, when it was first seen, and in which poll it was last read. */
  private read: { version: string; since: number; poll: number; isSettled: boolean } | undefined;

  /** Carries out the commands that the status does not record yet. `poll` is the number of the poll that gave `seen`. */
  async withCommands(
    before: PullRequestStatus,
    seen: ForgePullRequest,
    poll: number,
    forge: Forge,
  ): Promise<PullRequestStatus> {
    const read = this.read?.version === seen.version ? this.read : undefined;
    if (read?.isSettled || read?.poll === poll) return before;
    const [now, since] = [Date.now(), read?.since ?? Date.now()];
    const commands = commandsIn(await forge.comments(seen.number)).filter(({ id }) => id > (before.lastCommand ?? 0));
    // The comments count as read only once a stored status records all their commands.
    if (commands.length === 0) this.read = { version: seen.version, since, poll, isSettled: now - since >= SETTLE_MS };
    const refusals = new Map<string, string | undefined>();
    let status = before;
    for (const command of commands) {
      const { id, author } = command;
      if (!refusals.has(author) && refusals.size >= MAX_AUTHORS) break;
      if (!refusals.has(author)) refusals.set(author, await refusalOfAuthor(command, forge));
      const notice = refusals.get(author) ?? refusalOf(command, status, seen.isFork);
      const consent = seen.isFork ? (status.consent ?? author) : undefined;
      if (notice === undefined) status = { ...startAgain(status), consent, planRequest: id };
      status = { ...status, lastCommand: id, notice: notice && `The last command was not carried out. ${notice}` };
    }
    return status;
  }
}

/** No part of a command reaches an engine: its only argument is compared with the head commit, and then dropped. */
function refusalOf(
  { isApply, argument }: Command,
  { head, consent }: PullRequestStatus,
  isFork: boolean,
): string | undefined {
  if (isApply) return 'Terrapulse applies a change after it is merged, and not on a comment.';
  if (argument === '')
    return isFork && consent === undefined ? 'For a fork, the command must name the commit that it allows.' : undefined;
  if (!isFullCommit(argument)) return "`terrapulse plan` takes no arguments, other than a commit's full id.";
  return argument === head ? undefined : 'The command names a commit that is not the newest of this pull request.';
}

async function refusalOfAuthor({ author }: Command, forge: Forge): Promise<string | undefined> {
  try {
    return (await forge.canWrite(author)) ? undefined : 'Only a user with write access can ask for a plan.';
  } catch (error) {
    if (!(error instanceof ForgeError) || error.failure.reason !== 'ForgeRefused') throw error;
    return `Terrapulse cannot tell whether the command's author has write access. ${error.failure.hint}`;
  }
}
