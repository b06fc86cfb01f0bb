import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { SessionSecret } from './session-secret';

function secretWith(data?: object) {
  let stored: any = { data };
  const store: any = { get: async () => stored, update: async (_type, secret) => (stored = secret) };
  return new SessionSecret(store, { namespace: 'system', name: 'sessions' });
}

const session = (id: string, groups: string[] = [], expiresAt = Date.now() + 3_600_000) => ({
  id,
  identity: { user: id, groups },
  expiresAt,
});

it('refuses a session that does not fit, and drops those that have expired', async () => {
  const secret = secretWith();
  await secret.change(() => [session('expired', [], 1), session('kept')]);
  const large = session('large', [randomBytes(1024 * 1024).toString('hex')]);
  await expect(secret.change((all) => [...all, large])).rejects.toThrow('system/sessions is full, with 1 sessions');
  await secret.change((all) => [...all, session('new')]);
  expect((await secret.read()).map(({ id }) => id)).toEqual(['kept', 'new']);
});

it('has no sessions if its content is damaged', async () => {
  expect(await secretWith({ 'sessions.json.br': btoa('damaged') }).read()).toEqual([]);
});
