import type { HonoRequest, MiddlewareHandler } from 'hono';
import { timingSafeEqual } from 'hono/utils/buffer';
import type { Caller } from '../caller';
import { ProblemError } from '../problem';

/**
 * Returns the Caller (the person and their API clients) for a request, or throws an `unauthorized` ProblemError. All
 * requests of one person must get the same Caller object, because that object is the key under which the dashboard
 * remembers the person's recent actions and permissions.
 */
export type Authenticate = (request: HonoRequest) => Promise<Caller>;

/** The variable that `resolveCaller` puts in a request's context. */
export interface CallerEnv {
  Variables: { caller: Caller };
}

/** Returns the middleware that finds each request's Caller. */
export function resolveCaller(authenticate: Authenticate): MiddlewareHandler<CallerEnv> {
  return async (c, next) => {
    c.set('caller', await authenticate(c.req));
    await next();
  };
}

/**
 * Treats a request that has the bearer token as coming from `owner`. The token is needed because every user of the
 * machine can reach the port. A cookie is not used, because a browser would send the cookie to every port of localhost.
 */
export function authenticateByToken(token: string, owner: Caller): Authenticate {
  return async (request) => {
    if (await timingSafeEqual(request.header('authorization') ?? '', `Bearer ${token}`)) return owner;
    throw new ProblemError('unauthorized', 'Open the link that `terrapulse serve` or `terrapulse ui` printed.');
  };
}
