import 'reflect-metadata';
import { createPrivateKey, KeyObject, webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';
import type { Ref } from '@terrapulse/api';
import { retryOnConflict, SECRETS, type Store } from '@terrapulse/platform';
import { GATEWAY_SERVER_NAME } from '@terrapulse/protocol';

export interface KeyPair {
  certPem: string;
  keyPem: string;
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 86_400_000;
const CA_LIFETIME_MS = 3650 * DAY_MS;

/** The CA is kept in the store, so that agents which are already running trust the next control plane too. */
export function loadOrCreateAuthority(store: Store, ref: Ref): Promise<KeyPair> {
  return retryOnConflict(async () => {
    const stored = await store.get(SECRETS, ref);
    if (stored) {
      const read = (key: string): string => Buffer.from(stored.data?.[key] ?? '', 'base64').toString();
      if (read('tls.crt') && read('tls.key')) return { certPem: read('tls.crt'), keyPem: read('tls.key') };
      throw new Error(`Secret ${ref.namespace}/${ref.name} lacks tls.crt or tls.key. Delete it to have a new CA made.`);
    }
    const created = await createAuthority();
    const data = { 'tls.crt': btoa(created.certPem), 'tls.key': btoa(created.keyPem) };
    await store.create(SECRETS, { metadata: ref, data });
    return created;
  });
}

export async function createAuthority(): Promise<KeyPair> {
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: 'CN=Terrapulse CA',
    // A day early, for nodes whose clocks are behind.
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + CA_LIFETIME_MS),
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
  return toPem(certificate, keys);
}

/** The gateway's own key is made at each start, and never leaves memory. */
export async function issueServerCertificate(authority: KeyPair): Promise<KeyPair> {
  const issuer = new x509.X509Certificate(authority.certPem);
  const pkcs8 = createPrivateKey(authority.keyPem).export({ type: 'pkcs8', format: 'der' });
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${GATEWAY_SERVER_NAME}`,
    issuer: issuer.subject,
    notBefore: issuer.notBefore,
    notAfter: issuer.notAfter,
    signingAlgorithm: ALGORITHM,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey('pkcs8', pkcs8, ALGORITHM, false, ['sign']),
    extensions: [
      new x509.SubjectAlternativeNameExtension([{ type: 'dns', value: GATEWAY_SERVER_NAME }]),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    ],
  });
  return toPem(certificate, keys);
}

function newKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
}

function toPem(certificate: x509.X509Certificate, keys: webcrypto.CryptoKeyPair): KeyPair {
  const keyPem = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { certPem: certificate.toString('pem'), keyPem };
}
