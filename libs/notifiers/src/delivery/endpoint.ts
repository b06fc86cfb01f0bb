import { sha256, type Notifier, type NotifierSpec } from '@terrapulse/api';
import { allowedAddresses, type AddressGuard } from '@terrapulse/credentials';
import { failure, type Failure } from '@terrapulse/failures';
import type { Secret } from '@terrapulse/platform';
import { z } from 'zod';

/** Where and how a Notifier's messages are sent. `url` is a secret, down to its host: never put it in any text. */
export interface Endpoint {
  format: NotifierSpec['format'];
  url: URL;
  /** The key that signs a JSON message. */
  key: Buffer | undefined;
  secretName: string;
  /** Changes when the format or the Secret changes. */
  version: string;
}

/** Standard Webhooks writes a key as this prefix and base64. Any other token is used as it is. */
const KEY_PREFIX = 'whsec_';

export function forbiddenAddress(secretName: string): Failure {
  return failure('InputInvalid', {
    message: `The address in Secret ${secretName} is link-local, or is the control plane's own loopback. Terrapulse calls neither.`,
    hint: 'Use an address at which the receiver can be reached from the network.',
  });
}

/** Returns the endpoint that the Notifier's Secret describes, or what is wrong with that Secret. */
export async function endpointIn(
  secret: Secret | undefined,
  { metadata, spec: { format, secretRef } }: Notifier,
  guard: AddressGuard,
): Promise<Endpoint | Failure> {
  const secretName = secretRef.name;
  const keys = format === 'JSON' ? ['address', 'token'] : ['address'];
  const hint = `Give Secret ${secretName} the webhook's URL under the key "address"${format === 'JSON' ? ', and a signing key under "token"' : ''}.`;
  const valueOf = (key: string): string =>
    Buffer.from(secret?.data?.[key] ?? '', 'base64')
      .toString()
      .trim();
  if (!secret) {
    const message = `Secret ${secretName}, which spec.secretRef names, does not exist in namespace ${metadata.namespace}.`;
    return failure('InputMissing', { message, hint });
  }
  const missing = keys.find((key) => valueOf(key) === '');
  if (missing) {
    const message = `Secret ${secretName} has no value under the key "${missing}".`;
    const evidence = [`Its keys: ${Object.keys(secret.data ?? {}).join(', ') || 'none'}`];
    return failure('InputMissing', { message, hint, evidence });
  }

  const [address, token] = [valueOf('address'), valueOf('token')];
  if (!/^https?:\/\/\S+$/i.test(address) || !URL.canParse(address))
    return failure('InputInvalid', { message: `The address in Secret ${secretName} is not an http(s) URL.`, hint });
  const url = new URL(address);
  // Only a literal IP address is judged here. A name is judged at each delivery, when it is resolved.
  const isAllowed = await allowedAddresses(url.hostname, { ...guard, resolve: () => Promise.resolve([]) }).then(
    () => true,
    () => false,
  );
  if (!isAllowed) return forbiddenAddress(secretName);

  const encoded = token.startsWith(KEY_PREFIX) ? token.slice(KEY_PREFIX.length) : undefined;
  if (format === 'JSON' && encoded !== undefined && !z.base64().min(1).safeParse(encoded).success) {
    const message = `The token in Secret ${secretName} starts with ${KEY_PREFIX}, but the rest of it is not base64.`;
    return failure('InputInvalid', { message, hint });
  }
  const key = encoded === undefined ? Buffer.from(token) : Buffer.from(encoded, 'base64');
  const version = sha256([format, secret.metadata.uid, secret.metadata.resourceVersion].join()).slice(0, 16);
  return { format, url, key: format === 'JSON' ? key : undefined, secretName, version };
}
