import type { StackPreview } from '@terrapulse/api';
import { clip } from '@terrapulse/text';

/** How many previews keep their full texts. */
const DETAILED = 100;
const BRIEF_LENGTH = 80;

/**
 * Shortens the texts of all but the first previews that have any, so that a PullRequest with the most Stacks still fits
 * in etcd. The full texts remain in the Runs and the Stacks. Pure.
 */
export function fitPreviews(previews: StackPreview[]): StackPreview[] {
  const wordy = previews.filter(({ failure, message, outcome }) => failure ?? message ?? outcome?.message);
  const brief = new Set(wordy.slice(DETAILED));
  return previews.map((preview) => (brief.has(preview) ? shortened(preview) : preview));
}

function shortened({ failure, message, outcome, ...preview }: StackPreview): StackPreview {
  const short = (text: string): string => clip(text, BRIEF_LENGTH);
  return {
    ...preview,
    message: message && short(message),
    failure: failure && { ...failure, message: short(failure.message), hint: short(failure.hint) },
    outcome: outcome && {
      ...outcome,
      message: outcome.message && short(outcome.message),
      failedApply: outcome.failedApply && short(outcome.failedApply),
      differences: undefined,
    },
  };
}
