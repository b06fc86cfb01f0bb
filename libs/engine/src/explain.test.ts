import { expect, it } from 'vitest';
import { explainFailure } from './explain';
import { Progress } from './progress';

it.each([
  [0, 'and the runner was healthy throughout'],
  [90_000, 'but the runner stood still for 1m30s, which may be why'],
])("vouches for the runner at a provider's deadline only if it never stood still (%i ms)", (longestPauseMs, health) => {
  const errors = [{ severity: 'error' as const, summary: 'context deadline exceeded', detail: '' }];
  const progress = Object.assign(new Progress(() => 0), { longestPauseMs });
  expect(explainFailure('apply', { code: 1, signal: null, text: [], errors }, progress).message).toContain(health);
});
