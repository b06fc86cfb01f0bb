// The types of the API's responses about pull requests.
import type { Changes, PolicyFinding, PullRequestPhase, PullRequestStatus, Ref, StackPreview } from '@terrapulse/api';

export interface PullRequestRow extends Ref {
  /** The repository and the number, such as `acme/infra#12`. */
  label: string;
  /** Unset until the control plane has examined the pull request. */
  phase?: PullRequestPhase;
  title: string;
  author: string;
  message: string;
  /** The sum of all the previews' changes. */
  changes?: Changes;
  createdAt: string;
}

export interface PullRequestsView {
  /** Newest first. */
  rows: PullRequestRow[];
  /** The namespace that is watched, or undefined if all namespaces are. */
  namespace?: string;
}

export type PreviewRow = Omit<StackPreview, 'uid' | 'fingerprint'> & {
  isDestructive: boolean;
  /** Why the merge may do something other than what the preview shows. */
  caveats: string[];
  /** The denials and holds of Policies. Set only on the page of the pull request. */
  findings?: PolicyFinding[];
};

export interface PullRequestView
  extends
    PullRequestRow,
    Partial<
      Pick<PullRequestStatus, 'baseBranch' | 'head' | 'consent' | 'notice' | 'failure' | 'forgeFailure' | 'merge'>
    > {
  forge: string;
  /** The pull request's page on the forge. Always an http or https URL. */
  url?: string;
  /** Destructive previews first, then failed ones. */
  previews: PreviewRow[];
}

/** One Stack's preview, with the pull request that it is for. */
export interface StackPreviewRow {
  pullRequest: PullRequestRow;
  preview: PreviewRow;
}
