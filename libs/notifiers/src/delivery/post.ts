import { createHmac } from 'node:crypto';
import { callUrl, type HttpResponse, type HttpSettings } from '@terrapulse/credentials';
import { failure, FailureError, type Failure } from '@terrapulse/failures';
import { codeOf, messageOf } from '@terrapulse/text';
import { forbiddenAddress, type Endpoint } from './endpoint';

export type Outcome =
  | { type: 'delivered' }
  /** Another attempt may succeed. */
  | { type: 'failed'; failure: Failure; retryAfterMs?: number }
  /** Another attempt would get the same answer. */
  | { type: 'refused'; failure: Failure }
  /** The control plane stopped during the attempt, so the message may or may not have arrived. */
  | { type: 'unknown' };

export const TIMEOUT_MS = 10_000;
const MAX_ANSWER_BYTES = 16 * 1024;
const MAX_RETRY_AFTER_MS = 3_600_000;

/** Returns the headers of Standard Webhooks 1.0.0 (standardwebhooks.com) for one attempt. */
export function signatureHeaders(key: Buffer, id: string, body: string, now: number): Record<string, string> {
  const seconds = String(Math.floor(now / 1000));
  const signature = createHmac('sha256', key).update(`${id}.${seconds}.${body}`).digest('base64');
  return { 'webhook-id': id, 'webhook-timestamp': seconds, 'webhook-signature': `v1,${signature}` };
}

/** Makes one attempt to deliver a message. It never rejects, and no outcome holds any part of the address. */
export async function post(
  endpoint: Endpoint,
  { id, body }: { id: string; body: string },
  { http, signal }: { http: HttpSettings; signal: AbortSignal },
): Promise<Outcome> {
  const { url, key, secretName } = endpoint;
  const headers = { 'content-type': 'application/json', ...(key && signatureHeaders(key, id, body, Date.now())) };
  const request = { url, headers, body, signal, timeoutMs: TIMEOUT_MS, maxBytes: MAX_ANSWER_BYTES };
  try {
    return await callUrl(http, request, (response) => outcomeOf(response, endpoint));
  } catch (error) {
    if (signal.aborted) return { type: 'unknown' };
    if (error instanceof FailureError) return { type: 'refused', failure: forbiddenAddress(secretName) };
    const message = `The address in Secret ${secretName} could not be reached.`;
    return { type: 'failed', failure: failure('ReceiverUnreachable', { message, evidence: [causeOf(error)] }) };
  }
}

async function outcomeOf(response: HttpResponse, { url, secretName }: Endpoint): Promise<Outcome> {
  const { status, statusLine, headers } = response;
  if (status >= 200 && status < 300) return { type: 'delivered' };
  const code = await errorCodeIn(response);
  const answer = code === undefined || url.href.includes(code) ? statusLine : `${statusLine}: ${code}`;
  const details = { message: `The address in Secret ${secretName} answered ${statusLine}.`, evidence: [answer] };
  if (status === 408 || status === 429 || status >= 500) {
    const retryAfter = headers['retry-after'] ?? '';
    const theirNow = Date.parse(headers.date ?? '') || Date.now();
    const waitMs = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - theirNow;
    const retryAfterMs = waitMs > 0 ? Math.min(waitMs, MAX_RETRY_AFTER_MS) : undefined;
    return { type: 'failed', failure: failure('ReceiverUnreachable', details), retryAfterMs };
  }
  const hint = status < 400 ? `Terrapulse follows no redirect. Put the final URL in Secret ${secretName}.` : undefined;
  return { type: 'refused', failure: failure('ReceiverRefused', { ...details, hint }) };
}

/**
 * Returns the error code in an answer, such as Slack's `channel_is_archived` or the `error.code` of Teams. The rest of
 * an answer is never shown: it may repeat the address, or come from a service that the Notifier's author may not read.
 */
async function errorCodeIn({ body }: HttpResponse): Promise<string | undefined> {
  let text = '';
  try {
    for await (const piece of body) text += piece.toString();
  } catch {
    // The status has decided the outcome already, so an answer that is too long or cut short only lacks a code.
  }
  return (/^([a-z_]{1,64})\s*$/.exec(text) ?? /"code"\s*:\s*"([A-Za-z]{1,64})"/.exec(text))?.[1];
}

/** Node's messages name the host, so only their code is shown. The two messages that pass are Terrapulse's own. */
function causeOf(error: unknown): string {
  const message = messageOf(error);
  return codeOf(error) ?? (/^(no answer in|the proxy) /.test(message) ? message : 'The connection failed.');
}
