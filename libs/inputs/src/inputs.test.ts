import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stackSpec } from '@terrapulse/api';
import { DEFAULT_LIMITS } from '@terrapulse/platform';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Inputs } from './inputs';

function setUp(limits = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'terrapulse-inputs-'));
  const inputs = new Inputs({
    cacheDir: join(dir, 'cache'),
    excludedPaths: [],
    limits: { ...DEFAULT_LIMITS, ...limits },
    trustsHost: true,
    network: {},
    secretKey: Buffer.from('key'),
    store: {} as any,
    onChange: vi.fn(),
    onWatchError: vi.fn(),
  });
  onTestFinished(() => inputs.stop().then(() => rmSync(dir, { recursive: true })));
  const resolve = (spec: object): any =>
    inputs.resolve({
      stack: { namespace: 'ns', name: 'app' },
      spec: stackSpec.parse(spec),
      requests: [],
      upstream: [],
    });
  return { dir, resolve };
}

it('fingerprints what is planned, and nothing else', async () => {
  const { resolve } = setUp();
  const inline = { 'main.tf': 'a', 'sub/main.tf': 'b' };
  const of = async (change: object) =>
    (await resolve({ source: { inline }, vars: { a: 1, b: 2 }, ...change })).fingerprint;
  const same = [
    { vars: { b: 2, a: 1 } },
    { path: './' },
    { approval: { mode: 'Auto' } },
    { timeouts: { plan: '5m' } },
    { backend: { lockTimeout: '1s' } },
  ];
  const different = [
    {},
    { vars: { a: '1', b: 2 } },
    { path: 'sub' },
    { workspace: 'prod' },
    { backend: { config: { key: 'a' } } },
    { deletionPolicy: 'Destroy' },
    { engine: { name: 'tofu' } },
    { source: { inline: { ...inline, x: '' } } },
  ];
  expect(new Set(await Promise.all([{}, ...same].map(of))).size).toBe(1);
  expect(new Set(await Promise.all(different.map(of))).size).toBe(different.length);
});

it.each([
  [{ sourceFiles: 1 }, 'more than 1 files'],
  [{ sourceBytes: 2048 }, 'more than 2 KiB'],
])('refuses a source past %o', async (limits, message) => {
  const { dir, resolve } = setUp(limits);
  for (const name of ['a.tf', 'b.tf']) writeFileSync(join(dir, name), 'x'.repeat(2000));
  const failure = await vi.waitUntil(async () => (await resolve({ source: { directory: dir } })).failure, 30_000);
  expect(failure).toMatchObject({ reason: 'LimitExceeded', message: expect.stringContaining(message) });
});

it('refuses a source that is too large to store', async () => {
  const resolved = await setUp({ packedSourceBytes: 1024 }).resolve({
    source: { inline: { 'main.tf': randomBytes(4000).toString('hex') } },
  });
  await expect(resolved.snapshot()).rejects.toMatchObject({ failure: { reason: 'LimitExceeded' } });
});
