import { generateKeyPairSync } from 'node:crypto';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { sendRequest } from '@terrapulse/credentials';
import Provider from 'oidc-provider';
import { certificateFor } from './hosts';
import { listen } from './listen';

export const CLIENT = { id: 'terrapulse', secret: 'client-secret-of-the-test' };

const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });

interface IssuerOptions {
  dashboardUrl: string;
  /** The claims of each account. The login page has a link for each. */
  accounts: Record<string, object>;
  /** The name in the issuer's URL and certificate. The server always listens on loopback. */
  host?: string;
  /** Leaves the claims out of the ID token, so that only the UserInfo endpoint has them. */
  thinTokens?: boolean;
}

/** Starts a real OIDC provider, over HTTPS with a CA of its own. It stops when the test ends. */
export async function startIssuer({ dashboardUrl, accounts, host = '127.0.0.1', thinTokens = false }: IssuerOptions) {
  const { key, ca } = certificateFor(host);
  const server = createServer({ key, cert: ca });
  const port = Number((await listen(server)).split(':')[1]);
  const issuer = {
    url: `https://${host}:${port}`,
    port,
    ca,
    isDown: false,
    /** Changes the ID token that the token endpoint returns. */
    editToken: (token: string) => token,
  };
  const provider = new Provider(issuer.url, {
    clients: [
      {
        client_id: CLIENT.id,
        client_secret: CLIENT.secret,
        redirect_uris: [`${dashboardUrl}/auth/callback`],
        token_endpoint_auth_method: 'client_secret_post',
      },
    ],
    jwks: { keys: [privateKey.export({ format: 'jwk' })] },
    cookies: { keys: ['cookie-key-of-the-test'] },
    pkce: { required: () => true },
    claims: { email: ['email', 'email_verified'], profile: ['preferred_username', 'groups'] },
    conformIdTokenClaims: thinTokens,
    features: { devInteractions: { enabled: false } },
    ttl: { Interaction: 600, Session: 600, Grant: 600, AccessToken: 600, IdToken: 600 },
    findAccount: (_context: unknown, sub: string) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
  });
  provider.use(async (context: any, next: any) => {
    await next();
    if (context.body?.id_token) context.body.id_token = issuer.editToken(context.body.id_token);
  });
  const handle = provider.callback();
  server.on('request', async (request, response) => {
    const { pathname, searchParams } = new URL(request.url!, issuer.url);
    if (issuer.isDown) return request.socket.destroy();
    if (!pathname.startsWith('/interaction/')) return handle(request, response);
    const accountId = searchParams.get('as');
    const links = Object.keys(accounts).map((name) => `<a href="?as=${name}">${name}</a>`);
    if (!accountId) return response.setHeader('content-type', 'text/html').end(`Who are you? ${links.join(' ')}`);
    if (!accounts[accountId]) return provider.interactionFinished(request, response, { error: 'access_denied' });
    const grant = new provider.Grant({ accountId, clientId: CLIENT.id });
    grant.addOIDCScope('openid email profile');
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  });
  return issuer;
}

/** An HTTP client that keeps cookies, for tests that must see or change what a browser would hide. */
export class Visitor {
  /** The cookies of each origin, by name. */
  private readonly jars = new Map<string, Map<string, string>>();
  private readonly ca: string;

  constructor(ca: string) {
    this.ca = ca;
  }

  cookiesFor(url: string): Map<string, string> {
    const { origin } = new URL(url);
    return this.jars.get(origin) ?? this.jars.set(origin, new Map()).get(origin)!;
  }

  cookieHeader(url: string): string {
    return [...this.cookiesFor(url)].map((pair) => pair.join('=')).join('; ');
  }

  /** Sends one request, and resolves once the response's headers have arrived. */
  async open(url: string, { headers = {}, body }: { headers?: object; body?: string } = {}) {
    const guard = { allowsLoopback: true, resolve: async () => [{ address: '127.0.0.1', family: 4 }] };
    const response = await sendRequest(
      { env: {}, tls: { ca: this.ca }, guard },
      {
        url: new URL(url),
        headers: { cookie: this.cookieHeader(url), ...headers },
        body,
        signal: new AbortController().signal,
      },
    );
    for (const cookie of response.headers['set-cookie'] ?? []) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(cookie)!;
      if (value) this.cookiesFor(url).set(name, value);
      else this.cookiesFor(url).delete(name);
    }
    return response;
  }

  async send(url: string, options?: { headers?: object; body?: string }) {
    const response = await this.open(url, options);
    const { location } = response.headers;
    const next = location && new URL(location, url).href;
    return { status: response.statusCode, headers: response.headers, next, text: await text(response) };
  }

  /** Follows the redirects from `url`, signs in at the provider, and returns the callback's URL without calling it. */
  async reachCallback(url: string, account: string): Promise<string> {
    while (!url.includes('/auth/callback')) {
      const response = await this.send(url.includes('/interaction/') ? `${url}?as=${account}` : url);
      if (!response.next) throw new Error(`${url} answered ${response.status}: ${response.text}`);
      url = response.next;
    }
    return url;
  }

  /** Returns the callback's response. */
  async signIn(url: string, account: string) {
    return this.send(await this.reachCallback(url, account));
  }
}
