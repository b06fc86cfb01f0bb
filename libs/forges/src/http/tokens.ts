import { createHash } from 'node:crypto';
import {
  GitHubApp,
  isGitHubApp,
  parseAddress,
  tokenOf,
  type Credential,
  type GitHubAppOptions,
} from '@terrapulse/credentials';
import { FailureError } from '@terrapulse/failures';
import type { ForgeOptions } from '../forge';
import { ForgeError } from '../forge-error';
import { cloneUrlOf } from '../locate';

const TLS_KEYS = ['ca.crt', 'caFile', 'tls.crt', 'tls.key'];

/** Supplies the token for a forge: the one in the Secret, or a GitHub App's current installation token. */
export class Tokens {
  private readonly options: ForgeOptions;
  private readonly app: GitHubApp | undefined;
  /** The request for an installation token that is under way. Concurrent callers share it. */
  private pending: Promise<Credential> | undefined;
  private installationToken: string | undefined;

  constructor(options: ForgeOptions, onResponse: GitHubAppOptions['onResponse']) {
    const { kind, apiUrl, credential, guard, caBundle, env } = options;
    this.options = options;
    const app = { ...credential, data: { githubAppBaseURL: apiUrl, ...credential.data } };
    if (kind === 'GitHub' && isGitHubApp(credential))
      this.app = new GitHubApp(app, { ...guard, caBundle, env, onResponse });
  }

  /** Identifies the account whose requests the forge counts together. */
  get accountKey(): string {
    const { apiUrl, credential } = this.options;
    const { githubAppID, githubAppInstallationID, githubAppInstallationOwner } = credential.data;
    const account = this.app ? [githubAppID, githubAppInstallationID, githubAppInstallationOwner] : tokenOf(credential);
    return createHash('sha256')
      .update(JSON.stringify([apiUrl, account]))
      .digest('hex');
  }

  async current(): Promise<string> {
    const { kind, credential, signal } = this.options;
    if (this.app) {
      this.pending ??= this.app.credential(signal).finally(() => (this.pending = undefined));
      this.installationToken = (await this.pending.catch(rethrowAsForgeError)).data['password'];
    }
    const token = this.app ? this.installationToken : tokenOf(credential)?.trim();
    if (token && /^[!-~]+$/.test(token)) return token;
    throw new ForgeError('ForgeRefused', {
      message: `${credential.origin} has no token for ${kind}.`,
      hint: 'Put an access token in its key `token`, with nothing else on the line.',
    });
  }

  /** Returns the token for requests that a GitHub App makes as itself. */
  appToken(): string {
    try {
      return this.app?.jwt() ?? '';
    } catch (error) {
      return rethrowAsForgeError(error);
    }
  }

  /** Drops a token that the forge has refused. Returns whether `current` can give another. */
  discard(token: string): boolean {
    if (token === this.installationToken) this.app?.forgetToken();
    return this.app !== undefined;
  }

  /** All three forges take a token as git's password, with any user name. An App's private key is left out. */
  async forGit(): Promise<Credential> {
    const { origin, host, data } = this.options.credential;
    const tls = Object.fromEntries(Object.entries(data).filter(([key]) => TLS_KEYS.includes(key)));
    return {
      host: parseAddress(cloneUrlOf(this.options))?.host ?? host,
      origin,
      data: { ...tls, username: 'x-access-token', password: await this.current() },
    };
  }
}

function rethrowAsForgeError(cause: unknown): never {
  if (!(cause instanceof FailureError)) throw cause;
  const { reason, message, hint } = cause.failure;
  if (reason === 'SourceUnreachable') throw new ForgeError('ForgeUnreachable', { message }, { cause });
  throw new ForgeError('ForgeRefused', { message, hint }, { cause });
}
