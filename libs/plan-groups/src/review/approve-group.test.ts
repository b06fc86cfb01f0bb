import { StoreError } from '@terrapulse/platform';
import { expect, it } from 'vitest';
import { approveGroup } from './approve-group';

/** Approves the plans of `names`. `dependsOn` may have other Stacks too. A Stack named `old-…` is destroyed. */
async function approve(names: string[], dependsOn: Record<string, string[]> = {}, errors: Record<string, any> = {}) {
  const written: Record<string, any> = {};
  const store: any = {
    get: async ({ kind }: any, metadata: any) =>
      kind === 'Stack'
        ? {
            metadata,
            spec: {
              destroy: metadata.name.startsWith('old-'),
              dependsOn: dependsOn[metadata.name]?.map((name) => ({ name })),
            },
          }
        : { metadata, spec: {}, status: { phase: 'AwaitingApproval', plan: { id: metadata.name } } },
    update: async (_: unknown, { metadata, spec }: any) => {
      if (errors[metadata.name]) throw new StoreError(errors[metadata.name], 'refused');
      written[metadata.name] = spec.approval.wave.after.map((one: any) => one.run + (one.required ? '!' : ''));
    },
  };
  const plans = names.map((name) => ({ namespace: 'ns', stack: name, run: name, planId: name }));
  const { waves, skipped } = await approveGroup(plans, { store, approver: 'ana' });
  return {
    waves: waves.map((wave) => wave.map(({ run }) => run)),
    skipped: skipped.map(({ plan }) => plan.run),
    after: written,
  };
}

it('starts with one plan, grows the waves, and has each wait for the one before', async () => {
  const { waves, after } = await approve(Array.from({ length: 60 }, (_, index) => `s${index}`));
  expect(waves.map((wave) => wave.length)).toEqual([1, 5, 25, 25, 4]);
  for (const [index, wave] of waves.entries())
    for (const name of wave) expect(after[name]).toEqual(waves[index - 1] ?? []);
});

it('puts a Stack in a later wave than its dependencies, even through a Stack outside the group', async () => {
  const { waves, after } = await approve(['app', 'db', 'net', 'x'], { app: ['between'], between: ['db'], db: ['net'] });
  expect(waves).toEqual([['net'], ['x', 'db'], ['app']]);
  expect(after['app']).toEqual(['x', 'net!', 'db!']);
});

it('destroys a Stack before its dependencies', async () => {
  const { waves } = await approve(['old-net', 'old-db', 'old-app'], { 'old-app': ['old-db'], 'old-db': ['old-net'] });
  expect(waves).toEqual([['old-app'], ['old-db'], ['old-net']]);
});

it('skips a forbidden plan and its dependants, and makes no plan wait for them', async () => {
  expect(await approve(['a', 'b', 'c', 'd'], { d: ['a'] }, { a: 'Forbidden' })).toEqual({
    waves: [['b'], ['c']],
    skipped: ['a', 'd'],
    after: { b: [], c: ['b'] },
  });
});

it('approves nothing more after a write whose outcome is unknown', async () => {
  expect(await approve(['a', 'b', 'c'], {}, { b: 'Unavailable' })).toMatchObject({
    waves: [['a']],
    skipped: ['b', 'c'],
  });
});
