import { DEFAULT_LIMITS, StoreError } from '@terrapulse/platform';
import { contentOf } from '@terrapulse/storage';
import { expect, it } from 'vitest';
import { planSlots, resultSlots } from './uploads';

const run: any = { metadata: { namespace: 'ns', name: 'app-1', uid: 'uid' }, spec: { stack: 'app' } };
const keepAll = { keepJsonPlan: true, keepInventory: true };
const refuse = () => Promise.reject(new StoreError('NamespaceGone', 'ns is being deleted'));
const resources: any = {
  limits: DEFAULT_LIMITS,
  files: { snapshots: { putPlan: refuse }, readable: { putPlan: refuse }, putOutputs: refuse, putKept: refuse },
};

it('takes a JSON plan or an inventory only if the Stack keeps it', () => {
  expect(Object.keys(planSlots(run, {}, resources))).toEqual(['plan', 'outputs']);
  expect(Object.keys(resultSlots(run, keepAll, resources))).toEqual(['outputs', 'inventory']);
});

it('drops what outlives a Run in a namespace that is being deleted, but never takes a plan for stored', async () => {
  const dropped: string[] = [];
  for (const [name, slot] of Object.entries(planSlots(run, keepAll, resources)))
    await slot.store(await contentOf(Buffer.from('{}')), 0).then(
      () => dropped.push(name),
      () => undefined,
    );
  expect(dropped).toEqual(['jsonPlan', 'outputs', 'inventory']);
});
