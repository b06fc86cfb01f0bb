import { createHmac } from 'node:crypto';
import { rmSync } from 'node:fs';
import { CHECK_REQUESTED_AT_ANNOTATION, NOTIFIERS, STACKS } from '@terrapulse/api';
import { CONFIG_MAPS, modify, withAnnotations } from '@terrapulse/platform';
import { expect, it } from 'vitest';
import { certificateFor } from '../support/hosts';
import { Machine } from '../support/machine';
import { machineWithOpa } from '../support/opa';
import { inline, onInput, policyManifest, withInput } from '../support/policies';
import { notifierManifest, startReceiver } from '../support/receiver';
import { autoStack, list, secret, TRIVIAL, withReason } from '../support/stacks';
import { startTunnel } from '../support/tunnel';
import { until } from '../support/wait';

const TOKEN = 'a-signing-token';
const HOSTILE = '<!channel> <@U1> [pay](https://evil.test) {{DATE(2020-01-01T00:00:00Z)}}';
const ref = (name: string) => ({ namespace: 'default', name });
/** A Stack that fails without a runner, because a Secret of its own is missing. */
const lacking = (name: string) => autoStack(name, TRIVIAL, { varsFrom: [{ secretRef: { name: `${name}-vars` } }] });

async function setUp(machine = new Machine()) {
  const receiver = await startReceiver();
  const hook = (name: string) => secret(name, { address: `${receiver.urlOf(name)}\n`, token: TOKEN });
  const notifier = (name: string, spec: object = {}) => [hook(name), notifierManifest(name, spec)];
  const shows = (name: string, reason: string) =>
    until(async () => withReason(await machine.store.get(NOTIFIERS, ref(name)), reason));
  return { machine, receiver, hook, notifier, shows };
}

it("reports a Stack's life in every format, each event once", async () => {
  const { machine, receiver, hook, notifier } = await setUp();
  const [flag, watched] = [machine.write('flag', ''), machine.write('watched', 'one')];
  const module = `resource "terraform_data" "b" { input = file("${watched}") }
    locals { flag = "${flag}" }
    resource "terraform_data" "a" {
      lifecycle {
        precondition {
          condition     = !fileexists(local.flag)
          error_message = ${JSON.stringify(HOSTILE)}
        }
      }
    }`;
  const app = autoStack('app', module, {
    approval: { mode: 'Manual' },
    retry: { interval: '1s', maxInterval: '1s' },
    deletionPolicy: 'Destroy',
  });
  const { url } = await machine.serve(
    list(
      ...notifier('json', { stackSelector: { matchLabels: { team: 'a' } } }),
      ...notifier('slack', { format: 'Slack' }),
      ...notifier('teams', { format: 'Teams' }),
      hook('applies'),
      { ...app, metadata: { name: 'app', labels: { team: 'a' } } },
      lacking('other'),
    ),
  );
  const yaml = `apiVersion: terrapulse.dev/v1alpha1\nkind: Notifier\nmetadata: {name: applies}\nspec:\n  format: JSON\n  secretRef: {name: applies}\n  on: [Applied]\n`;
  expect((await machine.cli('apply', '-f', machine.write('on.yaml', yaml))).code).toBe(0);

  const failed = await receiver.hears('json', 'Failed app');
  expect(failed).toMatchObject({ reason: 'PlanFailed', url: `${url}/stacks/default/app`, fix: expect.any(String) });
  expect(failed.message).toContain(HOSTILE);
  await until(async () => (await machine.stack('app')).status.retry.failures >= 3);
  rmSync(flag);
  const waiting = await receiver.hears('json', 'AwaitingApproval app');
  expect(waiting).toMatchObject({ changes: { create: 2 }, url: `${url}/runs/default/${waiting.run}` });
  await machine.cli('approve', 'app', '--yes');
  await receiver.hears('json', 'Recovered app');
  const { approver } = (await machine.run(waiting.run)).status;
  expect(await receiver.hears('json', 'Applied app')).toMatchObject({ approver, changes: { create: 2 } });

  machine.write('watched', 'two');
  await modify(machine.store, STACKS, ref('app'), (stack) =>
    withAnnotations(stack, { [CHECK_REQUESTED_AT_ANNOTATION]: 'now' }),
  );
  expect(await receiver.hears('json', 'Drifted app')).toMatchObject({ changes: { update: 1 } });
  expect((await machine.cli('run', 'app', '--approve', '--wait', '--yes')).code).toBe(0);
  await machine.reaches('app', 'Succeeded');
  await machine.cli('delete', 'stack', 'app', '--yes');
  await until(() => ['json', 'applies'].every((path) => receiver.events(path).at(-1)?.destroy));

  // Whether the Stack's status ever shows the one-off plan as waiting depends on how soon the CLI approves it.
  const events = receiver.events('json').filter((one) => one.type !== 'AwaitingApproval' || one.trigger !== 'OneOff');
  expect(events.map(({ type }) => type).join(' ')).toBe(
    'Failed AwaitingApproval Applied Recovered Drifted Applied Recovered Applied',
  );
  expect(receiver.events('applies')).toMatchObject([
    { type: 'Applied' },
    { type: 'Applied', trigger: 'OneOff' },
    { type: 'Applied', approver: 'deletionPolicy=Destroy', changes: { delete: 2 }, command: 'terrapulse history app' },
  ]);
  for (const { headers, body } of receiver.requestsTo('json')) {
    const signed = `${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`;
    expect(headers['webhook-signature']).toBe(`v1,${createHmac('sha256', TOKEN).update(signed).digest('base64')}`);
  }

  const chat = (path: string) => receiver.bodies(path).join('\n');
  await until(() => ['slack', 'teams'].every((path) => chat(path).includes('Stack default/app was destroyed')));
  for (const path of ['slack', 'teams']) {
    for (const said of ['2 to create', `approved by ${approver}`, `${url}/runs/default/`, 'default/other failed'])
      expect(chat(path)).toContain(said);
    expect(chat(path)).not.toContain('token=');
  }
  expect(chat('slack')).toContain('&lt;!channel&gt; &lt;@U1&gt;');
  expect(chat('teams')).toContain('[pay] (https://evil.test) { {DATE');
});

