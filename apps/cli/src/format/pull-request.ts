import {
  caveatsOf,
  describeChanges,
  isDestructive,
  keyOf,
  previewsByUrgency,
  pullRequestLabel,
  totalPreviewChanges,
  webUrl,
  type MergeOutcome,
  type PullRequest,
  type PullRequestStatus,
  type StackPreview,
} from '@terrapulse/api';
import type { Failure } from '@terrapulse/failures';
import { commandFor } from '@terrapulse/text';
import type { Connection } from '../connection/connection';
import { withConnectionFlags } from '../connection/suggested-commands';
import { oneLine, paint } from '../io/terminal';
import { layOut, type Section } from './sections';

const SHORT_COMMIT = 12;

/** Returns the output of `terrapulse previews NUMBER`: the pull request, and then a block for each Stack's preview. */
export function describePullRequest({ spec, status }: PullRequest, connection: Connection): string {
  const title = paint('bold', oneLine(`Pull request ${spec.repository}${pullRequestLabel(spec)}`));
  if (!status) return `${title} has not been examined yet.`;
  const previews = previewsByUrgency(status);
  const total = totalPreviewChanges(previews);
  const { phase, author, baseBranch, head, consent } = status;
  const ours = (sections: Section[]): string[] =>
    sections.flatMap(layOut).map((line) => withConnectionFlags(line, connection));
  const theirs: Section[] = [
    ['Title', [oneLine(status.title)]],
    ['Author', [oneLine(author)]],
    ['Commit', [oneLine(`${head.slice(0, SHORT_COMMIT)} into ${baseBranch}`)]],
    ['Allowed', [consent && `by ${oneLine(consent)}`]],
    ['URL', [webUrl(status.url)]],
  ];
  const summary: Section[] = [
    ['Status', [status.message]],
    ['Changes', [total && describeChanges(total)]],
    ['Notice', [status.notice]],
    ...failureSections(status.failure),
    ...failureSections(status.forgeFailure),
    ['Merged', mergeLines(status)],
  ];
  const colour = phase === 'Failed' ? 'red' : phase === 'Planned' || phase === 'Finished' ? 'green' : 'yellow';
  return [
    `${title}: ${paint(colour, oneLine(phase))}`,
    '',
    ...theirs.flatMap(layOut),
    ...ours(summary),
    ...previews.flatMap((preview) => ['', headlineOf(preview), ...ours(previewSections(preview))]),
  ].join('\n');
}

export function failureSections(failure: Failure | undefined): Section[] {
  if (!failure) return [];
  return [
    ['Cause', [`${failure.reason}: ${failure.message}`]],
    ['Evidence', failure.evidence],
    ['Fix', [failure.hint]],
  ];
}

function mergeLines({ merge }: PullRequestStatus): (string | undefined)[] {
  if (!merge) return [];
  const reviewers = merge.approvals.map(({ user }) => oneLine(user)).join(', ');
  return [`as ${merge.commit.slice(0, SHORT_COMMIT)}${reviewers && `, approved by ${reviewers}`}`, merge.refusal];
}

function headlineOf(preview: StackPreview): string {
  const { state, changes } = preview;
  const result =
    state !== 'Planned'
      ? paint(state === 'Failed' ? 'red' : 'yellow', oneLine(state))
      : changes && isDestructive({ changes })
        ? paint('red', `${describeChanges(changes)} (destructive)`)
        : paint('green', changes ? describeChanges(changes) : 'no changes');
  return `${paint('bold', oneLine(`Stack ${keyOf(preview)}`))}: ${result}`;
}

function previewSections(preview: StackPreview): Section[] {
  const { namespace, run, changes, message, failure, upstream = [], unknownOutputs = [], outcome } = preview;
  const unknown = `${unknownOutputs.join(', ')}: not known until applied, so the preview uses placeholders.`;
  return [
    ['Status', [message === failure?.message ? undefined : message]],
    ...failureSections(failure),
    ['Note', caveatsOf(preview)],
    ['Uses', [upstream.length > 0 ? `the planned outputs of ${upstream.join(', ')}` : undefined]],
    ['Unknown', [unknownOutputs.length > 0 ? unknown : undefined]],
    [changes ? 'Plan' : 'Log', [run && commandFor(changes ? 'plan' : 'logs', { namespace, name: run })]],
    ['Outcome', outcome ? outcomeLines(outcome) : []],
  ];
}

function outcomeLines({ state, run, message, changes, differences = [] }: MergeOutcome): string[] {
  const headline = `${state}${run ? ` (Run ${run}${changes ? `, ${describeChanges(changes)}` : ''})` : ''}${message ? `: ${message}` : ''}`;
  return [headline, ...differences.map((line) => `- ${line}`)];
}
