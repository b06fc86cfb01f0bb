import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { toCrdSchema } from './crd-schema';
import { fitName, NAME_PATTERN, runName, runNumber } from './names';
import { durationMs, failure, formatDuration, parseFailure, satisfiesVersion } from './reasons';
import { parseStackSpec } from './validate';

describe('durations', () => {
  it.each([
    ['90s', 90_000],
    ['1h30m', 5_400_000],
    ['1.5s', 1500],
    ['1m500ms', 60_500],
  ])('reads %s', (text, ms) => {
    expect(durationMs(text)).toBe(ms);
  });

  it.each(['', '10', '1d', '-1s', '1 s'])('refuses "%s"', (text) => {
    expect(() => durationMs(text)).toThrow('is not a duration');
  });

  it('writes them to about two figures', () => {
    const written = [40, 999.7, 1234, 9960, 59_600, 250_000, 7_500_000, 259_200_000].map(formatDuration);
    expect(written).toEqual(['40ms', '1s', '1.2s', '10s', '1m', '4m10s', '2h5m', '3d']);
  });
});

it('fits long names, and keeps them valid and apart', () => {
  const long = `${'a'.repeat(52)}.-${'b'.repeat(100)}`.replace('.-', '.');
  const names = [fitName(`${long}1`), fitName(`${long}2`), runName(long, 12_345)];
  expect(new Set(names).size).toBe(3);
  for (const name of names) expect([name.length <= 63, NAME_PATTERN.test(name)]).toEqual([true, true]);
  expect([fitName('short'), runNumber(long, runName(long, 12_345)), runNumber('app', 'fix-2026')]).toEqual([
    'short',
    12_345,
    0,
  ]);
});

it("bounds a failure, and takes no agent's word for a reason or a stage", () => {
  const { message, evidence } = failure('PlanFailed', { message: 'x'.repeat(1e6), evidence: Array(500).fill('e') });
  expect([message.length, evidence.length]).toEqual([2000, 20]);
  expect(parseFailure({ reason: 'constructor', message: 'm' })).toBeUndefined();
  expect(parseFailure({ reason: 'PlanFailed', stage: 'nope', message: 'm', evidence: [1, 'e'] })).toMatchObject({
    stage: 'plan',
    evidence: ['e'],
  });
});

it('refuses to generate a CRD from a schema that is not structural', () => {
  for (const field of [z.unknown(), z.union([z.string(), z.number()])]) {
    expect(() => toCrdSchema(z.object({ field }))).toThrow('A CRD cannot hold this schema');
  }
});

it.each(['../x.tf', '/x.tf', 'a/../../x.tf', '', './main.tf', 'main.tf/x'])('refuses the inline file "%s"', (name) => {
  const result = parseStackSpec({ source: { inline: { 'main.tf': '', [name]: '' } } });
  expect(result).toMatchObject({
    valid: false,
    problems: [{ path: ['spec', 'source', 'inline', expect.any(String)] }],
  });
});

it.each([
  ['>= 1.9', ['1.9.0', '1.11.5', '2.0.0'], ['1.8.9']],
  ['~> 1.9', ['1.9.0', '1.11.5'], ['1.8.9', '2.0.0']],
  ['~> 1.9.1', ['1.9.1', '1.9.8-beta1'], ['1.9.0', '1.10.0']],
  ['> 1.5, != 1.6.0, <= 1.7', ['1.5.1', '1.7.0'], ['1.5.0', '1.6.0', '1.7.1']],
  ['1.5.7', ['1.5.7'], ['1.5.8', 'unknown']],
])('holds versions to %s', (constraint, good, bad) => {
  expect([...good, ...bad].filter((version) => satisfiesVersion(version, constraint))).toEqual(good);
});
