import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { keyOf, type Ref } from '@terrapulse/api';
import { retryOnConflict, SECRETS, type Secret, type Store } from '@terrapulse/platform';
import { z } from 'zod';
import { ProblemError } from '../problem';

const KEY = 'sessions.json.br';
/** A Secret holds at most 1 MiB. The rest is a margin, because removing a session can worsen the compression. */
const MAX_BYTES = 900 * 1024;

const storedSession = z.object({
  /** A hash of the cookie, so that reading the Secret does not give anyone a session. */
  id: z.string(),
  identity: z.object({ user: z.string(), groups: z.array(z.string()) }),
  expiresAt: z.number(),
});

export type StoredSession = z.infer<typeof storedSession>;

/**
 * The list of all sessions, which every replica reads. It is one Secret, because RBAC can limit reads and updates to
 * one name, but cannot limit creation. The dashboard can therefore touch no other Secret of the control plane.
 */
export class SessionSecret {
  private readonly store: Pick<Store, 'get' | 'update'>;
  private readonly ref: Ref;
  private decoded: { data: string | undefined; sessions: StoredSession[] } = { data: undefined, sessions: [] };

  constructor(store: Pick<Store, 'get' | 'update'>, ref: Ref) {
    this.store = store;
    this.ref = ref;
  }

  async read(): Promise<StoredSession[]> {
    return this.sessionsIn(await this.get());
  }

  /** Replaces the list by compare-and-swap, and drops the sessions that have expired. */
  async change(edit: (sessions: StoredSession[]) => StoredSession[]): Promise<void> {
    await retryOnConflict(async () => {
      const secret = await this.get();
      const before = this.sessionsIn(secret).filter(({ expiresAt }) => Date.now() < expiresAt);
      const after = edit(before);
      const bytes = brotliCompressSync(JSON.stringify(after), { params: { [constants.BROTLI_PARAM_QUALITY]: 4 } });
      if (bytes.length > MAX_BYTES && after.length >= before.length)
        throw new ProblemError(
          'unavailable',
          `Secret ${keyOf(this.ref)} is full, with ${before.length} sessions. Shorten the chart's dashboard.sessionDuration, or list the groups that matter in dashboard.impersonate.groups.`,
        );
      await this.store.update(SECRETS, { ...secret, data: { [KEY]: bytes.toString('base64') } });
    });
  }

  private async get(): Promise<Secret> {
    const secret = await this.store.get(SECRETS, this.ref);
    if (secret) return secret;
    throw new ProblemError('unavailable', `Secret ${keyOf(this.ref)} is missing. \`helm upgrade\` creates it again.`);
  }

  private sessionsIn(secret: Secret): StoredSession[] {
    const data = secret.data?.[KEY];
    if (data !== this.decoded.data) this.decoded = { data, sessions: decode(data) };
    return this.decoded.sessions;
  }
}

/** A list that cannot be read lets nobody in, and the next login replaces it. */
function decode(data = ''): StoredSession[] {
  try {
    return z.array(storedSession).parse(JSON.parse(brotliDecompressSync(Buffer.from(data, 'base64')).toString()));
  } catch {
    return [];
  }
}
