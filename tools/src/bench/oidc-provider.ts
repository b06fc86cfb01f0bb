import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { capture } from '../shell';

export interface OidcProvider {
  issuer: string;
  /** The provider's self-signed certificate, as PEM. */
  ca: string;
  client: { id: string; secret: string };
  stop(): void;
}

/** The request header with the name of the account that a browser signs in as. */
export const ACCOUNT_HEADER = 'x-account';

/** Starts an OIDC provider that signs in whoever `ACCOUNT_HEADER` names, without asking anything. */
export async function startOidcProvider(ip: string, redirectUri: string): Promise<OidcProvider> {
  const subject = ['-subj', '/CN=provider', '-addext', `subjectAltName=IP:${ip}`];
  const pem = await capture('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', '-', ...subject]);
  const ca = pem.slice(pem.indexOf('-----BEGIN CERTIFICATE'));
  const server = createServer({ key: pem, cert: ca });
  await once(server.listen(0, ip), 'listening');
  const issuer = `https://${ip}:${(server.address() as AddressInfo).port}`;
  const client = { id: 'terrapulse', secret: randomUUID() };
  // The package prints warnings as it loads, which other benchmarks should not show.
  const { default: Provider } = await import('oidc-provider');
  const provider = new Provider(issuer, {
    clients: [{ client_id: client.id, client_secret: client.secret, redirect_uris: [redirectUri] }],
    jwks: { keys: [generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' })] },
    cookies: { keys: [randomUUID()] },
    conformIdTokenClaims: false,
    features: { devInteractions: { enabled: false } },
    ttl: { Interaction: 3600, Session: 3600, Grant: 3600, AccessToken: 3600, IdToken: 3600 },
    findAccount: (_context: unknown, sub: string) => ({ accountId: sub, claims: () => ({ sub }) }),
  });
  const handle = provider.callback();
  server.on('request', (request, response) => {
    if (!request.url?.startsWith('/interaction/')) return void handle(request, response);
    const accountId = String(request.headers[ACCOUNT_HEADER]);
    const grant = new provider.Grant({ accountId, clientId: client.id });
    grant.addOIDCScope('openid');
    void grant
      .save()
      .then((grantId) =>
        provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId } }),
      );
  });
  return { issuer, ca, client, stop: () => server.close().closeAllConnections() };
}
