import { StoreError } from '@terrapulse/platform';
import { expect, it } from 'vitest';
import { findPullRequest } from './pull-requests';

it.each([
  ['UnknownKind', "Upgrade Terrapulse's chart"],
  ['Forbidden', 'viewer role'],
] as const)('says what to do if the cluster answers %s for PullRequests', async (code, advice) => {
  const connection: any = { store: { list: () => Promise.reject(new StoreError(code, 'refused')) } };
  await expect(findPullRequest(connection, '7')).rejects.toThrow(advice);
});
