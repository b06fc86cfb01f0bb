import { STACKS } from '@terrapulse/api';
import { expect, it, onTestFinished } from 'vitest';
import { NameQuota } from '../objects/name-quota';
import { Permissions } from '../objects/permissions';
import { ChangeFeed } from './change-feed';
import { MAX_PENDING, notices } from './notices';

async function open(may = async () => true) {
  const [feed, ended] = [new ChangeFeed(), new AbortController()];
  onTestFinished(() => ended.abort());
  const sources = { watchProblem: async () => undefined, storageWarning: () => undefined };
  const stream = notices(
    { ...sources, feed, permissions: new Permissions({ may }, 'ann', new NameQuota()) },
    ended.signal,
  );
  const next = async () => (await stream.next()).value;
  expect(await next()).toEqual({ changed: 'everything' });
  const change = (name: string) => feed.publish({ topics: [name], about: { type: STACKS, namespace: 'a', name } });
  return { next, change };
}

it('names an object once however often it changed, and keeps no backlog for a slow reader', async () => {
  const { next, change } = await open();
  for (let count = 0; count <= MAX_PENDING; count++) change('app');
  expect(await next()).toEqual({ changed: ['app'] });
  for (let count = 0; count <= MAX_PENDING; count++) change(`app-${count}`);
  expect(await next()).toEqual({ changed: 'everything' });
});

it('names nothing while permissions cannot be checked, says why, and catches up afterwards', async () => {
  const answers = [() => Promise.reject(new Error('No review')), async () => true];
  const { next, change } = await open(() => answers[0]!());
  change('app');
  expect(await next()).toEqual({ changed: [], problem: { kind: 'failed', message: 'No review' } });
  answers.shift();
  expect(await next()).toEqual({ changed: 'everything' });
});
