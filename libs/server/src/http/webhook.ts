import { createHmac } from 'node:crypto';
import type { Logger } from '@terrapulse/platform';
import { formatBytes, messageOf, MIB } from '@terrapulse/text';
import { Hono, type Context, type HonoRequest } from 'hono';
import { timingSafeEqual } from 'hono/utils/buffer';
import { z } from 'zod';
import type { Core } from '../core';
import type { NodeEnv } from './listen';

export interface WebhookOptions {
  /** Reads the secret that is shared with the git host. The webhook is off if this is unset. */
  token: (() => Promise<string>) | undefined;
  /** Returns the running reconcilers, or undefined if this replica is not the leader. */
  core: () => Pick<Core, 'onPush'> | undefined;
  /** Returns the `ip:port` of the leader's gRPC gateway, or undefined if no leader is known. */
  leaderAddress: () => string | undefined;
  logger: Logger;
}

/**
 * The largest request body that is accepted. The whole body has to be buffered before its signature can be checked. A
 * larger push event is refused, but the next poll of the source still finds its commits.
 */
const MAX_BODY_BYTES = 5 * MIB;
const FORWARD_TIMEOUT_MS = 5000;
const FORWARDED_HEADER = 'x-terrapulse-forwarded';

const urls = z.record(z.string(), z.unknown()).optional();
const payload = z.object({ repository: urls, project: urls });
const URL_FIELDS = ['clone_url', 'ssh_url', 'html_url', 'git_http_url', 'git_ssh_url', 'web_url'];

/**
 * Returns the route that receives events from GitHub, GitLab and Gitea. An event only makes the control plane fetch the
 * named repository and its pull requests now instead of at the next poll. Nothing else in the event is used.
 */
export function webhookRoutes({ token, core, leaderAddress, logger }: WebhookOptions): Hono<NodeEnv> {
  const app = new Hono<NodeEnv>();
  if (!token) {
    app.all('/', () => reply(404, 'The webhook is off, because it has been given no secret.'));
    return app;
  }
  app.post('/', async (c) => {
    const body = await readBody(c.env.incoming);
    if (!body) return reply(413, `The body is larger than ${formatBytes(MAX_BODY_BYTES)}.`);
    const secret = await token().catch((err: unknown) => {
      logger.error({ err }, "could not read the webhook's secret");
      return '';
    });
    if (secret === '') return reply(503, "The webhook's secret could not be read. The control plane's log says why.");
    const signature = `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`;
    if (!(await isAuthentic(c.req, { signature, secret })))
      return reply(401, 'Neither X-Hub-Signature-256 nor X-Gitlab-Token matches the secret.');
    const found = repositoryUrlsIn(body);
    if (!found) return reply(400, 'The body is not the JSON of a GitHub or GitLab event.');
    const sources = core()?.onPush(found);
    if (sources === undefined) return forwardToLeader(c, { body, signature }, leaderAddress());
    return reply(202, `Sources in that repository, which are fetched now: ${sources}.`);
  });
  app.all('/', () => reply(405, 'Send a push event with POST.'));
  app.onError((error) => reply(503, messageOf(error)));
  return app;
}

function reply(status: number, text: string): Response {
  return new Response(`${text}\n`, { status, headers: { 'content-type': 'text/plain; charset=utf-8' } });
}

/**
 * Returns the body's exact bytes, or undefined if the body is too large. Hono's `bodyLimit` cannot do this job: it
 * throws on a chunked body unless @hono/node-server is allowed to replace the global Request.
 */
async function readBody(request: AsyncIterable<Buffer>): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request) if ((bytes += chunk.length) <= MAX_BODY_BYTES) chunks.push(chunk);
  return bytes > MAX_BODY_BYTES ? undefined : Buffer.concat(chunks);
}

/** True if the sender knows the secret. GitHub sends a signature of the body, and GitLab sends the secret itself. */
async function isAuthentic(request: HonoRequest, expected: { signature: string; secret: string }): Promise<boolean> {
  return (
    (await timingSafeEqual(request.header('x-hub-signature-256') ?? '', expected.signature)) ||
    timingSafeEqual(request.header('x-gitlab-token') ?? '', expected.secret)
  );
}

/** Returns every URL that the event gives for its repository, or undefined if the body is not an event. */
function repositoryUrlsIn(body: Buffer): string[] | undefined {
  const text = body.toString();
  try {
    // By default, GitHub sends the JSON as the field `payload` of a URL-encoded form.
    const { repository, project } = payload.parse(
      JSON.parse(text.startsWith('payload=') ? (new URLSearchParams(text).get('payload') ?? '') : text),
    );
    return URL_FIELDS.flatMap((field) => [repository?.[field], project?.[field]]).filter(
      (url) => typeof url === 'string',
    );
  } catch {
    return undefined;
  }
}

/**
 * Forwards a push event to the leader, unless the event has been forwarded already. The Kubernetes Service sends an
 * event to any replica, but only the leader fetches sources. The leader is called on this replica's own port number,
 * because all replicas use the same HTTP port.
 */
async function forwardToLeader(
  c: Context<NodeEnv>,
  { body, signature }: { body: Buffer; signature: string },
  leaderAddress: string | undefined,
): Promise<Response> {
  if (leaderAddress === undefined || c.req.header(FORWARDED_HEADER))
    return reply(503, 'No control plane is leading just now. The next one fetches every source as it starts.');
  const port = c.env.incoming.socket.localPort ?? 0;
  const response = await fetch(`http://${leaderAddress.replace(/:\d+$/, '')}:${port}/webhook`, {
    method: 'POST',
    headers: { 'x-hub-signature-256': signature, [FORWARDED_HEADER]: 'true' },
    body,
    signal: AbortSignal.timeout(FORWARD_TIMEOUT_MS),
  });
  return reply(response.status, (await response.text()).trim());
}
