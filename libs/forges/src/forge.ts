import type { AddressGuard, Credential } from '@terrapulse/credentials';

export type ForgeKind = 'GitHub' | 'GitLab' | 'Gitea';

/** Where a repository is on its forge. */
export interface ForgeLocation {
  kind: ForgeKind;
  /** The root of the API, without a trailing slash. */
  apiUrl: string;
  /** The repository's path, such as `acme/infra`. On GitLab it may have more than two parts. */
  repository: string;
}

export interface ForgeOptions extends ForgeLocation {
  /** A token or a GitHub App's keys, and any private CA. */
  credential: Credential;
  guard: AddressGuard;
  /** CAs to trust in addition to the system's, as PEM. */
  caBundle?: string;
  /** The environment from which the proxy and CA variables are read. */
  env: NodeJS.ProcessEnv;
  /** Aborts every request that is under way, and refuses later ones. */
  signal: AbortSignal;
  /** Called after each HTTP request, for metrics. */
  onRequest?: (request: { isWrite: boolean; succeeded: boolean }) => void;
}

export interface ForgeRepository {
  defaultBranch: string;
  /** The repository's HTTP or HTTPS address for git. */
  cloneUrl: string;
}

/** A pull request, or on GitLab a merge request. */
export type ForgePullRequest = {
  number: number;
  url: string;
  title: string;
  author: string;
  baseBranch: string;
  /** The id of the newest commit. */
  head: string;
  /**
   * True unless `head` is on a branch of the repository itself, which only a user with write access can push to. It is
   * also true if the forge does not say where `head` came from.
   */
  isFork: boolean;
  /** Changes when the pull request is pushed to or commented on. It is only for comparing with an earlier value. */
  version: string;
} & (
  | { state: 'open' | 'closed' }
  /** `mergeCommit` is the commit that the merge left at the tip of the base branch, whatever the merge method. */
  | { state: 'merged'; mergeCommit: string }
);

export interface ForgeComment {
  /** A later comment has a higher id. */
  id: number;
  author: string;
  body: string;
  url: string;
  /** When the body was last written, in ISO 8601 by the forge's clock. */
  updatedAt: string;
}

/** A user's current decision on a pull request. A dismissed or withdrawn decision is not a review. */
export interface ForgeReview {
  user: string;
  decision: 'approved' | 'changes-requested';
  /** The commit that was the pull request's head when the user decided. Undefined if the forge cannot tell. */
  commit: string | undefined;
  /** When the user decided, in ISO 8601 by the forge's clock. */
  at: string;
  /** Whether the user has write access to the repository. */
  canWrite: boolean;
}

/** A commit status. */
export interface ForgeCheck {
  name: string;
  state: 'pending' | 'success' | 'failure';
  /** Up to 140 characters. */
  description: string;
  url?: string;
}

/**
 * One repository on a forge.
 *
 * Every list is complete: methods follow all pages, and reject if there are too many. Methods reject with a
 * `ForgeError`, and never report a failure as an empty result. A write that rejects may still have taken effect, and is
 * never repeated by the method itself unless the forge has clearly refused it.
 */
export interface Forge {
  /** The longest body that a comment may have, in UTF-8 bytes. */
  readonly maxCommentBytes: number;
  /** Returns the git ref at which the repository has a pull request's head, even if the pull request is from a fork. */
  headRef(number: number): string;
  /** Returns the name that appears as the `author` of this credential's comments. */
  login(): Promise<string>;
  repository(): Promise<ForgeRepository>;
  /** Returns a credential with which git can fetch `cloneUrl`. */
  gitCredential(): Promise<Credential>;
  openPullRequests(): Promise<ForgePullRequest[]>;
  /** Returns undefined if the repository is readable, but has no such pull request. */
  pullRequest(number: number): Promise<ForgePullRequest | undefined>;
  /** Returns the comments that users and bots wrote in the pull request's conversation, oldest first. */
  comments(number: number): Promise<ForgeComment[]>;
  createComment(number: number, body: string): Promise<ForgeComment>;
  /** Returns undefined if the comment has been deleted. */
  editComment(number: number, id: number, body: string): Promise<ForgeComment | undefined>;
  /** Returns the newest status of this name on a commit of the pull request. */
  check(number: number, commit: string, name: string): Promise<ForgeCheck | undefined>;
  setCheck(number: number, commit: string, check: ForgeCheck): Promise<void>;
  /** Returns at most one review for each user. */
  reviews(number: number): Promise<ForgeReview[]>;
  /** Returns the users who pushed to the pull request, or if the forge does not say, who wrote or committed its commits. */
  contributors(number: number): Promise<string[]>;
  canWrite(user: string): Promise<boolean>;
}
