import type { Context, MiddlewareHandler } from 'hono';
import { ProblemError } from '../problem';

const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/;

const SECURITY_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

/** Tells the browser to load nothing from other origins, run no inline script, and never frame or cache the page. */
export const setSecurityHeaders: MiddlewareHandler = (c, next) => {
  for (const [name, value] of Object.entries(SECURITY_HEADERS)) c.header(name, value);
  return next();
};

/**
 * Refuses a request unless its Host header names this machine. This blocks DNS rebinding, in which a site points its
 * own name at 127.0.0.1 and so passes the browser's same-origin check.
 */
export const requireLoopbackHost: MiddlewareHandler = (c, next) => {
  if (LOOPBACK.test(c.req.header('host') ?? '')) return next();
  throw new ProblemError('forbidden', 'The dashboard answers only to localhost. From elsewhere, use an SSH tunnel.');
};

/**
 * Refuses a request that a browser sent from another origin. Hono's own `csrf` middleware is not enough, because it
 * does not check GET requests.
 */
export const requireSameOrigin: MiddlewareHandler = (c, next) => {
  refuseOtherOrigins(c, `http://${c.req.header('host') ?? ''}`);
  return next();
};

/**
 * Like `requireSameOrigin`, for a dashboard at a known origin. A browser adds cookies to a request by itself, so a write
 * must also say where it comes from.
 */
export function requireOrigin(own: string): MiddlewareHandler {
  return (c, next) => {
    refuseOtherOrigins(c, own);
    if (['GET', 'HEAD'].includes(c.req.method) || c.req.header('origin') === own) return next();
    throw new ProblemError('forbidden', `A write needs the header Origin: ${own}.`);
  };
}

function refuseOtherOrigins(c: Context, own: string): void {
  const { origin = own, 'sec-fetch-site': site = 'same-origin' } = c.req.header();
  if (site !== 'same-origin' || origin !== own)
    throw new ProblemError('forbidden', `The dashboard answers only to its own page, at ${own}.`);
}