it("reports a Policy's denial and its hold, but not a plan that only waits for a window", async () => {
  const { machine, receiver, notifier } = await setUp(machineWithOpa());
  const rules = inline(onInput('hold', 'risky') + onInput('deny', 'public'));
  const windows = [{ kind: 'Deny', schedule: '* * * * *', duration: '1h' }];
  await machine.serve(
    list(...notifier('json'), policyManifest('rules', { ...rules, windows }), autoStack('approved', withInput('fine'))),
  );
  await machine.reaches('approved', 'AwaitingWindow');
  const manual = { approval: { mode: 'Manual' } };
  await machine.apply(list(autoStack('held', withInput('risky')), autoStack('denied', withInput('public'), manual)));
  expect((await receiver.hears('json', 'AwaitingApproval held')).message).toContain('terraform_data.a is risky');
  expect(await receiver.hears('json', 'Failed denied')).toMatchObject({
    reason: 'PlanRejected',
    message: expect.stringContaining('terraform_data.a is public'),
    changes: { create: 1 },
  });
  expect(receiver.heard('json').sort()).toEqual(['AwaitingApproval held', 'Failed denied']);
});

it('gathers a burst, and shows an outage until it is over', async () => {
  const { machine, receiver, hook, notifier, shows } = await setUp();
  const serve = await machine.serve(lacking('old'));
  await machine.reaches('old', 'InputMissing');
  await machine.apply(
    list(notifierManifest('json', {}), ...notifier('slack', { format: 'Slack' }), ...notifier('slow')),
  );
  expect((await shows('json', 'InputMissing')).status.failure.message).toContain('Secret json');
  await until(() => serve.seen.stdout.includes('Notifier default/json: InputMissing'));
  await machine.apply(list(hook('json'), ...notifier('typo', { stackSelector: { matchLabels: { team: 'typo' } } })));
  await shows('json', 'Ready');
  expect((await shows('typo', 'Ready')).status.conditions[0].message).toContain('matches no Stack');

  receiver.answers['slow'] = 'hang';
  const names = Array.from({ length: 100 }, (_, index) => `burst-${index}`);
  await machine.apply(list(...names.map(lacking)));
  await until(() => receiver.heard('json').length >= 100 && receiver.bodies('slack').length > 0);
  expect(receiver.bodies('json').length).toBeLessThanOrEqual(5);
  expect(JSON.parse(receiver.bodies('slack')[0]!).text).toMatch(/^\d+ Stacks in default failed: InputMissing$/);

  receiver.answers['json'] = { status: 429, headers: { 'retry-after': '4' } };
  receiver.answers['slack'] = { status: 410, body: 'channel_is_archived' };
  await machine.apply(lacking('during-outage'));
  await shows('json', 'ReceiverUnreachable');
  expect((await shows('slack', 'ReceiverRefused')).status.droppedEvents).toBeGreaterThan(0);
  const why = (await machine.cli('why', 'slack')).stdout;
  expect(why).toMatch(/Evidence +410 Gone: channel_is_archived\nFix +Check that the webhook/);
  const metrics = await (await fetch(`${serve.url}/metrics`)).text();
  expect(metrics).toMatch(/^terrapulse_notifications_total\{format="Slack",result="dropped"\} [1-9]/m);
  expect(metrics).toMatch(/^terrapulse_stage_duration_seconds_count\{stage="notify"\} [1-9]/m);

  receiver.answers['json'] = receiver.answers['slack'] = undefined;
  await receiver.hears('json', 'Failed during-outage');
  const [limited, retry] = receiver.requestsTo('json').slice(-2);
  expect(retry!.at - limited!.at).toBeGreaterThanOrEqual(3990);
  expect(retry!.headers['webhook-id']).toBe(limited!.headers['webhook-id']);
  expect((await shows('json', 'Ready')).status.droppedEvents).toBe(0);
  expect(receiver.heard('json').sort()).toEqual([...names, 'during-outage'].map((name) => `Failed ${name}`).sort());

  const shown = JSON.stringify(await machine.store.list(NOTIFIERS)) + machine.read('.terrapulse/serve.log');
  expect(shown).toContain('dropped a message');
  for (const hidden of ['SECRET-PATH', receiver.address, TOKEN]) expect(shown).not.toContain(hidden);
});

