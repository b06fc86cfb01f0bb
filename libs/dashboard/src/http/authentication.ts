import { randomBytes } from 'node:crypto';
import type { HttpBindings } from '@hono/node-server';
import type { Hono, HonoRequest, MiddlewareHandler } from 'hono';
import { timingSafeEqual } from 'hono/utils/buffer';
import type { Caller } from '../caller';
import { ProblemError } from '../problem';
import { requireLoopbackHost, requireSameOrigin } from './guards';

export type App = Hono<CallerEnv & { Bindings: HttpBindings }>;

/** A way for people to get into the dashboard. */
export interface Authentication {
  /** The page is told this, so that it knows what to do when it is not let in. */
  kind: 'token' | 'oidc';
  /** Adds the checks and routes that precede the dashboard's own. Each request to `/api` must get a Caller, or fail. */
  protect(app: App): void;
}

/**
 * Returns the Caller (the person and their API clients) for a request, or throws an `unauthorized` ProblemError. All
 * requests of one session must get the same Caller object, because that object is the key under which the dashboard
 * remembers the session's recent actions and permissions.
 */
export type Authenticate = (request: HonoRequest) => Promise<Caller>;

/** The variables that an `Authentication` puts in a request's context. */
export interface CallerEnv {
  Variables: {
    caller: Caller;
    /** The name under which all of a person's sessions share their limits. Unset if the dashboard has only one user. */
    user?: string;
  };
}

/** Returns the middleware that finds each request's Caller. */
export function resolveCaller(authenticate: Authenticate): MiddlewareHandler<CallerEnv> {
  return async (c, next) => {
    c.set('caller', await authenticate(c.req));
    await next();
  };
}

/**
 * Treats a request that has the bearer token as coming from `owner`, who started the dashboard. The token is needed
 * because every user of the machine can reach the port. A cookie is not used, because a browser would send the cookie
 * to every port of localhost.
 */
export class TokenLogin implements Authentication {
  readonly kind = 'token';
  private readonly owner: Caller;
  private readonly token = randomBytes(24).toString('base64url');

  constructor(owner: Caller) {
    this.owner = owner;
  }

  protect(app: App): void {
    const authenticate: Authenticate = async (request) => {
      if (await timingSafeEqual(request.header('authorization') ?? '', `Bearer ${this.token}`)) return this.owner;
      throw new ProblemError('unauthorized', 'Open the link that `terrapulse serve` or `terrapulse ui` printed.');
    };
    app.use(requireLoopbackHost);
    app.use('/api/*', requireSameOrigin, resolveCaller(authenticate));
  }

  /**
   * Returns the link that grants access. The token is in the URL's fragment, which a browser never sends to a server.
   */
  linkAt(origin: string): string {
    return `${origin}/#token=${this.token}`;
  }
}
