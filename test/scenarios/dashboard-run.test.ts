import type { Locator, Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { button, region, shows, showsState } from '../support/browser';
import { expectReadable } from '../support/page-checks';
import { sharedDashboard } from '../support/shared-serve';
import { autoStack, running, TRIVIAL, waitForFile } from '../support/stacks';
import { until } from '../support/wait';

const MANUAL = { approval: {} };
const NO_RETRY = { retry: { limit: 0 } };
const SCREENS = [
  { width: 1280, height: 800 },
  { width: 320, height: 568 },
];

const { machine, open } = sharedDashboard();

const runsOf = async (stack: string) => (await machine.runNames()).filter((name) => name.startsWith(`${stack}-`));
const waitFor = (gate: string) => waitForFile(`${machine.dir}/${gate}`);
const gated = (name: string, gate: string, fields = '') => `resource "terraform_data" "${name}" {
    ${fields}
    provisioner "local-exec" { command = "${waitFor(gate)}" }
  }\n`;

/**
 * Resolves to true if a click at the element's centre would hit the element, which means that the element is neither
 * covered nor off screen.
 */
function isOnScreen(target: Locator): Promise<boolean> {
  return target.evaluate((element: any) => {
    const { x, y, width, height } = element.getClientRects()[0];
    return element.contains(element.ownerDocument.elementFromPoint(x + width / 2, y + height / 2));
  });
}

async function cancelRun(page: Page) {
  await button(page, 'Cancel').click();
  await button(page, 'Cancel the Run').click();
  await showsState(page, 'Cancelled');
}

it('shows the last log lines as soon as the Run fails, and links the suggested fix to the log', async () => {
  const module = running(`${waitFor('fail')}; echo last $((6 * 7)); exit 1`);
  await machine.apply(autoStack('late', module, NO_RETRY));
  const page = await open('/');
  await page.goto(new URL('/runs/default/late-1?tab=log', page.url()).href);
  await shows(region(page, 'Log'), 'Executing');
  const following = machine.start('logs', 'late-1', '--follow');
  // This holds back one response that has no new log lines, and delivers it only after the Run has failed.
  let deliver: (() => Promise<void>) | undefined;
  await page.route('**/log?*', async (route) => {
    if (deliver) return route.continue();
    const response = await route.fetch();
    if ((await response.body()).length > 0) return route.fulfill({ response });
    deliver = () => route.fulfill({ response });
  });
  await until(() => deliver);
  machine.write('fail', '');
  await showsState(page, 'Failed');
  await deliver!();
  await shows(region(page, 'Log'), '(local-exec): last 42');
  await until(() => isOnScreen(region(page, 'Log').locator('.number').last()));
  expect((await following.finished).stdout).toContain('(local-exec): last 42');

  await machine.apply(autoStack('typo', 'output "a" { value = var.nope }', NO_RETRY));
  await page.goto(new URL('/runs/default/typo-1', page.url()).href);
  await region(page, 'Failure').getByRole('link', { name: 'the log' }).click();
  await shows(region(page, 'Log'), 'var.nope');
});

it('scrolls each search match into view, in a log and in a plan', async () => {
  const lines = Array.from({ length: 200 }, (_, n) =>
    n % 90 === 80 ? `${'wide '.repeat(80)}needle${n}` : `line ${n}`,
  );
  const file = machine.write('lines.txt', lines.join('\n'));
  const module = `resource "terraform_data" "a" {
      input = file("${file}")
      provisioner "local-exec" { command = "cat ${file}; exit 1" }
    }`;
  await machine.apply(autoStack('search', module, NO_RETRY));
  await machine.reaches('search', 'ApplyFailed');
  const page = await open('/runs/default/search-1');
  const matchIn = (text: string) => page.locator('.line.current', { hasText: text }).locator('mark');
  for (const [tab, screen] of SCREENS.flatMap((screen) => ['Log', 'Plan'].map((tab) => [tab, screen] as const))) {
    await page.setViewportSize(screen);
    await button(page, tab).click();
    await region(page, new RegExp(`^${tab}`)).waitFor();
    await page.getByRole('searchbox').fill('');
    await page.getByRole('searchbox').fill('needle');
    await until(() => isOnScreen(matchIn('needle80')));
    await page.getByRole('searchbox').press('Enter');
    await until(() => isOnScreen(matchIn('needle170')));
  }
});

it('keeps the plan visible beside twelve warnings, and disables Approve until the plan has been on screen', async () => {
  const checks = Array.from(
    { length: 12 },
    (_, n) => `check "c${n}" {
      assert {
        condition     = var.size == 0
        error_message = "Rule ${n} is broken. ${'It has a long explanation. '.repeat(6)}"
      }
    }`,
  );
  await machine.apply(autoStack('warned', [TRIVIAL, 'variable "size" { default = 1 }', ...checks].join('\n'), MANUAL));
  const page = await open('/runs/default/warned-1');
  await until(() => isOnScreen(region(page, /^Plan/).getByRole('button').first()));
  await page.getByText('12 warnings', { exact: true }).click();
  expect(await page.getByRole('listitem').filter({ hasText: 'is broken' }).count()).toBe(12);
  expect(await isOnScreen(region(page, /^Plan/).getByRole('button').first())).toBe(true);
  await expectReadable(page, 'run-warnings-open');
  await button(page, 'Approve').click();
  await shows(page.getByRole('dialog'), 'This Run has 12 warnings');

  await page.setViewportSize({ width: 320, height: 400 });
  await page.goto(new URL('/runs/default/warned-1?tab=plan', page.url()).href);
  await shows(region(page, /^Plan/), 'terraform_data.a');
  expect(await button(page, 'Approve').isDisabled()).toBe(true);
  await region(page, /^Plan/).scrollIntoViewIfNeeded();
  await until(() => button(page, 'Approve').isEnabled());
});

it('links a superseded Run to its successor and to the newest Run', async () => {
  const edit = async (number: number) => {
    await machine.apply(autoStack('edited', `resource "terraform_data" "v${number}" {}`, MANUAL));
    await until(async () => (await machine.run(`edited-${number}`))?.status?.phase === 'AwaitingApproval');
  };
  await edit(1);
  const page = await open('/runs/default/edited-1');
  await edit(2);
  await shows(page, 'Run edited-2 followed it.');
  await edit(3);
  await shows(page, 'Run edited-2 followed it, and the newest is edited-3.');
  await page.getByRole('link', { name: 'edited-2' }).click();
  await page.getByRole('heading', { name: 'edited-2' }).waitFor();
  await page.getByRole('link', { name: 'edited-3' }).click();
  await showsState(page, 'Awaiting approval');
});

it('runs a suspended Stack again as a one-off Run, and says so', async () => {
  await machine.apply(autoStack('paused', running('exit 1'), NO_RETRY));
  await machine.reaches('paused', 'ApplyFailed');
  await machine.cli('suspend', 'paused');
  const page = await open('/runs/default/paused-1');
  await button(page, 'Run again').click();
  await shows(page.getByRole('dialog'), 'The Stack is suspended, and stays so');
  await button(page, 'Run').click();
  await showsState(page, 'Awaiting approval');
  expect(page.url()).toMatch(/\/paused-run-\w+$/);
  expect((await machine.stack('paused')).spec.suspend).toBe(true);
});

it('warns that "Run again" applies without review, and starts nothing if the page showed no such warning', async () => {
  await machine.apply(autoStack('auto', running('exit 1'), NO_RETRY));
  await machine.reaches('auto', 'ApplyFailed');
  const page = await open('/runs/default/auto-1');
  await button(page, 'Run again').click();
  await shows(page.getByRole('dialog'), 'the new plan is applied without review');
  await expectReadable(page, 'run-again-auto');
  // When the page has warned the user that the plan will be applied without review, the page sets the field
  // `unreviewed` in its request. The test removes that field, to imitate a page that was loaded while the Stack was
  // still in Manual mode.
  await page.route(
    '**/again',
    (route) => route.continue({ postData: { ...route.request().postDataJSON(), unreviewed: undefined } }),
    { times: 1 },
  );
  await button(page, 'Run and apply').click();
  await shows(page.getByRole('alert'), 'would now apply without review. Nothing was started.');
  expect(await runsOf('auto')).toEqual(['auto-1']);
  await button(page, 'Run and apply').click();
  await until(async () => (await machine.run('auto-2'))?.status?.approver === 'approval.mode=Auto');
});

it('starts only one Run for a double click, or for a request that arrives several times', async () => {
  await machine.apply(autoStack('twice', 'output "a" { value = 1 }'));
  await machine.reaches('twice', 'Succeeded');
  const page = await open('/stacks/default/twice');
  const act = async (label: string, answer: string) => {
    await button(page, label).dblclick();
    const sent = page.waitForRequest((request) => request.method() === 'POST');
    await button(page, answer).dblclick();
    const request = await sent;
    const { authorization } = request.headers();
    const repeat = async () =>
      (await fetch(request.url(), { method: 'POST', headers: { authorization }, body: request.postData() })).json();
    const [first, second] = await Promise.all([repeat(), repeat()]);
    expect(second).toEqual(first);
    await page.getByRole('heading', { name: first.run }).waitFor();
    await showsState(page, 'Succeeded');
    return first.run;
  };
  const made = [await act('Plan now', 'Plan'), await act('Run again', 'Run')];
  expect((await runsOf('twice')).sort()).toEqual(['twice-1', ...made].sort());
});

it('lists all 241 resources of a cancelled apply, and can filter and search them', async () => {
  const module = `resource "terraform_data" "early" { count = 60 }
    ${gated('held', 'never', 'depends_on = [terraform_data.early]')}
    resource "terraform_data" "late" {
      count      = 180
      depends_on = [terraform_data.held]
    }`;
  await machine.apply(autoStack('large', module));
  const page = await open('/runs/default/large-1');
  const timeline = region(page, 'Timeline');
  const rows = timeline.locator('.span', { hasText: 'terraform_data.' });
  await shows(timeline, 'terraform_data.held · create, running');
  await cancelRun(page);
  await until(async () => (await rows.count()) === 241);
  expect((await machine.run('large-1')).status.resources.items.length).toBeLessThan(241);
  expect(await rows.first().innerText()).toContain('terraform_data.held');
  await button(page, 'Not started 180').click();
  await until(async () => (await rows.count()) === 180);
  await page.getByRole('searchbox').fill('late[179]');
  await until(async () => (await rows.count()) === 1);
  await shows(rows, 'terraform_data.late[179] · create, not started');
  await expectReadable(page, 'run-resources-filtered');
});

it('shows that a half-replaced resource is destroyed and not yet created again, and says how to continue', async () => {
  const database = (input: string) => `resource "terraform_data" "db" { triggers_replace = ${input} }\n`;
  await machine.apply(autoStack('half', database('1')));
  await machine.reaches('half', 'Succeeded');
  await machine.apply(autoStack('half', database('terraform_data.held.id') + gated('held', 'never')));
  const page = await open('/runs/default/half-2');
  await shows(region(page, 'Timeline'), 'terraform_data.held · create, running');
  await shows(region(page, 'Timeline'), 'terraform_data.db · Destroyed, not yet created again');
  await cancelRun(page);
  await shows(region(page, 'Timeline'), 'terraform_data.db · Destroyed, not yet created again');
  await shows(region(page, 'Timeline'), '0 of 2 done, 1 half done');
  await shows(region(page, 'Failure'), 'Run again button');
  await expectReadable(page, 'run-half-done');
});