it('delivers over HTTPS through a proxy, and sends nothing to a server that it does not trust', async () => {
  const [known, unknown] = [certificateFor('127.0.0.1'), certificateFor('127.0.0.1')];
  const [trusted, untrusted] = [await startReceiver('127.0.0.1', known), await startReceiver('127.0.0.1', unknown)];
  const proxy = await startTunnel(
    Object.fromEntries([trusted, untrusted].map(({ address }) => [address, Number(address.split(':')[1])])),
  );
  const { machine, shows } = await setUp(new Machine({ HTTPS_PROXY: proxy.url, SSL_CERT_FILE: known.caFile }));
  const notifiers = Object.entries({ trusted, untrusted }).flatMap(([name, { urlOf }]) => [
    secret(name, { address: urlOf(name), token: TOKEN }),
    notifierManifest(name, {}),
  ]);
  await machine.serve(list(...notifiers, lacking('app')));

  await trusted.hears('trusted', 'Failed app');
  const { failure } = (await shows('untrusted', 'ReceiverUnreachable')).status;
  expect(failure).toMatchObject({ evidence: ['DEPTH_ZERO_SELF_SIGNED_CERT'], hint: expect.stringContaining('CAs') });
  expect(untrusted.requestsTo('untrusted')).toEqual([]);
  expect(new Set(proxy.requested)).toEqual(new Set([trusted.address, untrusted.address]));
});

it('repeats nothing after a crash or a restart, and sends what was not sent yet', async () => {
  const { machine, receiver, notifier, shows } = await setUp();
  const serve = await machine.serve(list(...notifier('json'), ...notifier('slow'), lacking('before')));
  await Promise.all(['json', 'slow'].map((path) => receiver.hears(path, 'Failed before')));
  for (const name of ['json', 'slow']) await until(async () => (await shows(name, 'Ready')).status.lastDeliveredAt);

  // The crash comes in the middle of one Notifier's request, and before either has stored the apply of `quick`.
  receiver.answers['slow'] = 'hang';
  await machine.apply(autoStack('quick', TRIVIAL, { approval: { mode: 'Manual' } }));
  await receiver.hears('json', 'AwaitingApproval quick');
  await until(() => receiver.requestsTo('slow').length > 1);
  await machine.cli('approve', 'quick', '--yes');
  await machine.reaches('quick', 'Succeeded');
  // A request that is younger than its deadline is still under way.
  await until(() => Date.now() - receiver.requestsTo('slow').at(-1)!.at < 8000);
  serve.child.kill('SIGKILL');
  await serve.finished;
  receiver.answers['slow'] = undefined;

  // `--once` has no dashboard to link to, and sends what it has before it ends.
  await machine.once(lacking('meanwhile'));
  expect(receiver.heard('json')).toEqual([
    'Failed before',
    'AwaitingApproval quick',
    'Applied quick',
    'Failed meanwhile',
  ]);
  expect(receiver.events('json').at(-1)).toMatchObject({ command: 'terrapulse why meanwhile' });
  expect(receiver.events('json').at(-1).url).toBeUndefined();
  expect(receiver.heard('slow')).toEqual(['Failed before', 'Applied quick', 'Failed meanwhile']);
  expect(JSON.parse(receiver.bodies('slow')[1]!).data.dropped).toEqual({ AwaitingApproval: 1 });

  await machine.cli('delete', 'notifier', 'slow', '--yes');
  await machine.once(lacking('last'));
  expect(receiver.heard('json').slice(4)).toEqual(['Failed last']);
  expect(await machine.store.get(CONFIG_MAPS, ref('terrapulse-slow-notifier'))).toBeUndefined();
  expect(await machine.store.get(CONFIG_MAPS, ref('terrapulse-json-notifier'))).toBeDefined();
});
