import { randomBytes, randomUUID } from 'node:crypto';
import { StoreError } from '@terrapulse/platform';
import { expect, it } from 'vitest';
import { emptyOutbox, Outbox } from './delivery/outbox';
import { MAX_APPLIES, MAX_MARKS, Tracker } from './events/tracker';
import { Journal } from './journal';
import { deleteRecord, RecordFile, RecordTakenError } from './record';
import { Sender } from './sender';

const notifier: any = { kind: 'Notifier', metadata: { namespace: 'ns', name: 'chat', uid: 'u' }, spec: {} };
const record = (appliesSince: number) => ({ noticed: { marks: {}, applies: {}, appliesSince }, outbox: emptyOutbox() });

/** A store of one object, whose next write can take effect and still fail. */
function oneObjectStore(): any {
  const put = async (object: any) => {
    const version = store.object?.metadata.resourceVersion;
    if (object.metadata.resourceVersion !== version) throw new StoreError('Conflict', '');
    store.object = { ...object, metadata: { ...object.metadata, resourceVersion: (version ?? 0) + 1 } };
    if (store.losesAnswer) throw new StoreError('Unavailable', '');
    return store.object;
  };
  const store: any = {
    get: async () => store.object,
    create: (_: any, o: any) => put(o),
    update: (_: any, o: any) => put(o),
  };
  return store;
}

it('refuses the write of a replaced leader, but not a write after a lost answer', async () => {
  const store = oneObjectStore();
  const [old, next] = [new RecordFile(store, notifier), new RecordFile(store, notifier)];
  store.losesAnswer = true;
  await expect(old.write(record(1))).rejects.toThrow(StoreError);
  store.losesAnswer = false;
  await old.write(record(2));
  expect((await next.read())?.noticed.appliesSince).toBe(2);
  await next.write(record(3));
  await expect(old.write(record(4))).rejects.toThrow(RecordTakenError);
  expect(
    await new RecordFile(store, { ...notifier, metadata: { ...notifier.metadata, uid: 'v' } }).read(),
  ).toBeUndefined();
});

it('finds in the history an apply that the last leader did not store, even of a Stack that is gone', async () => {
  const store = oneObjectStore();
  const entry = (id: string) => ({ id, run: id, action: 'destroy', outcome: 'Succeeded', finishedAt: '2027-01-01' });
  const { noticed, outbox } = record(0);
  await new RecordFile(store, notifier).write({ noticed: { ...noticed, applies: { told: 1 } }, outbox });
  const history = { newestIn: () => [{ stack: { name: 'app' }, entries: [entry('told'), entry('missed')] }] };
  const journal = await Journal.open(notifier, 0, { store, history, stacks: new Map() } as any);
  expect(journal.outbox.state.pending.events).toMatchObject([{ type: 'Applied', run: 'missed', destroy: true }]);
});

it('fits in a ConfigMap when every limit is passed with text that does not compress', async () => {
  const [tracker, outbox] = [new Tracker(record(0).noticed), new Outbox(emptyOutbox())];
  for (let index = 0; index < MAX_MARKS + 100; index++) {
    const status = {
      account: { state: 'Failed' },
      lastRun: { fingerprint: index },
      pendingPlan: { id: index },
      failure: { reason: '', message: index < 1000 ? randomBytes(600).toString('base64') : '' },
    };
    const stack: any = { metadata: { name: `s${index}`, uid: randomUUID() }, status };
    for (const reason of ['A', 'B', 'C']) {
      status.failure.reason = reason;
      const [finding] = tracker.onStack(notifier, stack);
      if (finding && reason === 'A') outbox.add(finding.event, 0);
    }
    if (index === 500) outbox.begin(0);
  }
  for (let index = 0; index < 2 * MAX_APPLIES; index++) {
    const entry: any = {
      id: randomUUID(),
      action: 'apply',
      outcome: 'Succeeded',
      finishedAt: new Date(index).toISOString(),
    };
    tracker.onApply(notifier, 'app', undefined, entry);
  }
  const store = oneObjectStore();
  await new RecordFile(store, notifier).write({ noticed: tracker.toJSON(), outbox: outbox.state });
  expect(Buffer.from(store.object.binaryData.record, 'base64').length).toBeLessThan(1000 * 1024);
  const { noticed, outbox: read } = (await new RecordFile(store, notifier).read())!;
  expect(Object.keys(noticed.applies).length).toBeLessThanOrEqual(MAX_APPLIES);
  expect(read.current!.events.length + read.pending.events.length + read.droppedEvents).toBe(MAX_MARKS);
});

it("neither replaces nor deletes a user's ConfigMap of the same name", async () => {
  const store = oneObjectStore();
  store.delete = () => (store.object = undefined);
  store.object = { metadata: { namespace: 'ns', name: 'terrapulse-chat-notifier' } };
  await expect(new RecordFile(store, notifier).read()).rejects.toThrow('which Terrapulse did not make');
  await deleteRecord(store, notifier.metadata);
  expect(store.object).toBeDefined();
});

it('drops a message that cannot be written because its record was edited', async () => {
  const store = oneObjectStore();
  const outbox = new Outbox(emptyOutbox());
  outbox.add({ type: 'Failed', at: '2027-01-01', stack: '\ud800' }, 0);
  await new RecordFile(store, notifier).write({ ...record(0), outbox: outbox.state });
  const secret = { metadata: {}, data: { address: btoa('http://127.0.0.1:1') } };
  const results: string[] = [];
  const sender = new Sender({ ...notifier, spec: { format: 'Slack', secretRef: { name: 'hook' } } }, {
    store: { ...store, get: async ({ kind }: any) => (kind === 'Secret' ? secret : store.object) },
    stacks: { group: () => [] },
    history: { newestIn: () => [] },
    guard: { allowsLoopback: true },
    dashboardUrl: 'http://localhost',
    http: async () => ({}),
    logger: { warn: () => undefined },
    telemetry: ({ result }: any) => result && results.push(result),
    wake: () => undefined,
  } as any);
  await sender.step({ hurry: true });
  await sender.attempt;
  expect({ results, failure: sender.journal?.outbox.state.failure?.message }).toEqual({
    results: ['dropped'],
    failure: expect.stringContaining('could not be written'),
  });
});
