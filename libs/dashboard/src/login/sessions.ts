// A session is valid only while it is in the Secret that all replicas share. A replica reuses what it read for
// MAX_AGE_MS, so that its load on the API server does not grow with the requests that it serves. In return, a login or
// a sign-out waits that long after its write. By the time that it answers, every replica's earlier reading has expired.
import { createHmac, randomBytes } from 'node:crypto';
import { setMaxListeners, type EventEmitter } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { ExpiringCache, KeyedSemaphore } from '@terrapulse/controller';
import { durationMs } from '@terrapulse/text';
import type { Caller } from '../caller';
import type { Identity } from './identity';
import type { SessionSecret, StoredSession } from './session-secret';
import type { LoginSettings } from './settings';

const MAX_AGE_MS = 1000;
/** A further login ends the person's oldest session, so that one person cannot fill the Secret. */
const MAX_SESSIONS_PER_USER = 10;

export interface SessionsOptions {
  settings: LoginSettings;
  secret: SessionSecret;
  /** Returns the clients that act as the person. It is called once for each session, whose end aborts `signal`. */
  callerFor: (identity: Identity, signal: AbortSignal) => Caller;
}

interface ActiveSession {
  caller: Caller;
  ending: AbortController;
  expiry: NodeJS.Timeout;
}

export class Sessions {
  private readonly options: SessionsOptions;
  private readonly readings = new ExpiringCache<void>(MAX_AGE_MS);
  private readonly writing = new KeyedSemaphore();
  /** The sessions that this replica has served, by id. */
  private readonly active = new Map<string, ActiveSession>();
  private stored = { readAt: -Infinity, byId: new Map<string, StoredSession>() };

  constructor(options: SessionsOptions) {
    this.options = options;
  }

  /** Starts a session, and returns the token for its cookie. Ends the session whose token is `replaced`. */
  async create(identity: Identity, replaced = ''): Promise<string> {
    const token = randomBytes(32).toString('base64url');
    const expiresAt = Date.now() + MAX_AGE_MS + durationMs(this.options.settings.sessionDuration);
    const replacedId = this.idOf(replaced);
    await this.change((all) => {
      const sessions = all.filter(({ id }) => id !== replacedId);
      const own = sessions.filter((session) => session.identity.user === identity.user);
      const surplus = own.slice(0, 1 - MAX_SESSIONS_PER_USER);
      return [
        ...sessions.filter((session) => !surplus.includes(session)),
        { id: this.idOf(token), identity, expiresAt },
      ];
    });
    return token;
  }

  /** Ends a session. Once this resolves, no replica accepts the token. */
  async end(token: string): Promise<void> {
    const ended = this.idOf(token);
    await this.change((sessions) => sessions.filter(({ id }) => id !== ended));
  }

  /** Returns the session's Caller, or undefined if there is no such session. Rejects if the Secret cannot be read. */
  async find(token: string): Promise<Caller | undefined> {
    await this.refresh();
    const session = this.stored.byId.get(this.idOf(token));
    if (!session || session.expiresAt <= Date.now()) return undefined;
    return (this.active.get(session.id) ?? this.activate(session)).caller;
  }

  /** Keeps reading the Secret until the response closes, so that a sign-out on any replica ends a stream on this one. */
  followUntilClosed(response: EventEmitter): void {
    // A failed reading needs no report here, because the person's next request fails with the same error.
    const timer = setInterval(() => void this.refresh().catch(() => undefined), MAX_AGE_MS).unref();
    response.once('close', () => clearInterval(timer));
  }

  /** The settings are part of the id, so that a session never outlives the rules under which it was granted. */
  private idOf(token: string): string {
    return createHmac('sha256', token).update(JSON.stringify(this.options.settings)).digest('base64url');
  }

  private async change(edit: (sessions: StoredSession[]) => StoredSession[]): Promise<void> {
    await this.writing.run('', undefined, () => this.options.secret.change(edit));
    // A timer can fire a millisecond early.
    await delay(MAX_AGE_MS + 10);
  }

  private refresh(): Promise<void> {
    return this.readings.get('', async () => {
      const readAt = performance.now();
      const sessions = await this.options.secret.read();
      // A slow reading must not replace one that began after it.
      if (readAt < this.stored.readAt) return;
      this.stored = { readAt, byId: new Map(sessions.map((session) => [session.id, session])) };
      for (const id of this.active.keys()) if (!this.stored.byId.has(id)) this.deactivate(id);
    });
  }

  private activate({ id, identity, expiresAt }: StoredSession): ActiveSession {
    const ending = new AbortController();
    setMaxListeners(0, ending.signal);
    const expiry = setTimeout(() => this.deactivate(id), expiresAt - Date.now()).unref();
    const session = { caller: this.options.callerFor(identity, ending.signal), ending, expiry };
    this.active.set(id, session);
    return session;
  }

  private deactivate(id: string): void {
    const session = this.active.get(id);
    this.active.delete(id);
    clearTimeout(session?.expiry);
    session?.ending.abort();
  }
}
