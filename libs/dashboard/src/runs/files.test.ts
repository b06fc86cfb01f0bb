import { ReadableFiles } from '@terrapulse/storage';
import { MIB } from '@terrapulse/text';
import { afterEach, expect, it, vi } from 'vitest';
import { NameQuota } from '../objects/name-quota';
import { Permissions } from '../objects/permissions';
import { MAX_PENDING_PER_NAMESPACE, MAX_READS, MAX_READS_PER_NAMESPACE } from '../objects/read-queue';
import { Reader } from '../objects/reader';
import { SharedCache } from '../objects/shared-cache';
import { logPart, planText } from './files';

afterEach(() => void vi.restoreAllMocks());

const newCache = () => new SharedCache({ scopes: [undefined] } as any, new AbortController().signal);
const runIn = (namespace: string): any => ({
  metadata: { namespace, name: 'app-1', uid: 'same', resourceVersion: '1' },
  status: { phase: 'Succeeded', plan: { id: 'same' } },
});

/** Returns the Reader of a person who has a role only in this namespace. */
function readerIn(cache: SharedCache, namespace: string) {
  const caller: any = { may: async (access) => access.namespace === namespace };
  const reader = new Reader(cache, caller, new Permissions(caller, namespace, new NameQuota()));
  vi.spyOn(reader, 'get').mockResolvedValue(runIn(namespace));
  return reader;
}

it("never serves one namespace's files for another's Run, even if the Runs claim the same uid and plan", async () => {
  vi.spyOn(ReadableFiles.prototype, 'getPlan').mockImplementation(async (run) => run.metadata.namespace);
  vi.spyOn(ReadableFiles.prototype, 'readLog').mockImplementation(async function* ({ metadata: { namespace } }) {
    yield { bytes: Buffer.from(namespace), next: namespace.length };
  });
  const cache = newCache();
  for (const namespace of ['prod', 'dev', 'prod']) {
    const [reader, run] = [readerIn(cache, namespace), runIn(namespace)];
    expect(await planText(reader, run)).toBe(namespace);
    expect(String((await logPart(reader, run.metadata, 0)).bytes)).toBe(namespace);
  }
});

it('cuts a part of a log at 2 MiB', async () => {
  vi.spyOn(ReadableFiles.prototype, 'readLog').mockImplementation(async function* (_run, from = 0) {
    yield { bytes: Buffer.alloc(5 * MIB - from), next: 5 * MIB };
  });
  const { bytes, next } = await logPart(readerIn(newCache(), 'dev'), runIn('dev').metadata, 7);
  expect({ size: bytes.length, next }).toEqual({ size: 2 * MIB, next: 2 * MIB + 7 });
});

it('limits the reads in flight and in wait, and leaves room for other namespaces', async () => {
  const started: string[] = [];
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  vi.spyOn(ReadableFiles.prototype, 'readLog').mockImplementation(async function* ({ metadata }, from = 0) {
    started.push(metadata.namespace);
    await released;
    yield { bytes: Buffer.from('a'), next: from + 1 };
  });
  const cache = newCache();
  const read = (namespace: string, offset: number) =>
    logPart(readerIn(cache, namespace), runIn(namespace).metadata, offset);
  const reads = Array.from({ length: MAX_PENDING_PER_NAMESPACE }, (_, offset) => read('dev', offset));
  await expect(read('dev', 9999)).rejects.toThrow('Too many reads are waiting in namespace dev');
  expect(started).toHaveLength(MAX_READS_PER_NAMESPACE);
  for (const namespace of 'abcdefgh') reads.push(read(namespace, 0));
  await vi.waitFor(() => expect(started).toContain('a'));
  expect(started).toHaveLength(MAX_READS);
  release();
  await Promise.all(reads);
  expect((await read('dev', 9998)).next).toBe(9999);
});
