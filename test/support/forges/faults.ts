import type { ServerResponse } from 'node:http';

/**
 * A way for a request to fail. `html` is a proxy's error page, and `login-page` is such a page with the status 200.
 * With `lost-reply` the request takes effect. With the others it does not.
 */
export type Fault = 'server-error' | 'conflict' | 'dropped' | 'html' | 'login-page' | 'lost-reply' | Redirect | Json;
type Redirect = { redirectTo: string };
/** A successful reply with this body, whatever the API's description says. */
type Json = { json: unknown };

/** `primary` names the time of the reset, `secondary` a number of seconds, and `unexplained` neither. */
export type RateLimitKind = 'primary' | 'secondary' | 'unexplained';

/** The switches that make a stand-in's API misbehave. They do not affect git. */
export class Faults {
  /** The most items on a page, whatever the client asks for. */
  pageSize = 100;
  /** The origin in `Link` headers, as when the forge's public address is not the one that the client uses. */
  linkOrigin: string | undefined;
  private limit: { kind: RateLimitKind; seconds: number; until?: number } | undefined;
  private planned: { fault: Fault; times: number; only: RegExp }[] = [];

  /** Fails the next `times` requests that match `only`, which is tested against text such as `POST /api/v4/…`. */
  fail(fault: Fault, { times = 1, only = /^/ } = {}): void {
    this.planned.push({ fault, times, only });
  }

  /** The time is counted from the next request, so that a slow test cannot miss the limit. */
  limitRate(kind: RateLimitKind, seconds: number): void {
    this.limit = { kind, seconds };
  }

  /** Ends every failure and rate limit. */
  recover(): void {
    this.planned = [];
    this.limit = undefined;
  }

  takeRateLimit(): { kind: RateLimitKind; until: number } | undefined {
    if (!this.limit) return undefined;
    const until = (this.limit.until ??= Date.now() + this.limit.seconds * 1000);
    return until > Date.now() ? { kind: this.limit.kind, until } : undefined;
  }

  take(request: string): Fault | undefined {
    const plan = this.planned.find(({ times, only }) => times > 0 && only.test(request));
    if (plan) plan.times--;
    return plan?.fault;
  }
}

/** These replies stand for a broken forge or a proxy in front of it, so no API description has them. */
export function sendFault(fault: Fault, response: ServerResponse): unknown {
  const send = (status: number, type: string, body: string) =>
    response.writeHead(status, { 'content-type': type }).end(body);
  const id = crypto.randomUUID();
  if (typeof fault === 'object')
    return 'json' in fault
      ? send(200, 'application/json', JSON.stringify(fault.json))
      : response.writeHead(307, { location: fault.redirectTo }).end();
  if (fault === 'dropped' || fault === 'lost-reply') return response.destroy();
  if (fault === 'html' || fault === 'login-page')
    return send(fault === 'html' ? 502 : 200, 'text/html', `<!DOCTYPE html><h1>Request ${id}</h1>`);
  return send(
    fault === 'conflict' ? 409 : 500,
    'application/json',
    JSON.stringify({ message: `Request ${id} failed` }),
  );
}
