import { isGitHubApp, secretsOf } from '@terrapulse/credentials';
import { FailureError } from '@terrapulse/failures';
import { clip, codeOf, MASK, messageOf } from '@terrapulse/text';
import type { ForgeKind, ForgeOptions } from '../forge';
import { ForgeError } from '../forge-error';
import { explanationIn, type ForgeRequest, type Reply } from './reply';

const RIGHTS: Record<ForgeKind, string> = {
  GitHub:
    'A GitHub App or a fine-grained token needs read access to Contents, and write access to Pull requests and Commit statuses. A classic token needs the scope `repo`, and its user needs write access.',
  GitLab:
    'The token needs the scope `api` and the role Developer. To set a status on a protected branch, it needs a role that may merge into that branch.',
  Gitea:
    'The token needs the scopes `write:repository`, `write:issue` and `read:user`, and its user needs write access.',
};
const CHECK_ADDRESS = 'Check spec.previews.forge and spec.previews.apiUrl.';

/** A reply with an error status. Clients catch this error where a status has a meaning of its own. */
export class StatusError extends ForgeError {
  /** Not named `status`, because Octokit takes an error whose `status` is 409 for an empty list. */
  readonly httpStatus: number;

  constructor(status: number, ...rest: ConstructorParameters<typeof ForgeError>) {
    super(...rest);
    this.httpStatus = status;
  }
}

export function isStatus(error: unknown, ...statuses: number[]): error is StatusError {
  return error instanceof StatusError && statuses.includes(error.httpStatus);
}

/** Returns a handler for `catch` that gives undefined for an answer with one of `statuses`, and otherwise rethrows. */
export function ignoreStatus(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!isStatus(error, ...statuses)) throw error;
    return undefined;
  };
}

/**
 * Words the failures of one repository's client. The messages are stored in a status, so they leave out whatever varies
 * between attempts: times, request ids, page numbers and resolved addresses.
 */
export class ForgeErrors {
  private readonly options: ForgeOptions;
  private readonly forge: string;
  /** "the token in Secret team-a/forge" */
  readonly caller: string;

  constructor(options: ForgeOptions) {
    this.options = options;
    this.forge = `${options.kind} at ${options.apiUrl}`;
    this.caller = `the ${isGitHubApp(options.credential) ? 'GitHub App' : 'token'} in ${options.credential.origin}`;
  }

  noAnswer(request: ForgeRequest, cause: unknown): ForgeError {
    const isForbidden = cause instanceof FailureError;
    const why = this.options.signal.aborted ? 'the request was cancelled' : (codeOf(cause) ?? messageOf(cause));
    const message = `${this.forge} did not answer ${this.describe(request)}: ${why}`;
    const isUntrusted = /CERT|SIGNATURE/.test(codeOf(cause) ?? '');
    const trust = `If the forge has a private CA, add it to ${this.options.credential.origin} as \`ca.crt\`.`;
    const hint = isForbidden ? cause.failure.hint : isUntrusted ? trust : undefined;
    return new ForgeError(isForbidden ? 'ForgeRefused' : 'ForgeUnreachable', { message, hint }, { cause });
  }

  rateLimited(retryAt: number | undefined): ForgeError {
    return new ForgeError('ForgeUnreachable', {
      message: `${this.forge} has limited the rate of requests for ${this.caller}.`,
      hint: 'Requests resume when the forge allows them. If this happens often, add a webhook and raise spec.previews.interval, or give Terrapulse a token of its own.',
      retryAt,
    });
  }

  redirected(request: ForgeRequest, target: URL | undefined): ForgeError {
    const where =
      target && target.origin !== request.url.origin ? `to ${target.origin}` : 'in a way that cannot be followed';
    return new ForgeError('ForgeRefused', {
      message: `${this.forge} redirected ${this.describe(request)} ${where}. A token is sent only to the API's own address.`,
      hint: "Put the forge's current address in the source's URL, or in spec.previews.apiUrl.",
    });
  }

  /** `token` is the one that was sent. It is masked, in case the reply repeats it. */
  badStatus(request: ForgeRequest, reply: Reply, token: string): StatusError {
    const { status, statusLine } = reply;
    const answered = `${this.forge} answered ${statusLine} to ${this.describe(request)}`;
    if (status >= 500 || status === 408 || status === 409)
      return new StatusError(status, 'ForgeUnreachable', { message: `${answered}.` });
    const secrets = [token, ...secretsOf(this.options.credential)];
    const said = secrets.reduce((text, secret) => text.replaceAll(secret, MASK), explanationIn(reply));
    const message = said ? `${answered}: ${clip(said, 300)}` : `${answered}.`;
    return new StatusError(status, 'ForgeRefused', { message, hint: this.hintFor(status) });
  }

  /** `problem` completes "gave an answer that", as in "is not JSON". */
  badAnswer(problem: string): ForgeError {
    const message = `${this.forge} gave an answer about ${this.options.repository} that ${problem}.`;
    return new ForgeError('ForgeUnreachable', { message, hint: `If this lasts: ${CHECK_ADDRESS}` });
  }

  /** `path` is that of the list, whose last part names the items. */
  tooMany(path: string): ForgeError {
    const items = path.slice(path.lastIndexOf('/') + 1);
    return new ForgeError('ForgeUnreachable', {
      message: `${this.forge} has too many pages of "${items}" in ${this.options.repository}.`,
      hint: 'Close pull requests that are no longer needed, and replace one that has a very long history with a new one.',
    });
  }

  private hintFor(status: number): string {
    const { kind, repository, credential } = this.options;
    if (status === 401)
      return `The credential is wrong, has expired or was revoked. Put a current one in ${credential.origin}.`;
    if (status === 403) return `Give ${this.caller} access to ${repository}. ${RIGHTS[kind]}`;
    if (status === 404)
      return `Check that ${repository} exists, has pull requests turned on, and is visible to ${this.caller}. ${CHECK_ADDRESS}`;
    return `Check that ${repository} is not archived, and that the pull request is not locked. ${CHECK_ADDRESS}`;
  }

  private describe({ method, url }: ForgeRequest): string {
    return `${method} ${(url.origin + url.pathname).replace(this.options.apiUrl, '')} (with ${this.caller})`;
  }
}
