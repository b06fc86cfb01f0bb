// What a test can do on a forge, as its users would. Gitea and the stand-ins for GitHub and GitLab all offer this.
import type { ForgeKind } from '@terrapulse/forges';

export type Access = 'read' | 'write' | 'admin';
export type MergeMethod = 'merge' | 'squash' | 'rebase';
export type Verdict = 'approve' | 'request-changes' | 'comment';
/** File contents by path. Null deletes the file. */
export type Files = Record<string, string | null>;

export interface RepositoryOptions {
  /** The user who owns the repository, and makes its first commit. The default is `owner`. */
  owner?: string;
  /** The default is a new name each time. */
  name?: string;
  files?: Files;
  /** Users who do not exist yet are created. */
  collaborators?: Record<string, Access>;
  /** By default, the repository is private, so git needs a token too. */
  isPublic?: boolean;
}

export interface PullRequestOptions {
  title?: string;
  base?: string;
  /** The fork that has the branch. */
  fork?: TestRepository;
}

export interface TestComment {
  id: number;
  author: string;
  body: string;
}

export interface TestStatus {
  name: string;
  /** In the forge's own words. GitLab says `failed` where the others say `failure`. */
  state: string;
  description: string;
}

export interface TestForge {
  readonly kind: ForgeKind;
  readonly url: string;
  readonly apiUrl: string;
  /** Creates the user if necessary, and returns the user's token. */
  user(name: string): Promise<string>;
  createRepository(options?: RepositoryOptions): Promise<TestRepository>;
  /** Lists the API requests other than GET that arrived with the user's token. This object's own are left out. */
  writesBy(user: string): string[];
  /** Moves a stand-in's clock. On GitHub, two comments in the same second give a pull request the same `version`. */
  advanceClock?(ms: number): void;
}

export interface TestRepository {
  /** OWNER/NAME */
  readonly path: string;
  readonly gitUrl: string;
  /**
   * Commits to a branch, which starts from `main` if it is new, and returns the commit's id. Resolves once any open
   * pull request from the branch has the commit.
   */
  push(user: string, branch: string, files: Files): Promise<string>;
  /** Returns the commit that a branch or a full ref points to. */
  tip(ref: string): Promise<string>;
  fork(user: string): Promise<TestRepository>;
  /** Opens a pull request, and returns its number. */
  open(user: string, branch: string, options?: PullRequestOptions): Promise<number>;
  close(user: string, number: number): Promise<void>;
  reopen(user: string, number: number): Promise<void>;
  /** Returns the comment's id. */
  comment(user: string, number: number, body: string): Promise<number>;
  editComment(user: string, number: number, id: number, body: string): Promise<void>;
  deleteComment(user: string, number: number, id: number): Promise<void>;
  review(user: string, number: number, verdict: Verdict): Promise<void>;
  /** Dismisses the newest decision of `reviewer`. */
  dismiss(reviewer: string, number: number): Promise<void>;
  /** Returns the base branch's new tip. */
  merge(user: string, number: number, method?: MergeMethod): Promise<string>;
  comments(number: number): Promise<TestComment[]>;
  /** Returns a commit's statuses, oldest first. */
  statuses(commit: string): Promise<TestStatus[]>;
}
