import { status, type Metadata } from '@grpc/grpc-js';
import { messageOf, sha256 } from '@terrapulse/api';
import type { Identification, RunnerIdentity } from '@terrapulse/platform';
import { Refusal } from './refusal';

/** Spares each transfer a TokenReview. A known runner still gets only what its current job allows. */
const REMEMBER_MS = 60_000;

/** Finds out which runner is calling. */
export class Authenticator {
  private readonly identify: (token: string) => Promise<Identification>;
  /** By the token's hash, oldest first. */
  private readonly known = new Map<string, { runner: RunnerIdentity; until: number }>();

  constructor(identify: (token: string) => Promise<Identification>) {
    this.identify = identify;
  }

  /** Throws a Refusal. */
  async authenticate(metadata: Metadata): Promise<RunnerIdentity> {
    const token = /^Bearer (\S+)$/.exec(String(metadata.get('authorization')[0] ?? ''))?.[1];
    if (!token) throw new Refusal(status.UNAUTHENTICATED, 'the call carries no bearer token');
    for (const [hash, { until }] of this.known) {
      if (until > Date.now()) break;
      this.known.delete(hash);
    }
    const remembered = this.known.get(sha256(token));
    if (remembered) return remembered.runner;
    const result = await this.identify(token).catch((error: unknown) => {
      throw new Refusal(status.UNAVAILABLE, `the token could not be checked: ${messageOf(error)}`);
    });
    if ('rejected' in result) throw new Refusal(status.UNAUTHENTICATED, result.rejected);
    this.known.set(sha256(token), { runner: result.runner, until: Date.now() + REMEMBER_MS });
    return result.runner;
  }
}
