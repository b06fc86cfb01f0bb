import { sign } from 'node:crypto';
import { FailureError } from '@terrapulse/failures';
import { clip, messageOf, MIB, withoutCredentials } from '@terrapulse/text';
import type { Credential } from './credential';
import type { AddressGuard } from './http/address-guard';
import { callUrl, jsonIn, type HttpResponse } from './http/call';
import { trustedCas } from './install';

export interface GitHubAppOptions extends AddressGuard {
  /** CAs to trust in addition to the system's, as PEM. */
  caBundle?: string;
  /** The environment from which the proxy and CA variables are read. */
  env: NodeJS.ProcessEnv;
  /** Called with each of GitHub's responses, so that the caller can count requests and notice a rate limit. */
  onResponse?: (response: Omit<HttpResponse, 'body'> & { json: unknown }) => void;
}

interface ApiResponse {
  status: number;
  statusLine: string;
  json: { id?: unknown; token?: unknown; expires_at?: unknown; message?: unknown };
}

const DEFAULT_BASE_URL = 'https://api.github.com';
const TIMEOUT_MS = 30_000;
/**
 * The validity period of the JWT that authenticates the App: from `before` seconds ago until `after` seconds from now.
 * GitHub requires a JWT to expire within 10 minutes by GitHub's own clock. Both values allow for one minute of clock
 * skew.
 */
const JWT_SECONDS = { before: 60, after: 540 };

/** Exchanges a GitHub App's private key for an installation token, which git and Git LFS accept as a password. */
export class GitHubApp {
  private readonly app: Credential;
  private readonly options: GitHubAppOptions;
  private cached: { credential: Credential; renewAt: number } | undefined;

  constructor(app: Credential, options: GitHubAppOptions) {
    this.app = app;
    this.options = options;
  }

  /**
   * Returns a credential whose password is an installation token. The same object is returned until half of the token's
   * lifetime has passed. Early renewal leaves time for work that still uses the old token to finish.
   */
  async credential(signal: AbortSignal): Promise<Credential> {
    if (this.cached && Date.now() < this.cached.renewAt) return this.cached.credential;
    const installation = this.app.data['githubAppInstallationID'] ?? (await this.findInstallation(signal));
    const answer = await this.callApi(
      `app/installations/${encodeURIComponent(installation.trim())}/access_tokens`,
      signal,
      '',
    );
    const { token, expires_at: expiry } = answer.json;
    if (answer.status >= 300 || typeof token !== 'string' || !/^[!-~]+$/.test(token))
      throw this.refusal(`a token for installation ${installation}`, answer);
    const credential = { ...this.app, data: { ...this.app.data, username: 'x-access-token', password: token } };
    this.cached = { credential, renewAt: (Date.now() + Date.parse(String(expiry))) / 2 };
    return credential;
  }

  /** Drops the cached token. Call this when the host has refused the token, for example because it was revoked. */
  forgetToken(): void {
    this.cached = undefined;
  }

  private get baseUrl(): string {
    return (this.app.data['githubAppBaseURL'] ?? DEFAULT_BASE_URL).replace(/\/$/, '');
  }

  private async findInstallation(signal: AbortSignal): Promise<string> {
    const owner = this.app.data['githubAppInstallationOwner']?.trim() ?? '';
    let answer = await this.callApi(`orgs/${encodeURIComponent(owner)}/installation`, signal);
    if (answer.status === 404) answer = await this.callApi(`users/${encodeURIComponent(owner)}/installation`, signal);
    if (answer.status === 200 && typeof answer.json.id === 'number') return String(answer.json.id);
    throw this.refusal(`its installation for ${owner}`, answer);
  }

  private async callApi(path: string, signal: AbortSignal, body?: string): Promise<ApiResponse> {
    const { app, options } = this;
    const headers = { authorization: `Bearer ${this.jwt()}`, accept: 'application/vnd.github+json' };
    const request = { url: new URL(`${this.baseUrl}/${path}`), headers, body, signal };
    const ca = await trustedCas({ ...options, credentials: [app] });
    const settings = { ...options, tls: { ca, cert: app.data['tls.crt'], key: app.data['tls.key'] } };
    return callUrl(settings, { ...request, timeoutMs: TIMEOUT_MS, maxBytes: MIB }, async (response) => {
      const answer = { ...response, json: (await jsonIn(response)) ?? {} };
      options.onResponse?.(answer);
      return answer;
    }).catch((cause: unknown) => {
      const message = `Could not ask ${withoutCredentials(this.baseUrl)} for a token of the GitHub App in ${app.origin}: ${messageOf(cause)}`;
      throw new FailureError(
        cause instanceof FailureError ? cause.failure.reason : 'SourceUnreachable',
        { stage: 'source', message },
        { cause },
      );
    });
  }

  /** Returns a bearer token for the few requests that are made as the App itself, and not as an installation. */
  jwt(): string {
    const { githubAppID: id = '', githubAppPrivateKey: key = '' } = this.app.data;
    const now = Math.floor(Date.now() / 1000);
    const claims = { iat: now - JWT_SECONDS.before, exp: now + JWT_SECONDS.after, iss: id.trim() };
    const signed = [{ alg: 'RS256', typ: 'JWT' }, claims]
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    try {
      return `${signed}.${sign('sha256', Buffer.from(signed), key).toString('base64url')}`;
    } catch (cause) {
      const message = `githubAppPrivateKey in ${this.app.origin} is not an RSA private key in PEM.`;
      const hint = "Use the .pem file that GitHub gives on the App's settings page.";
      throw new FailureError('InputInvalid', { message, hint }, { cause });
    }
  }

  private refusal(wanted: string, { status, statusLine, json }: ApiResponse): FailureError {
    const said = typeof json.message === 'string' ? `: ${clip(json.message, 300)}` : ', and did not give it.';
    return new FailureError(status >= 500 || status === 429 ? 'SourceUnreachable' : 'SourceAuthFailed', {
      message: `The GitHub App in ${this.app.origin} asked ${withoutCredentials(this.baseUrl)} for ${wanted}. It answered ${statusLine}${said}`,
      hint: "Check the App's id and key, and that it is installed there. For GitHub Enterprise Server, githubAppBaseURL ends in /api/v3.",
    });
  }
}
