import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { join } from 'node:path';
import { brotliCompressSync, brotliDecompressSync, constants, gunzipSync, inflateRawSync } from 'node:zlib';
import type { Store } from '@terrapulse/platform';
import { migrateHeaderV1 } from '@terrapulse/storage';
import { releaseDir, ROOT, VERSION } from '@terrapulse/tools';
import { expect } from 'vitest';
import { nameOf, objectsIn, openAll } from './contents';

export const RECORDING = process.env['TERRAPULSE_RECORD_RELEASE'] === '1';

/**
 * The name of the fixture file for each platform. The local fixture is the SQLite database, and the cluster fixture is
 * a JSON list of the namespace's objects.
 */
const FILES = { local: 'terrapulse.db.br', cluster: 'objects.json.br' };
type Platform = keyof typeof FILES;

/**
 * A pattern that matches the start of a deflated entry in a zip file, up to the entry's compression method. It is
 * needed to look inside saved plans, which are zip files.
 */
const DEFLATED_ENTRY = 'PK\x03\x04.{4}\x08\0';

const contentsFile = (version: string, platform: Platform) => join(releaseDir(version), `${platform}-contents.json`);

export function fixtureOf(version: string, platform: Platform) {
  return {
    bytes: brotliDecompressSync(readFileSync(join(releaseDir(version), FILES[platform]))),
    /** The data that the recorded release read from this fixture, using that release's own code. */
    contents: JSON.parse(readFileSync(contentsFile(version, platform), 'utf8'), withCurrentHeaders),
  };
}

/**
 * A reviver for `JSON.parse`. Release 0.1.0 had an older format for the header of a snapshot (a Run's stored inputs).
 * This converts each old header to the form that the current code returns.
 */
function withCurrentHeaders(key: string, value: any) {
  if (!['snapshot', 'applied'].includes(key) || !value?.backend) return value;
  const { source, ...header } = value;
  return JSON.parse(JSON.stringify({ ...migrateHeaderV1(header), source }));
}

/** Saves `bytes`, a dump of `store`, as this release's fixture. Fails if `privateTextIn` finds anything in it. */
export async function saveFixture(
  platform: Platform,
  bytes: Buffer,
  store: Store,
  paths: string[] = [],
): Promise<void> {
  const objects = await objectsIn(store);
  const { contents, unread } = await openAll(store, objects);
  expect(unread, 'Teach test/releases/contents.ts to read these').toEqual([]);
  const mentions = (name: string, content: Buffer) => privateTextIn(content, paths).map((text) => `${name}: ${text}`);
  const inObjects = objects.flatMap((object) =>
    Object.values<string>({ ...(object.kind === 'Secret' && object.data), ...object.binaryData }).flatMap((value) =>
      mentions(nameOf(object), Buffer.from(value, 'base64')),
    ),
  );
  expect([...mentions('the file', bytes), ...inObjects]).toEqual([]);
  mkdirSync(releaseDir(VERSION), { recursive: true });
  // The file contains each state twice, as the current state and as a version in the state's history. The compression
  // window spans the whole file, so the second copy takes almost no extra space.
  const params = { [constants.BROTLI_PARAM_LGWIN]: 24, [constants.BROTLI_PARAM_QUALITY]: 9 };
  writeFileSync(join(releaseDir(VERSION), FILES[platform]), brotliCompressSync(bytes, { params }));
  writeFileSync(contentsFile(VERSION, platform), `${JSON.stringify(contents, null, 2)}\n`);
}

/** Returns which of these the content has: a private key, this machine's name, a path on this machine, or any of `paths`. */
export function privateTextIn(content: Buffer, paths: string[]): string[] {
  const unwanted = ['PRIVATE KEY', ROOT, `${homedir()}/`, `"${hostname()}"`, ...paths];
  return layersOf(content).flatMap((layer) => unwanted.filter((text) => layer.includes(text)));
}

/**
 * Returns the content, followed by everything that can be decompressed from it. That covers the entries of a zip, and a
 * gzip that begins at the first byte or, as in a Run's stored inputs, after the first line.
 */
function layersOf(content: Buffer): Buffer[] {
  const leniently = { finishFlush: constants.Z_SYNC_FLUSH };
  const gzip = [0, content.indexOf('\n') + 1].find((at) => content.toString('hex', at, at + 3) === '1f8b08');
  if (gzip !== undefined) return [content, ...layersOf(gunzipSync(content.subarray(gzip), leniently))];
  const entries = [...content.toString('latin1').matchAll(new RegExp(DEFLATED_ENTRY, 'gs'))].map(({ index }) => {
    const start = index + 30 + content.readUInt16LE(index + 26) + content.readUInt16LE(index + 28);
    return inflateRawSync(content.subarray(start), leniently);
  });
  return [content, ...entries];
}
