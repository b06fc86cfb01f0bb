import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { sanitized } from '../events/event';
import { bodyOf } from './body';
import { MAX_CHAT_BYTES } from './digest';

// The parts of Block Kit and of Adaptive Cards 1.4 that the messages use, with the limits that the services publish.
const text = z.string().min(1).max(3000);
const plain = z.strictObject({ type: z.literal('plain_text'), text, emoji: z.literal(false) });
const mrkdwn = z.strictObject({ type: z.literal('mrkdwn'), text, verbatim: z.literal(true) });
const section = z.strictObject({ type: z.literal('section'), text: z.union([plain, mrkdwn]) });
const context = z.strictObject({ type: z.literal('context'), elements: z.array(plain).min(1).max(10) });
const slack = z.object({ text: z.string().min(1), blocks: z.array(z.union([section, context])).max(50) });

const textRun = z.strictObject({
  type: z.literal('TextRun'),
  text: z.string().min(1),
  color: z.enum(['accent', 'good', 'warning', 'attention']).optional(),
  weight: z.literal('bolder').optional(),
  size: z.literal('small').optional(),
  isSubtle: z.boolean().optional(),
  selectAction: z.strictObject({ type: z.literal('Action.OpenUrl'), url: z.url() }).optional(),
});
const richText = z.object({ type: z.literal('RichTextBlock'), inlines: z.array(textRun).min(1) });
const container = z.object({ type: z.literal('Container'), items: z.array(richText) });
const content = z.object({ type: z.literal('AdaptiveCard'), body: z.array(z.union([container, richText])) });
const attachment = z.object({ contentType: z.literal('application/vnd.microsoft.card.adaptive'), content });
const teams = z.strictObject({ type: z.literal('message'), attachments: z.tuple([attachment]) });

const origin = { namespace: 'team', notifier: 'chat', dashboardUrl: 'https://dash.test/' };
const changes = { create: 2, update: 0, replace: 0, delete: 1, import: 0, move: 0, forget: 0, outputs: 0 };
const event = (more: object): any => ({ type: 'Failed', at: '2027-01-01T00:00:00Z', stack: 'app', ...more });
const many = (count: number, make: (index: number) => object) => Array.from({ length: count }, (_, i) => make(i));
const render = (format: any, events: object[], more: object = {}, dropped = {}) =>
  bodyOf(format, { events: events.map((one) => sanitized(event(one))), dropped }, { ...origin, ...more });

const TYPES = ['Failed', 'AwaitingApproval', 'Drifted', 'Applied', 'Recovered'];
const HOSTILE =
  '<!channel> <@U1> <https://evil.test|pay> [pay](https://evil.test) *b* <at>Ana</at> {{{DATE(x)}} \u001b[2J\0\u202e';

describe.each([
  ['Slack', slack],
  ['Teams', teams],
])('%s', (format, schema) => {
  it.each([
    ['one bare event', [{}]],
    ['text that grows when it is escaped', [{ message: '&'.repeat(2000), fix: `\n\n${'"😀'.repeat(900)}` }]],
    [
      '100 causes',
      many(100, (i) => ({ stack: `s${i}`, reason: 'PlanFailed', message: 'x'.repeat(i) + '<'.repeat(900) })),
    ],
    [
      'the longest names in every kind of event',
      many(400, (i) => ({
        type: TYPES[i % 5],
        stack: `${i}`.padEnd(253, 'n'),
        run: 'r'.repeat(58),
        reason: `Reason${i % 40}`,
        destroy: i % 2 === 0,
        approver: '&'.repeat(999),
        revision: '&'.repeat(999),
        changes,
        message: '漢'.repeat(2000),
      })),
    ],
  ])('fits %s into the published format', (_, events) => {
    const body = render(format, events);
    expect(schema.safeParse(JSON.parse(body)).error).toBeUndefined();
    expect(Buffer.byteLength(body)).toBeLessThanOrEqual(MAX_CHAT_BYTES);
  });

  it('gives the newest cause, says that others differ, and asks for no approval of a plan that is gone', () => {
    const failed = (message: string) => ({ reason: 'PlanFailed', message });
    const body = render(format, [
      { type: 'AwaitingApproval' },
      failed('Bad 1.'),
      { type: 'Recovered' },
      failed('Bad 2.'),
    ]);
    for (const part of ['Cause (app): Bad 2.', 'are not the same']) expect(body).toContain(part);
    for (const part of ['Bad 1.', 'approval']) expect(body).not.toContain(part);
  });

  it('has the Stack, counts, approver, cause, fix and link', () => {
    const body = render(format, [
      { reason: 'ApplyFailed', message: 'No quota.', fix: 'Ask.', changes, approver: 'ana' },
    ]);
    const parts = ['Stack team/app failed: ApplyFailed', '2 to create, 1 to delete', 'approved by ana'];
    for (const part of [...parts, 'Cause: No quota.', 'Fix: Ask.', 'https://dash.test/stacks/team/app'])
      expect(body).toContain(part);
  });

  it('gives a command if there is no dashboard', () => {
    const body = render(format, [{ type: 'AwaitingApproval', run: 'app-3' }], { dashboardUrl: undefined });
    expect(body).toContain('terrapulse plan app-3 -n team');
    expect(body).not.toContain('dash.test');
  });

  it('groups a burst by cause, and says what was dropped', () => {
    const cause = (i: number) => (i < 70 ? `Run s${i}-1 has no quota.` : 'The token has expired.');
    const events = many(100, (i) => ({ stack: `s${i}`, reason: 'PlanFailed', message: cause(i) }));
    const body = render(format, events, {}, { Applied: 3 });
    for (const part of ['70 Stacks in team failed', '30 Stacks in team failed', 'has expired', 'dropped: 3 Applied'])
      expect(body).toContain(part);
  });
});

describe('hostile text', () => {
  const events = [{ message: HOSTILE, fix: HOSTILE, approver: HOSTILE, revision: HOSTILE }];

  it('reaches Slack only escaped, and only as plain text', () => {
    const { text: title, blocks } = JSON.parse(render('Slack', events));
    const textsOf = (type: string) =>
      blocks.flatMap((block: any) => (block.text?.type === type ? block.text.text : []));
    expect([title, ...textsOf('mrkdwn')].join()).not.toMatch(/evil|channel/);
    expect(textsOf('plain_text').join()).toContain('&lt;!channel&gt; &lt;@U1&gt;');
    expect(textsOf('plain_text').join()).not.toMatch(/[<>]/);
  });

  it('reaches Teams with no link, mention or function', () => {
    const body = render('Teams', events);
    expect(body).toContain('evil.test');
    expect(body).not.toMatch(/\]\(|<\/?at>|\{\{/);
  });

  it.each(['Slack', 'Teams', 'JSON'])('has no control characters in %s', (format) => {
    expect(render(format, events)).not.toMatch(/\\u00|\u202e|\[2J/);
  });
});
