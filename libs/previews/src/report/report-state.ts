import type { StackPreview } from '@terrapulse/api';
import type { Failure } from '@terrapulse/failures';

/** What a PullRequest's controller needs to know about the comment and the check. */
export interface ReportState {
  /** Why the last attempt to write them failed. */
  readonly failure: Failure | undefined;
  /** True once the pull request has finished in every namespace, and nothing more will be written. */
  readonly isFinished: boolean;
  /** Returns when the comment first showed this preview's result, by the forge's clock. */
  shownAtOf(preview: StackPreview): string | undefined;
}
