import type { HttpBindings } from '@hono/node-server';
import type { Ref } from '@terrapulse/api';
import type { AddressGuard } from '@terrapulse/credentials';
import type { Logger, Network, Store } from '@terrapulse/platform';
import { messageOf } from '@terrapulse/text';
import type { Context } from 'hono';
import type { Caller } from '../caller';
import type { App, Authentication } from '../http/authentication';
import { requireOrigin } from '../http/guards';
import { isAssetPath } from '../http/page';
import { ProblemError, problemOf, STATUS_CODES } from '../problem';
import { Cookies, LOGIN_SECONDS } from './cookies';
import { identityOf } from './identity';
import { LoginQueue } from './login-queue';
import { showNotice, STYLE, STYLE_PATH } from './notice';
import { CALLBACK_PATH, Provider, type ProviderOptions } from './provider';
import { providerFetch } from './provider-fetch';
import { SessionSecret } from './session-secret';
import { Sessions, type SessionsOptions } from './sessions';

/** The path to return to is kept in a cookie while the person signs in. */
const MAX_RETURN_PATH_LENGTH = 1000;

export interface OidcLoginOptions extends Pick<ProviderOptions, 'settings' | 'clientSecret'> {
  callerFor: SessionsOptions['callerFor'];
  /** The Secret for the sessions, which must exist, and the dashboard's own store. */
  sessionSecret: { store: Pick<Store, 'get' | 'update'>; ref: Ref };
  network: Network;
  guard: AddressGuard;
  logger: Logger;
  /** Ends the calls to the provider. */
  signal: AbortSignal;
}

/**
 * Lets in the people who sign in at an OIDC provider. The session's cookie is the only part of a request that says who
 * is calling, and every URL comes from the settings, so no other header grants access or is passed on.
 */
export class OidcLogin implements Authentication {
  readonly kind = 'oidc';
  private readonly options: OidcLoginOptions;
  private readonly provider: Provider;
  private readonly sessions: Sessions;
  private readonly cookies: Cookies;
  private readonly queue = new LoginQueue();

  constructor(options: OidcLoginOptions) {
    const { settings, clientSecret, callerFor, sessionSecret, network, guard, signal } = options;
    this.options = options;
    this.provider = new Provider({ settings, clientSecret, fetch: providerFetch(network, guard, signal) });
    this.sessions = new Sessions({
      settings,
      callerFor,
      secret: new SessionSecret(sessionSecret.store, sessionSecret.ref),
    });
    this.cookies = new Cookies(settings);
  }

  /** Logs whether the provider can be reached. Either way, each login tries again. */
  async checkProvider(): Promise<void> {
    const { logger, settings } = this.options;
    await this.provider.discover().then(
      () => logger.info({ issuer: settings.oidc.issuer }, 'the OIDC provider answers'),
      (error: unknown) => logger.error({}, messageOf(error)),
    );
  }

  protect(app: App): void {
    const { url } = this.options.settings;
    app.get('/healthz', (c) => c.text('ok'));
    app.get(STYLE_PATH, (c) => c.body(STYLE, 200, { 'content-type': 'text/css' }));
    app.get('/auth/login', (c) => this.begin(c, returnPathOf(c.req.query('next'))));
    app.get(CALLBACK_PATH, (c) => this.finish(c, c.env));
    app.get('/auth/signed-out', (c) =>
      showNotice(c, 200, {
        title: 'You have signed out',
        message: 'You may still be signed in at your identity provider.',
        link: { text: 'Sign in', href: this.loginUrl('/') },
      }),
    );
    app.use('/api/*', requireOrigin(url), async (c, next) => {
      this.sessions.followUntilClosed(c.env.outgoing);
      const caller = await this.requireCaller(c);
      c.set('caller', caller);
      c.set('user', await caller.whoAmI());
      await next();
    });
    app.post('/api/sign-out', (c) => this.signOut(c, c.var.caller));
    // The page holds no data, so this redirect only saves loading it twice. The API checks the cookie's value.
    app.get('*', async (c, next) => {
      const { path } = c.req;
      if (path.startsWith('/api/') || isAssetPath(path) || this.cookies.session(c) !== undefined) return next();
      const { pathname, search } = new URL(c.req.url);
      return c.redirect(this.loginUrl(returnPathOf(pathname + search)));
    });
  }

  private async requireCaller(c: Context): Promise<Caller> {
    const token = this.cookies.session(c);
    const caller = token === undefined ? undefined : await this.sessions.find(token);
    if (caller) return caller;
    throw new ProblemError('unauthorized', 'You are not signed in, or your session has ended.');
  }

  private async begin(c: Context, next: string): Promise<Response> {
    try {
      // Another tab may have signed in since this one found that its session had ended.
      const token = this.cookies.session(c);
      if (token !== undefined && (await this.sessions.find(token))) return this.returnTo(c, next);
      const { url, checks } = await this.provider.begin();
      this.cookies.addLogin(c, { ...checks, next });
      return c.redirect(url);
    } catch (error) {
      return this.showFailure(c, error, next);
    }
  }

  private async finish(c: Context, { incoming }: HttpBindings): Promise<Response> {
    const { settings, logger } = this.options;
    const login = this.cookies.takeLogin(c, c.req.query('state') ?? '');
    const next = returnPathOf(login?.next);
    try {
      if (!login)
        throw new ProblemError(
          'unauthorized',
          `This browser did not begin this login at ${settings.url} in the last ${LOGIN_SECONDS / 60} minutes, or it refuses cookies.`,
        );
      const claims = await this.queue.run(
        {
          state: login.state,
          peer: incoming.socket.remoteAddress ?? '',
          forwardedFor: c.req.header('x-forwarded-for'),
        },
        () => this.provider.finish(new URL(c.req.url).search, login),
      );
      const identity = identityOf(claims, settings);
      // If the cookie were only overwritten, a later sign-out would leave the earlier session valid.
      this.cookies.setSession(c, await this.sessions.create(identity, this.cookies.session(c)));
      logger.info({ user: identity.user, groups: identity.groups.length }, 'signed in');
      return this.returnTo(c, next);
    } catch (error) {
      return this.showFailure(c, error, next);
    }
  }

  private async signOut(c: Context, caller: Caller): Promise<Response> {
    await this.sessions.end(this.cookies.session(c) ?? '');
    this.cookies.clearSession(c);
    this.options.logger.info({ user: await caller.whoAmI() }, 'signed out');
    return c.json({});
  }

  private showFailure(c: Context, error: unknown, next: string): Promise<Response> {
    const { kind, message } = problemOf(error);
    const isRefusal = error instanceof ProblemError && kind !== 'unavailable';
    this.options.logger[isRefusal ? 'warn' : 'error']({}, `A login failed. ${message}`);
    const title = isRefusal ? 'You were not signed in' : 'Signing in is not possible right now';
    return showNotice(c, STATUS_CODES[kind], {
      title,
      message,
      link: { text: 'Try again', href: this.loginUrl(next) },
    });
  }

  private returnTo(c: Context, path: string): Response {
    return c.redirect(new URL(this.options.settings.url + path));
  }

  private loginUrl(next: string): string {
    return `${this.options.settings.url}/auth/login?next=${encodeURIComponent(next)}`;
  }
}

/** Returns `path` if it is a path of the page, and otherwise `/`. Appended to an origin, it cannot change the host. */
function returnPathOf(path = ''): string {
  return /^\/(?![/\\]|auth\/|api\/)[!-~]*$/.test(path) && path.length <= MAX_RETURN_PATH_LENGTH ? path : '/';
}
