// Anyone can make up a login's cookie, and each callback costs a call to the provider's token endpoint. So callbacks
// take turns. A client has only some of the places of the proxy that it came through, and a proxy has only some of all
// places. A flood from one client therefore waits behind itself, and other clients pass it.
import { KeyedSemaphore } from '@terrapulse/controller';
import { ProblemError } from '../problem';

export const PLACES = { client: 2, peer: 6, all: 8 };
/** A call keeps its place for at least this long, which turns the limits on concurrency into limits on rate. */
export const MIN_TURN_MS = 500;
const MAX_WAIT_MS = 10_000;

export interface LoginAttempt {
  /** The login's `state`. */
  state: string;
  /** The address at the other end of the connection. */
  peer: string;
  /** The `X-Forwarded-For` header. A peer that forges it only divides its own places. */
  forwardedFor: string | undefined;
}

/** Limits the concurrency and the rate of the calls that redeem a login's code. */
export class LoginQueue {
  private readonly clients = new KeyedSemaphore(PLACES.client);
  private readonly peers = new KeyedSemaphore(PLACES.peer);
  private readonly all = new KeyedSemaphore(PLACES.all);
  /** The logins that are waiting or calling. A replayed cookie gets no second place in the queue. */
  private readonly pending = new Set<string>();

  /** Calls `redeem` when its turn comes. Throws if the turn does not come in time, or the login is pending already. */
  async run<T>(attempt: LoginAttempt, redeem: () => Promise<T>): Promise<T> {
    const { state } = attempt;
    if (this.pending.has(state)) throw new ProblemError('refused', 'This login is already being completed.');
    this.pending.add(state);
    try {
      return await new Promise<T>((resolve, reject) => {
        const turn = (): Promise<unknown> =>
          Promise.all([redeem().then(resolve, reject), new Promise((done) => setTimeout(done, MIN_TURN_MS).unref())]);
        this.inTurn(attempt, turn).catch(reject);
      });
    } finally {
      this.pending.delete(state);
    }
  }

  private async inTurn(attempt: LoginAttempt, turn: () => Promise<unknown>): Promise<void> {
    const waiting = new AbortController();
    const { signal } = waiting;
    const giveUp = (): void => waiting.abort(new ProblemError('unavailable', 'Too many logins are waiting.'));
    const deadline = setTimeout(giveUp, MAX_WAIT_MS).unref();
    await this.clients
      .run(clientOf(attempt), signal, () => this.peers.run(attempt.peer, signal, () => this.all.run('', signal, turn)))
      .finally(() => clearTimeout(deadline));
  }
}

/** Only the header's last entry is the proxy's own. Some proxies add the client's port, which differs each time. */
function clientOf({ peer, forwardedFor = '' }: LoginAttempt): string {
  const last = forwardedFor.slice(forwardedFor.lastIndexOf(',') + 1).trim();
  return `${peer} ${last.replace(/^([\d.]+|\[.*\]):\d+$/, '$1')}`;
}
