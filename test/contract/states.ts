import { gunzipSync } from 'node:zlib';
import { RUNS } from '@terrapulse/api';
import { SECRETS } from '@terrapulse/platform';
import { rescuedStateName, States } from '@terrapulse/state';
import { expect, it } from 'vitest';
import type { Subject } from './subject';

export function statesContract(open: () => Promise<Subject>): void {
  const setUp = async () => {
    const { store, namespace } = await open();
    const run = (name: string) => store.create(RUNS, { metadata: { namespace, name }, spec: { stack: 'app' } });
    const content = async (name: string) =>
      gunzipSync(Buffer.from((await store.get(SECRETS, { namespace, name }))!.data!['tfstate']!, 'base64')).toString();
    return {
      store,
      namespace,
      content,
      states: new States(store),
      stack: { namespace, name: 'app' },
      a: await run('app-1'),
      b: await run('app-2'),
    };
  };

  it("stores the engine's bytes unchanged, as the kubernetes backend does", async () => {
    const { store, namespace, states, stack, a, content } = await setUp();
    const state = '{ "serial":1,\r\n"big": 12345678901234567890123 }';
    expect(await states.read(stack)).toBeUndefined();
    await states.lock(a);
    await states.write(a, Buffer.from(state));
    expect([(await states.read(stack))?.toString(), await content('tfstate-default-app')]).toEqual([state, state]);
    const { metadata } = (await store.get(SECRETS, { namespace, name: 'tfstate-default-app' }))!;
    expect(metadata.labels).toEqual({
      tfstate: 'true',
      tfstateSecretSuffix: 'app',
      tfstateWorkspace: 'default',
      'app.kubernetes.io/managed-by': 'terraform',
    });
    expect(metadata.ownerReferences).toBeUndefined();
  });

  it('gives the lock to one Run at a time, and lets only that one release it', async () => {
    const { states, stack, a, b } = await setUp();
    const holders = await Promise.all([states.lock(a), states.lock(b)]);
    expect(holders[0].id).toBe(holders[1].id);
    const [winner, loser] = holders[0].id === a.metadata.uid ? [a, b] : [b, a];
    await states.unlock(loser);
    expect((await states.lockHolder(stack))?.who).toContain(winner.metadata.name);
    await states.unlock(winner);
    expect((await states.lock(loser)).id).toBe(loser.metadata.uid);
  });

  it('keeps aside the state of a Run that has lost the lock', async () => {
    const { states, stack, a, b, content } = await setUp();
    await states.lock(b);
    await states.write(b, Buffer.from('newer'));
    await expect(states.write(a, Buffer.from('late'))).rejects.toMatchObject({ failure: { reason: 'StateConflict' } });
    expect([(await states.read(stack))?.toString(), await content(rescuedStateName(a))]).toEqual(['newer', 'late']);
  });

  it('never reads a damaged state as no state', async () => {
    const { store, namespace, states, stack } = await setUp();
    await store.create(SECRETS, {
      metadata: { namespace, name: 'tfstate-default-app' },
      data: { tfstate: btoa('torn') },
    });
    await expect(states.read(stack)).rejects.toThrow('cannot be unpacked');
  });
}
