import type { PullRequestStatus } from '@terrapulse/api';
import { ForgeError, type Forge, type ForgeComment } from '@terrapulse/forges';
import { startAgain } from './round';

/** `!replan` is the command of tofu-controller's branch planner. */
const COMMAND = /^(?:\/?terrapulse[ \t]+plan|!replan)(?:[ \t]+(.*))?$/i;
const FULL_COMMIT = /^([0-9a-f]{40}|[0-9a-f]{64})$/;
/** Each command costs a request to the forge, and anyone may be able to comment, so only the newest are read. */
const MAX_COMMANDS = 20;

interface Command {
  id: number;
  author: string;
  argument: string;
}

/** Returns the commands among a pull request's comments. A command is the first line of its comment. */
export function commandsIn(comments: ForgeComment[]): Command[] {
  return comments.flatMap(({ id, author, body }) => {
    const found = COMMAND.exec(body.trim().split('\n', 1)[0]?.trim() ?? '');
    return found ? { id, author, argument: found[1] ?? '' } : [];
  });
}

/** Carries out the commands that have been given since the last call. */
export async function withCommands(
  before: PullRequestStatus,
  { number, isFork }: { number: number; isFork: boolean },
  forge: Forge,
): Promise<PullRequestStatus> {
  const commands = commandsIn(await forge.comments(number)).filter(({ id }) => id > (before.lastCommand ?? 0));
  let status = before;
  for (const command of commands.slice(-MAX_COMMANDS)) {
    const notice = refusalOf(command, status, isFork) ?? (await refusalOfAuthor(command, forge));
    const consent = isFork ? (status.consent ?? command.author) : undefined;
    status = {
      ...(notice === undefined ? { ...startAgain(status), consent } : status),
      lastCommand: command.id,
      notice,
    };
  }
  return status;
}

/** No part of a command reaches an engine: its only argument is compared with the head commit, and then dropped. */
function refusalOf({ argument }: Command, { head, consent }: PullRequestStatus, isFork: boolean): string | undefined {
  if (argument === '')
    return isFork && consent === undefined ? 'For a fork, the command must name the commit that it allows.' : undefined;
  if (!FULL_COMMIT.test(argument)) return "`terrapulse plan` takes no arguments, other than a commit's full id.";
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
