import { expect, it } from 'vitest';
import { fixParts, type FixSubject } from './links';

const APP = { namespace: 'team', stack: 'app', run: 'app-2', otherRuns: ['app-1'] };

const asMarkdown = (fix: string, subject: FixSubject) =>
  fixParts(fix, subject)
    .map((part) =>
      part.type === 'link' ? `[${part.text}](${part.href})` : part.type === 'text' ? part.text : `\`${part.text}\``,
    )
    .join('');

it.each([
  ['See; `terrapulse logs app -n team` has it.', 'See; [the log](/runs/team/app-2?tab=log) has it.'],
  ['`terrapulse logs NAME` has it.', '[The log](/runs/team/app-2?tab=log) has it.'],
  ['Wait. `terrapulse why app-1 -n team` says.', 'Wait. [The page of Run app-1](/runs/team/app-1) says.'],
  ['Or `terrapulse why app` says.', 'Or [the page of Stack app](/stacks/default/app) says.'],
  ['Then run `terrapulse approve app -n team`.', 'Then use [the Approve button](/runs/team/app-2?tab=plan).'],
  ['Run `terrapulse retry app -n team`.', 'Use [the Run again button](/runs/team/app-2).'],
  ['Run `terrapulse recover app -n team`.', 'Use [the Recover button](/stacks/team/app).'],
])('replaces the command with a link in "%s"', (fix, linked) => {
  expect(asMarkdown(fix, APP)).toBe(linked);
});

it.each([
  'Run `terrapulse abandon app -n team`.',
  'Run `terrapulse state unlock app --id 7 -n team`.',
  'Run `terrapulse run app --destroy -n team`.',
  'Run `terrapulse recover app -n team` again with --id.',
  'Run `terrapulse approve other -n team`.',
])('leaves a command unlinked if no page or button can replace it: "%s"', (fix) => {
  expect(asMarkdown(fix, APP)).toBe(fix);
});

it("does not link to buttons that a preview's page lacks", () => {
  const fix = 'Run `terrapulse retry NAME` or `terrapulse approve NAME`.';
  expect(asMarkdown(fix, { ...APP, isPreview: true })).toBe(fix);
});

it('does not link to a log if the Stack has no Run yet', () => {
  expect(asMarkdown('`terrapulse logs NAME`', { namespace: 'team', stack: 'app' })).toBe('`terrapulse logs NAME`');
});
