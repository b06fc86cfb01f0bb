import { afterAll, expect, it } from 'vitest';
import { Gitea } from '../support/gitea';
import { Machine } from '../support/machine';
import { Markers } from '../support/markers';
import { autoStack } from '../support/stacks';
import { siteOn, Team } from '../support/team';
import { until } from '../support/wait';

const gitea = await Gitea.start();
afterAll(() => gitea.stop());

const network = ({ cidr = '10.0.0.0/16', zone = 'a', password = 'first-password', note = 'one' } = {}) => ({
  'network/main.tf': `
    resource "terraform_data" "vpc" { triggers_replace = "${cidr}" }
    output "vpc_id" { value = terraform_data.vpc.id }
    output "zone" { value = "${zone}" }
    output "note" { value = "${note}" }
    output "password" {
      value     = base64decode("${btoa(password)}")
      sensitive = true
    }`,
});
const DATABASE = `
  variable "vpc_id" {}
  variable "zone" {}
  variable "password" {}
  resource "terraform_data" "database" { triggers_replace = [var.vpc_id, var.zone] }
  resource "terraform_data" "login" { input = var.password }
  output "host" { value = "db.\${var.zone}" }`;
const reads = (name: string, namespace?: string) => ({ varsFrom: [{ stackRef: { name, namespace } }] });
const reader = (variable: string) =>
  `variable "${variable}" {}\nresource "terraform_data" "a" { input = var.${variable} }`;

it(
  'shows that a network change replaces a database, and applies the chain if it was reviewed',
  { timeout: 240_000 },
  async () => {
    const machine = new Machine();
    await machine.serve();
    const team = await Team.create(siteOn(machine), gitea, {
      ...network(),
      'database/main.tf': DATABASE,
      'app/main.tf': reader('host'),
    });
    await team.bringUp(
      team.stack('network'),
      team.stack('database', reads('network')),
      team.stack('app', reads('database')),
    );

    const unread = await team.open(network({ note: 'two' }));
    expect((await team.check(unread.head, 'success')).description).toBe('1 output to change in 1 Stack.');
    expect(await team.comment(unread.number)).not.toContain('database');

    const markers = new Markers();
    const known = await team.reviewed(network({ zone: 'b', password: markers.for('planned output', '-') }));
    const body = await team.comment(
      known.number,
      '- default/database: replace terraform_data.database (because outputs of default/network change)',
      '"db.a" -> "db.b"',
      '`default/app` (downstream)',
    );
    expect(markers.foundIn(body)).toEqual([]);
    await team.repository.merge('ann', known.number);
    await team.comment(known.number, 'Merged: 3 Stacks applied.', 'Approved by bob');
    expect((await machine.state('app')).resources[0].instances[0].attributes.input.value).toBe('db.b');

    const unknown = await team.reviewed(
      network({ zone: 'b', password: markers.for('planned output', '-'), cidr: '10.1.0.0/16' }),
    );
    await team.comment(
      unknown.number,
      '- default/database: replace terraform_data.database',
      'Unknown until applied, and previewed with a placeholder: `default/network.vpc_id`',
      '(known after apply: network.vpc_id)',
    );
    const merged = await team.repository.merge('ann', unknown.number);
    expect((await team.refusal('database', merged)).refusal).toContain('placeholders for default/network.vpc_id');
    await team.comment(unknown.number, '1 Stack waiting for approval, 1 Stack applied');
  },
);

it('previews a Stack of another namespace only with its grant, and any Stack only with planAs', async () => {
  const machine = new Machine();
  await machine.serve();
  const team = await Team.create(siteOn(machine), gitea, network());
  const shared = team.stack('network');
  await team.bringUp({
    ...shared,
    metadata: { name: 'network', annotations: { 'terrapulse.dev/allow-namespaces': '*' } },
  } as any);
  const other = team.in(siteOn(machine, 'other'));
  const picksZone = { varsFrom: [{ stackRef: { name: 'network', namespace: 'default' }, items: [{ key: 'zone' }] }] };
  const granted = autoStack('granted', reader('zone'), { ...picksZone, planAs: {} });
  await other.site.apply(
    { ...granted, metadata: { name: 'granted', annotations: { 'terrapulse.dev/allow-previews-from': 'default' } } },
    autoStack('closed', reader('zone'), { ...picksZone, planAs: {} }),
  );
  // This Stack lets its own repository's pull requests use its credentials, which is no consent for another repository.
  const { repository: own } = await Team.create(siteOn(machine, 'unused'), gitea, {
    'privileged/main.tf': reader('zone'),
  });
  await own.setAccess(team.bot, 'write');
  const source = { git: { url: own.gitUrl, secretRef: { name: 'git' } } };
  const trusting = { source, planAs: undefined, previews: { useApplyIdentity: true }, approval: { mode: 'Auto' } };
  await team.site.apply(team.stack('privileged', { ...trusting, ...reads('network') }));
  await Promise.all([
    other.reaches('granted', 'Succeeded'),
    other.reaches('closed', 'Succeeded'),
    team.reaches('privileged', 'Succeeded'),
  ]);

  const { number, head } = await team.open(network({ zone: 'b' }));
  await team.check(head, 'success');
  await team.comment(
    number,
    '`other/granted` (downstream) | 1 to update',
    'terrapulse.dev/allow-previews-from',
    'credentials in spec.planAs',
  );
  expect(await team.comment(number)).not.toContain('closed');
  const previewed = async () =>
    [...(await team.previews()), ...(await other.previews())].map(({ spec }) => spec.stack).sort();
  expect(await previewed()).toEqual(['granted', 'network']);
  await team.repository.close('ann', number);
  await until(async () => (await previewed()).length === 0);
});

it('names an unknown number, although its reader is planned with the current one', async () => {
  const machine = new Machine();
  await machine.serve();
  const port = (seed: number) => ({
    'network/main.tf': `resource "random_integer" "port" {\n min = 1\n max = 9\n keepers = { seed = ${seed} }\n}
      output "port" { value = random_integer.port.result }`,
  });
  const team = await Team.create(siteOn(machine), gitea, { ...port(1), 'app/main.tf': reader('port') });
  await team.bringUp(team.stack('network'), team.stack('app', reads('network')));
  const { number } = await team.open(port(2));
  await team.comment(number, '`default/app` (downstream) | No changes', 'placeholder: `default/network.port`');
});
