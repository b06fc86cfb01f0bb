import { buffer } from 'node:stream/consumers';
import { callUrl, trustedCas, type AddressGuard } from '@terrapulse/credentials';
import { proxyEnvironment, type Network } from '@terrapulse/platform';
import type { CustomFetch } from 'openid-client';

const LIMITS = { timeoutMs: 10_000, maxBytes: 1024 * 1024 };

/** Returns the `fetch` for calls to the OIDC provider. Unlike Node's, it uses the installation's proxy and CAs. */
export function providerFetch(network: Network, guard: AddressGuard, signal: AbortSignal): CustomFetch {
  const env = proxyEnvironment(network);
  return async (url, { method, headers, body }) => {
    const ca = await trustedCas({ credentials: [], caBundle: network.caBundle, env });
    // In the code flow, the only body is the form that is posted to the token endpoint.
    const form = body instanceof URLSearchParams ? body.toString() : undefined;
    const request = { url: new URL(url), method, headers, body: form, signal, ...LIMITS };
    return callUrl({ ...guard, env, tls: { ca } }, request, async (response) => {
      const content = await buffer(response.body);
      const received = Object.entries(response.headers).map(([name, value]) => [name, String(value)]);
      return new Response(content.length > 0 ? content : null, { status: response.status, headers: received });
    });
  };
}
