import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix, relative } from 'node:path';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { resolveUrl } from '../git/tree';
import { entriesAt } from '../module/watch-paths';
import { checkPaths, isOutside, resolveLinks } from './paths';

const SEEDED = { seed: 1, numRuns: 500 };

const pathOf = (...names: string[]) =>
  fc.array(fc.constantFrom(...names), { minLength: 1, maxLength: 4 }).map((steps) => steps.join('/'));

it('omits every symlink that the kernel would follow out of the source', async () => {
  const outer = realpathSync(mkdtempSync(join(tmpdir(), 'terrapulse-paths-')));
  onTestFinished(() => rmSync(outer, { recursive: true }));
  const target = pathOf('..', '..', '.', 'd', 'x', 'y', 'z');
  const seen = { placed: 0, leaveOnlyThroughAnother: 0 };
  const property = fc.asyncProperty(fc.record({ x: target, 'd/y': target, 'd/d/z': target }), async (links) => {
    const root = mkdtempSync(join(outer, 'case-'));
    mkdirSync(join(root, 'd/d'), { recursive: true });
    for (const [link, to] of Object.entries(links)) symlinkSync(to, join(root, link));
    const leaving = Object.keys(links).filter((link) => {
      try {
        return isOutside(relative(root, realpathSync.native(join(root, link))));
      } catch {
        return false;
      }
    });
    const places = await resolveLinks('it', new Map(Object.entries(links)));
    const looksInside = Object.entries(links).every(([link, to]) => !isOutside(posix.join(link, '..', to)));
    seen.placed += places.size;
    seen.leaveOnlyThroughAnother += Number(leaving.length > 0 && looksInside);
    expect(leaving.filter((link) => places.has(link))).toEqual([]);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 200, examples: [[{ x: 'd/y/..', 'd/y': '..', 'd/d/z': '.' }]] });
  expect(Math.min(seen.placed, seen.leaveOnlyThroughAnother)).toBeGreaterThan(0);
});

it('accepts paths exactly when all are normalized and none equals or contains another', () => {
  const path = fc.oneof({ arbitrary: pathOf('a', 'a.b', 'a-', '..a'), weight: 9 }, pathOf('a', '.', '..', ''));
  fc.assert(
    fc.property(fc.array(path, { maxLength: 5 }), (paths) => {
      const isPlain = paths.every((one) => one.split('/').every((name) => !['', '.', '..'].includes(name)));
      const clashes = paths.some((a, i) => paths.some((b, j) => i !== j && `${b}/`.startsWith(`${a}/`)));
      const check = expect(() => checkPaths('it', paths));
      (isPlain && !clashes ? check.not : check).toThrow();
    }),
    SEEDED,
  );
});

it('matches each watchPaths glob as its equivalent regular expression does', () => {
  const globs = pathOf('a', 'ab', '*', '**', '?', 'a*', '*b', '*a*', '?*b');
  fc.assert(
    fc.property(globs, fc.array(pathOf('a', 'b', 'ab', 'aab', 'bab')), (glob, paths) => {
      const steps = glob
        .split('/')
        .map((step) => (step === '**' ? '([^/]+/)*' : `${step.replaceAll('?', '[^/]').replaceAll('*', '[^/]*')}/`));
      const version: any = { entries: paths.map((path) => ({ path })), links: new Map() };
      expect(
        entriesAt(version, [glob], [])
          .map(({ path }) => path)
          .sort(),
      ).toEqual(paths.filter((path) => new RegExp(`^${steps.join('')}`).test(`${path}/`)).sort());
    }),
    SEEDED,
  );
});

it("resolves a submodule's relative URL against the parent repository's URL", () => {
  const steps = fc.array(fc.constantFrom('./', '../'), { minLength: 1, maxLength: 2 });
  const host = fc.constantFrom('https://example.com:8443/', 'ssh://git@example.com/', 'git@example.com:');
  fc.assert(
    fc.property(host, pathOf('a', 'b.git'), fc.constantFrom('', '/'), steps, (start, path, end, climb) => {
      const url = `${climb.join('')}sub.git`;
      expect(resolveUrl(url, `${start}team/${path}${end}`)).toBe(start + posix.join('team', path, url));
    }),
    SEEDED,
  );
});
