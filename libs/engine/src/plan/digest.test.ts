import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { scanJson } from '../output/json-scan';
import { digestChanges } from './digest';
import { digestModules, digestVersions } from './module-digest';
import { plannedOutputs } from './planned-outputs';

const jsonOf = (plan: object | string) => ({
  scan: (choose: any) => scanJson([Buffer.from(typeof plan === 'string' ? plan : JSON.stringify(plan))], choose),
});

it("digests a plan's changes, secret values and variables, but not its time or what it leaves alone", async () => {
  const digest = ({ timestamp = 't', password = 'a', size = 1, untouched = 1 }) =>
    digestChanges(
      jsonOf({
        timestamp,
        variables: { size: { value: size } },
        resource_changes: [
          {
            address: 'db.a',
            change: { actions: ['update'], before: { password: 'old', id: 1 }, after: { password, id: 1 } },
          },
          { address: 'db.b', change: { actions: ['no-op'], before: { untouched }, after: { untouched } } },
        ],
      }),
    );
  const usual = await digest({});
  expect(usual.map(({ subject, action, attributes }) => [subject, action, Object.keys(attributes!)])).toEqual([
    ['The variables', undefined, ['size']],
    ['db.a', 'update', ['password']],
  ]);
  expect(await digest({ timestamp: 'later', untouched: 2 })).toEqual(usual);
  expect((await digest({ password: 'b' }))[1]!.digest).not.toBe(usual[1]!.digest);
  expect((await digest({ size: 2 }))[0]!.digest).not.toBe(usual[0]!.digest);
});

it("digests local and downloaded modules and provider versions, but not git's files or the lock file's hashes", async () => {
  const digest = async ({ script = 'a', local = 'a', git = 'a', version = '1.0.0', hash = 'h1:a' }) => {
    const dir = mkdtempSync(join(tmpdir(), 'terrapulse-test-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    for (const [path, text] of Object.entries({
      '.terraform/modules/m/scripts/run.sh': script,
      '.terraform/modules/m/.git/index': git,
      'local/main.tf': local,
      '.terraform/modules/modules.json': JSON.stringify({
        Modules: [
          { Key: '', Dir: '.' },
          { Key: 'm', Dir: '.terraform/modules/m' },
          { Key: 'l', Dir: 'local' },
        ],
      }),
      '.terraform.lock.hcl': `provider "r/a/b" {\n version = "${version}"\n hashes = ["${hash}"]\n}\n`,
    })) {
      mkdirSync(dirname(join(dir, path)), { recursive: true });
      writeFileSync(join(dir, path), text);
    }
    return [await digestVersions(dir, 'tofu 1'), await digestModules(dir, { includesRoot: false })].map(
      (item) => item.digest,
    );
  };
  const usual = await digest({});
  expect(await digest({ git: 'b', hash: 'h1:b' })).toEqual(usual);
  expect((await digest({ version: '1.0.1' }))[0]).not.toBe(usual[0]);
  expect((await digest({ script: 'b' }))[1]).not.toBe(usual[1]);
  expect((await digest({ local: 'b' }))[1]).not.toBe(usual[1]);
});

it('gives planned outputs a placeholder for each unknown string, in the shape of the current value', async () => {
  const update = (change: object) => ({ actions: ['update'], ...change });
  const outputs = await plannedOutputs(
    jsonOf({
      output_changes: {
        same: { actions: ['no-op'], after: 1 },
        gone: { actions: ['delete'], before: 'x', after: null },
        ids: update({ before: ['a', 'b'], after_unknown: true }),
        part: update({ before: { id: 'a', port: 1 }, after: { zone: 'z' }, after_unknown: { id: true, port: true } }),
        list: update({ after: ['known', null], after_unknown: [false, true], after_sensitive: true }),
      },
    }),
    'net',
  );
  const placeholder = (place: string) => `(known after apply: net.${place})`;
  expect(JSON.parse(outputs)).toEqual({
    gone: { sensitive: false, value: null, unknown: false },
    ids: { sensitive: false, value: [placeholder('ids[0]'), placeholder('ids[1]')], unknown: true },
    part: { sensitive: false, value: { id: placeholder('part.id'), port: 1, zone: 'z' }, unknown: true },
    list: { sensitive: true, value: ['known', placeholder('list[1]')], unknown: true },
  });
  const large = '{"output_changes":{"n":{"actions":["create"],"after":12345678901234567891}}}';
  expect(await plannedOutputs(jsonOf(large), 'net')).toContain('12345678901234567891');
});
