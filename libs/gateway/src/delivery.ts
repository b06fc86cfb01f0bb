import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { keyOf, type Ref } from '@terrapulse/api';
import { refusingNewer, retryOnConflict, SECRETS, type Store } from '@terrapulse/platform';

/** What an apply's delivery token says. It is signed and not stored, because a namespace can be deleted under its apply. */
export interface Delivery {
  runner: string;
  jobId: string;
  /** The job's own `delivery`. */
  claims: string;
  expiresAt: number;
}

/** Longer than the longest `timeouts.apply`. */
export const DELIVERY_LIFETIME_MS = 30 * 86_400_000;

export function loadDeliveryKey(store: Store, ref: Ref): Promise<Buffer> {
  return retryOnConflict(async () => {
    const secret =
      (await refusingNewer(store).get(SECRETS, ref)) ??
      (await store.create(SECRETS, { metadata: ref, data: { key: randomBytes(32).toString('base64') } }));
    const key = Buffer.from(secret.data?.['key'] ?? '', 'base64');
    if (key.length < 32) throw new Error(`Secret ${keyOf(ref)} lacks a key of 32 bytes. Delete it to have one made.`);
    return key;
  });
}

export function signDelivery(key: Buffer, delivery: Delivery): string {
  const body = Buffer.from(JSON.stringify(delivery)).toString('base64url');
  return `${body}.${signature(key, body).toString('base64url')}`;
}

export function verifyDelivery(key: Buffer, token: string): Delivery | undefined {
  const [body = '', signed = ''] = token.split('.');
  const [given, expected] = [Buffer.from(signed, 'base64url'), signature(key, body)];
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) return undefined;
  const delivery = JSON.parse(Buffer.from(body, 'base64url').toString()) as Delivery;
  return Date.now() < delivery.expiresAt ? delivery : undefined;
}

function signature(key: Buffer, body: string): Buffer {
  return createHmac('sha256', key).update(body).digest();
}
