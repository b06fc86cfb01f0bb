import { fitName } from '@terrapulse/api';
import { MIB } from '@terrapulse/text';
import { expect, it } from 'vitest';
import { bytesOf, contentOf, DamagedError } from '../artifacts';
import { compress } from '../compression';
import { ReadableFiles } from './readable-files';

function setUp() {
  const [maps, objects] = [new Map<string, any>(), new Map<string, Buffer>()];
  const save = async (_type, object) => {
    const saved = { ...object, metadata: { ...object.metadata, uid: 'map', resourceVersion: '1' } };
    maps.set(object.metadata.name, saved);
    return saved;
  };
  const store: any = { get: async (_type, { name }) => maps.get(name), create: save, update: save };
  const bucket: any = {
    ...{ installation: 'a'.repeat(16), servedBy: 'here', location: 's3://bucket' },
    put: async (key, body) => void objects.set(key, await bytesOf(body)),
    async *get({ key }) {
      yield objects.get(key);
    },
  };
  return { files: new ReadableFiles(store, bucket), objects };
}

const runOf = (namespace: string, stack: string, name: string, phase = 'Succeeded'): any => ({
  metadata: { namespace, name, uid: `uid-${name}` },
  spec: { stack },
  status: { phase },
});
const APP = { namespace: 'dev', name: 'app' };

it("ignores entries that are not ended Runs of the catalogue's namespace and Stack", async () => {
  const { archive } = setUp().files;
  const own = runOf('dev', 'app', 'app-1');
  const others = [
    runOf('prod', 'app', 'app-2'),
    runOf('dev', 'web', 'app-3'),
    runOf('dev', 'app', 'app-4', 'Applying'),
  ];
  await archive.change(APP, async () => [own, ...others, {}, null].map((run) => ({ run, files: {} })));
  expect(await archive.read(APP)).toEqual([{ run: own, files: {} }]);
  for (const { metadata } of others) expect(await archive.find({ ...APP, name: metadata.name })).toBeUndefined();
});

it('finds the Run of a Stack whose name was shortened', async () => {
  const { archive } = setUp().files;
  const name = 'long'.repeat(20);
  const run = runOf('dev', name, `${fitName(name, 48)}-1`);
  await archive.change({ ...APP, name }, async () => [{ run, files: {} }]);
  expect(await archive.find(run.metadata)).toEqual(run);
});

it('streams an archived log in small pieces from any offset, and yields none of a damaged one', async () => {
  const { files, objects } = setUp();
  const run = runOf('dev', 'app', 'app-1');
  const text = Buffer.alloc(5 * MIB, 'a line\n');
  const log = await files.archive.write(run, await contentOf(await compress(text)));
  const [stored] = objects.values();
  await files.archive.change(APP, async () => [{ run, files: { log } }]);
  const pieces: any[] = [];
  for await (const piece of files.readLog(run, MIB + 3)) pieces.push(piece);
  expect(Buffer.concat(pieces.map(({ bytes }) => bytes)).equals(text.subarray(MIB + 3))).toBe(true);
  expect(Math.max(...pieces.map(({ bytes }) => bytes.length))).toBeLessThan(MIB);
  expect(pieces.at(-1).next).toBe(text.length);
  stored![stored!.length - 1]! ^= 1;
  await expect(files.readLog(run).next()).rejects.toThrow(DamagedError);
});
