import { runPath, stackPath } from '../../text';

/** The Stack and the Run that a piece of advice is about. */
export interface FixSubject {
  namespace: string;
  stack: string;
  /** The Run to link to when a command such as `terrapulse logs` names only the Stack. */
  run?: string;
  /**
   * The names of the Stack's other Runs. They are needed to tell whether the name in a command such as `terrapulse why
   * NAME` is a Run or a Stack. It is a Run if it is in this list or equals `run`.
   */
  otherRuns?: string[];
  /** True if `run` is a preview, whose page has no button to approve it or run it again. */
  isPreview?: boolean;
}

export type FixPart =
  | { type: 'text'; text: string }
  | { type: 'command'; text: string }
  | { type: 'link'; text: string; href: string; command: string };

/**
 * Matches `terrapulse VERB NAME [-n NAMESPACE]`. A command with more arguments is not matched, because a link cannot
 * replace it.
 */
const SIMPLE_COMMAND = /^terrapulse ([a-z]+) (NAME|[a-z0-9][a-z0-9.-]*)(?: -n ([a-z0-9-]+))?$/;
/**
 * Matches text such as " again with --id", which follows a command and tells the user to add a flag. A link cannot add
 * a flag, so that command is not turned into a link.
 */
const NAMES_FLAG = /^[^.]* --[a-z]/;

/** Splits advice into text and CLI commands. A command that a page or a button can replace becomes a link. */
export function fixParts(fix: string, subject: FixSubject): FixPart[] {
  const pieces = fix.split(/`([^`]+)`/);
  const links = pieces.map((piece, index) =>
    index % 2 === 1 && !NAMES_FLAG.test(pieces[index + 1] ?? '') ? linkFor(piece, subject) : undefined,
  );
  return pieces.map((piece, index): FixPart => {
    if (index % 2 === 0) {
      // If the next command becomes a link, change the verb before it. For example, "Run `terrapulse approve app`"
      // becomes "Use the Approve button".
      const text = links[index + 1] ? piece.replace(/\bRun $/, 'Use ').replace(/\brun $/, 'use ') : piece;
      return { type: 'text', text };
    }
    const link = links[index];
    if (!link) return { type: 'command', text: piece };
    const before = pieces[index - 1] ?? '';
    const startsSentence = (index === 1 && before === '') || before.endsWith('. ');
    const text = startsSentence ? link.text.replace(/^the/, 'The') : link.text;
    return { type: 'link', text, href: link.href, command: piece };
  });
}

function linkFor(command: string, subject: FixSubject): { text: string; href: string } | undefined {
  const [, verb, given, flagged] = SIMPLE_COMMAND.exec(command) ?? [];
  if (given === undefined) return undefined;
  const [namespace, name] = given === 'NAME' ? [subject.namespace, subject.stack] : [flagged ?? 'default', given];
  const isNearby = namespace === subject.namespace;
  const isOwnStack = isNearby && name === subject.stack;
  const isRun = isNearby && !isOwnStack && (name === subject.run || subject.otherRuns?.includes(name) === true);
  const runName = isRun ? name : isOwnStack ? subject.run : undefined;
  const run = runName === undefined ? undefined : runPath({ namespace, name: runName });
  const page = isRun ? runPath({ namespace, name }) : stackPath({ namespace, name });
  const onRun = (text: string, query = ''): ReturnType<typeof linkFor> =>
    run === undefined ? undefined : { text, href: run + query };
  if (subject.isPreview && runName === subject.run && (verb === 'approve' || verb === 'retry')) return undefined;
  switch (verb) {
    case 'why':
      return { text: `the page of ${isRun ? 'Run' : 'Stack'} ${name}`, href: page };
    case 'logs':
      return onRun('the log', '?tab=log');
    case 'plan':
      return onRun('the plan view', '?tab=plan');
    case 'approve':
      return onRun('the Approve button', '?tab=plan');
    case 'cancel':
      return onRun('the Cancel button');
    case 'retry':
      return onRun('the Run again button');
    case 'run':
      return isRun ? undefined : { text: 'the Plan now button', href: page };
    case 'recover':
      return isRun ? undefined : { text: 'the Recover button', href: page };
    default:
      return undefined;
  }
}
