import { durationMs } from '@terrapulse/text';
import type { Context } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { z } from 'zod';
import type { LoginChecks } from './provider';
import type { LoginSettings } from './settings';

/** How long a person has to sign in at the provider. */
export const LOGIN_SECONDS = 15 * 60;
/** Several tabs can sign in at once. Without a limit, abandoned logins would make the Cookie header too long. */
const MAX_PENDING_LOGINS = 4;

export interface PendingLogin extends LoginChecks {
  /** The path that the person asked for. */
  next: string;
}

const pendingLogin = z.object({ nonce: z.string(), verifier: z.string(), next: z.string() });

/** The dashboard's cookies: one with the session's token, and one for each login that has begun. */
export class Cookies {
  private readonly isSecure: boolean;
  private readonly sessionSeconds: number;
  private readonly sessionName: string;
  private readonly loginPrefix: string;

  constructor({ url, sessionDuration }: LoginSettings) {
    this.isSecure = url.startsWith('https:');
    this.sessionSeconds = Math.ceil(durationMs(sessionDuration) / 1000);
    // A browser lets no other host, not even a sibling in the same domain, set a cookie whose name has this prefix.
    const prefix = this.isSecure ? '__Host-' : '';
    this.sessionName = `${prefix}terrapulse-session`;
    this.loginPrefix = `${prefix}terrapulse-login-`;
  }

  session(c: Context): string | undefined {
    return getCookie(c, this.sessionName) || undefined;
  }

  setSession(c: Context, token: string): void {
    this.set(c, this.sessionName, token, this.sessionSeconds);
  }

  clearSession(c: Context): void {
    this.set(c, this.sessionName, '', 0);
  }

  addLogin(c: Context, { state, ...login }: PendingLogin): void {
    // A browser sends its oldest cookies first.
    const pending = Object.keys(getCookie(c)).filter((name) => name.startsWith(this.loginPrefix));
    for (const name of pending.slice(0, 1 - MAX_PENDING_LOGINS)) this.set(c, name, '', 0);
    this.set(c, this.loginPrefix + state, Buffer.from(JSON.stringify(login)).toString('base64url'), LOGIN_SECONDS);
  }

  /** Returns and forgets the login that this browser began with `state`, if there is one. */
  takeLogin(c: Context, state: string): PendingLogin | undefined {
    const value = getCookie(c, this.loginPrefix + state);
    if (value === undefined) return undefined;
    this.set(c, this.loginPrefix + state, '', 0);
    try {
      return { ...pendingLogin.parse(JSON.parse(Buffer.from(value, 'base64url').toString())), state };
    } catch {
      return undefined;
    }
  }

  /** `Strict` would withhold the cookies when the provider redirects back, and when a link in a message is opened. */
  private set(c: Context, name: string, value: string, maxAge: number): void {
    setCookie(c, name, value, { path: '/', httpOnly: true, sameSite: 'Lax', secure: this.isSecure, maxAge });
  }
}
