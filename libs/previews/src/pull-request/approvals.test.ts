import { expect, it } from 'vitest';
import { approvalsOf } from './approvals';
import { commandsIn } from './commands';

const review = (user: string, more: object = {}): any => ({
  user,
  decision: 'approved',
  commit: 'head',
  at: '2026-01-01T01:00:00+01:00',
  canWrite: true,
  ...more,
});
const judge = (reviews: any[], more: object = {}) =>
  approvalsOf({
    merged: { author: 'Ann', head: 'head' } as any,
    previewed: 'head',
    reviews,
    contributors: ['pusher'],
    login: 'bot',
    ...more,
  });

it('counts the approvals of the merged commit by others who may write', () => {
  const objection = review('eve', { decision: 'changes-requested', canWrite: false });
  expect(judge([review('ann'), review('bob'), review('old', { commit: 'earlier' }), objection])).toEqual({
    approvals: [{ user: 'bob', at: '2026-01-01T00:00:00.000Z' }],
  });
});

it.each([
  ['no review', [], {}, 'without an approval'],
  ["the author's own", [review('ann')], {}, 'opened it or pushed to it'],
  ["a pusher's", [review('pusher')], {}, 'opened it or pushed to it'],
  ["Terrapulse's own account's", [review('bot')], {}, 'the account that Terrapulse uses'],
  ["a reader's", [review('eve', { canWrite: false })], {}, 'no write access'],
  ['one of an unknown commit', [review('bob', { commit: undefined })], {}, 'earlier commit'],
  [
    'one beside a request for changes',
    [review('bob'), review('cy', { decision: 'changes-requested' })],
    {},
    'cy requested changes',
  ],
  [
    'one of a commit that was never previewed',
    [review('bob')],
    { previewed: 'earlier' },
    'before it could be previewed',
  ],
])('refuses %s', (_, reviews, more, why) => {
  expect(judge(reviews, more)).toEqual({ approvals: [], refusal: expect.stringContaining(why) });
});

it.each([
  ['terrapulse plan', ['']],
  ['  /Terrapulse  plan \r\nThanks', ['']],
  ['!replan', ['']],
  ['terrapulse plan -destroy', ['-destroy']],
  ['> terrapulse plan', []],
  ['Please do not\nterrapulse plan', []],
  ['terrapulse planning is slow', []],
])('reads the comment %j', (body, found) => {
  expect(commandsIn([{ id: 1, author: 'ann', body } as any]).map(({ argument }) => argument)).toEqual(found);
});
