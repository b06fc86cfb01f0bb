import type { RequestListener } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { apiRoutes, type Installation } from './http/api';
import type { App, Authentication } from './http/authentication';
import { setSecurityHeaders } from './http/guards';
import { servePage } from './http/page';
import { SharedCache, type Watched } from './objects/shared-cache';
import { problemOf, STATUS_CODES } from './problem';

export interface DashboardOptions {
  installation: Installation;
  authentication: Authentication;
  watched: Watched;
  /** The folder with the built page: `index.html` and `assets/`. */
  pageDir: string;
  /** Stops the dashboard's watches of the store. */
  signal: AbortSignal;
}

/** Serves the dashboard's page, and the API that the page calls. The API is private and may change in any release. */
export class Dashboard {
  /** Handles one request of a Node HTTP server. */
  readonly handle: RequestListener;
  private readonly cache: SharedCache;

  constructor({ installation, authentication, watched, pageDir, signal }: DashboardOptions) {
    this.cache = new SharedCache(watched, signal);
    const app: App = new Hono();
    app.use(setSecurityHeaders);
    authentication.protect(app);
    app.route('/api', apiRoutes(installation, this.cache));
    app.notFound((c) => servePage(c, pageDir, authentication.kind));
    app.onError((error, c) => {
      const problem = problemOf(error);
      return c.json(problem, STATUS_CODES[problem.kind]);
    });
    // Without `overrideGlobalObjects: false`, the library replaces the global Request and Response for the whole
    // process.
    const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false, hostname: 'localhost' });
    this.handle = (request, response) => void listener(request, response);
  }

  /**
   * Fills the cache now, so that the first page does not wait for it. Rejects if that fails, and may then be called
   * again. Without this call, nothing is watched until a page needs it.
   */
  fillCache(): Promise<void> {
    return this.cache.fill();
  }
}
