import { ExpiringCache } from '@terrapulse/controller';
import { clip, messageOf } from '@terrapulse/text';
import * as oidc from 'openid-client';
import { ProblemError } from '../problem';
import type { Claims } from './identity';
import type { LoginSettings } from './settings';

export const CALLBACK_PATH = '/auth/callback';

/**
 * How long the provider's metadata is reused. The time is short, so that the dashboard reports a provider that is down,
 * and does not send people to it.
 */
const METADATA_MAX_AGE_MS = 5000;

/** The random values that tie the provider's answer to the browser that began the login. */
export interface LoginChecks {
  state: string;
  nonce: string;
  verifier: string;
}

export interface ProviderOptions {
  settings: LoginSettings;
  /** Reads the client secret. It is called again and again, so that a new secret needs no restart. */
  clientSecret: () => Promise<string>;
  fetch: oidc.CustomFetch;
}

/** The OIDC provider, with which the dashboard runs the authorization code flow with PKCE. */
export class Provider {
  private readonly options: ProviderOptions;
  private readonly configurations = new ExpiringCache<oidc.Configuration>(METADATA_MAX_AGE_MS);

  constructor(options: ProviderOptions) {
    this.options = options;
  }

  /** Reads the provider's metadata. Throws an `unavailable` ProblemError if that fails. */
  discover(): Promise<oidc.Configuration> {
    const { settings, clientSecret, fetch } = this.options;
    const { issuer, clientId } = settings.oidc;
    // By default, the library trusts TLS alone, and does not verify the ID token's signature.
    const options = { [oidc.customFetch]: fetch, execute: [oidc.enableNonRepudiationChecks] };
    return this.configurations.get('', async () =>
      oidc.discovery(new URL(issuer), clientId, await clientSecret(), undefined, options).catch((error: unknown) => {
        throw new ProblemError('unavailable', `The OIDC provider ${issuer} cannot be reached: ${causeOf(error)}.`);
      }),
    );
  }

  /** Returns the provider's URL at which a login begins, and the values that `finish` will need. */
  async begin(): Promise<{ url: URL; checks: LoginChecks }> {
    const { settings } = this.options;
    const checks = { state: oidc.randomState(), nonce: oidc.randomNonce(), verifier: oidc.randomPKCECodeVerifier() };
    const url = oidc.buildAuthorizationUrl(await this.discover(), {
      redirect_uri: settings.url + CALLBACK_PATH,
      scope: [...new Set(['openid', ...settings.oidc.scopes])].join(' '),
      state: checks.state,
      nonce: checks.nonce,
      code_challenge: await oidc.calculatePKCECodeChallenge(checks.verifier),
      code_challenge_method: 'S256',
    });
    return { url, checks };
  }

  /** Redeems the code in the callback's query string, and returns the person's claims. No token is kept. */
  async finish(query: string, { state, nonce, verifier }: LoginChecks): Promise<Claims> {
    const { url, oidc: wanted } = this.options.settings;
    const configuration = await this.discover();
    try {
      const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
      const tokens = await oidc.authorizationCodeGrant(configuration, new URL(url + CALLBACK_PATH + query), checks);
      const claims = tokens.claims();
      if (!claims) throw new Error('the answer has no ID token');
      // The standard lets a provider leave claims out of the ID token, and serve them only at its UserInfo endpoint.
      const nameClaims = wanted.usernameClaim === 'email' ? ['email', 'email_verified'] : [wanted.usernameClaim];
      const lacks = (name: string): boolean => name !== '' && claims[name] === undefined;
      const isComplete = ![...nameClaims, wanted.groupsClaim].some(lacks);
      if (isComplete || !configuration.serverMetadata().userinfo_endpoint) return claims;
      const info = await oidc.fetchUserInfo(configuration, tokens.access_token, claims.sub);
      // An address and its `email_verified` must come from the same answer.
      const named: Claims = nameClaims.some(lacks) && info[wanted.usernameClaim] !== undefined ? info : claims;
      return { ...info, ...claims, ...Object.fromEntries(nameClaims.map((name) => [name, named[name]])) };
    } catch (error) {
      throw new ProblemError('unauthorized', `The login at ${wanted.issuer} failed: ${causeOf(error)}.`);
    }
  }
}

/** The library's own messages are general, such as "something went wrong". The details are in the error's cause. */
function causeOf(error: unknown): string {
  if (error instanceof oidc.ResponseBodyError || error instanceof oidc.AuthorizationResponseError)
    return clip(`${error.error} (${error.error_description ?? 'no description'})`, 300);
  if (error instanceof oidc.WWWAuthenticateChallengeError)
    return clip(error.cause[0]?.parameters.error ?? `it answered ${error.status}`, 300);
  if (!(error instanceof oidc.ClientError)) return messageOf(error);
  if (error.cause instanceof Response) return `${error.message} (it answered ${error.cause.status})`;
  return messageOf(error.cause instanceof Error ? error.cause : error);
}
