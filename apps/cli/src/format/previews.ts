import { isPreview, webUrl, type Run, type Stack } from '@terrapulse/api';
import { commandFor } from '@terrapulse/text';
import type { Section } from './sections';

/** Returns a sentence that marks a Run as a preview, or undefined for any other Run. */
export function previewNote(run: Run): string | undefined {
  if (!isPreview(run)) return undefined;
  const { preview } = run.spec;
  return `This Run previews a pull request, and is never applied.${preview ? ` See ${commandFor('previews', preview)}.` : ''}`;
}

/** Returns the section of `why` that says why a Stack's pull requests get no previews. */
export function previewsFailureSection({ status }: Stack): Section {
  const failure = status?.previews?.failure;
  if (!failure) return ['Previews', []];
  const { reason, message, evidence, hint } = failure;
  return ['Previews', [`${reason}: ${message}`, ...evidence.map((line) => `  ${line}`), `Fix: ${hint}`]];
}

/**
 * Returns the section of `why` that says why no review approves a waiting plan. The Run's message has room for only the
 * first few differences, so this lists them all.
 */
export function reviewSection(run: Run | undefined): Section {
  const review = run?.status?.phase === 'AwaitingApproval' ? run.status.plan?.review : undefined;
  const { refusal, differences = [], pullRequest } = review ?? {};
  if (refusal === undefined) return ['Review', []];
  return ['Review', [refusal, ...differences.map((line) => `- ${line}`), webUrl(pullRequest)]];
}
