import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { RUNS } from '@terrapulse/api';
import { StoreError } from '@terrapulse/platform';
import { expect, it, onTestFinished, vi } from 'vitest';
import { connect } from '../../connection/connect';
import { cancel } from './cancel';

vi.mock(import('../../connection/connect'), { spy: true });
vi.mock(import('../../io/terminal'), async (original) => ({ ...(await original()), print: vi.fn() }));

it('cancels the other Runs when one is forbidden, and then fails', async () => {
  const dataDir = mkdtempSync(join(tmpdir(), 'terrapulse-cancel-'));
  onTestFinished(() => rmSync(dataDir, { recursive: true }));
  const connection = await connect({ dataDir }, { create: true });
  const { store } = connection;
  for (const namespace of ['a', 'b'])
    await store.create(RUNS, { metadata: { namespace, name: 'app-1' }, spec: { stack: 'app' } });
  // The local platform has no RBAC, so the first write is refused here as an API server would refuse it.
  vi.spyOn(store, 'update').mockRejectedValueOnce(new StoreError('Forbidden', 'runs is forbidden'));
  vi.mocked(connect).mockResolvedValue(connection);
  const errors = vi.spyOn(console, 'error').mockReturnValue();

  await expect(cancel(undefined, { allNamespaces: true, yes: true })).rejects.toThrow('1 of 2 Runs could not be');
  expect(errors).toHaveBeenCalledWith('Run a/app-1 was not cancelled: runs is forbidden');
  expect((await store.list(RUNS)).map(({ spec }) => spec.cancel)).toEqual([undefined, true]);
});
