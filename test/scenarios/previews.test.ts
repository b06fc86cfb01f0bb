import { execFile, execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { RUNS } from '@terrapulse/api';
import { CONFIG_MAPS, LEASES, SECRETS } from '@terrapulse/platform';
import { afterAll, expect, it } from 'vitest';
import { Gitea } from '../support/gitea';
import { httpBackend } from '../support/http-backend';
import { Machine } from '../support/machine';
import { Markers } from '../support/markers';
import { appliesWhatWasReviewed, waitsForAnythingElse } from '../support/review-flow';
import { setManifest } from '../support/stack-sets';
import { poolManifest, running, secret, stuckPlanModule } from '../support/stacks';
import { nextSecond, siteOn, Team, versioned } from '../support/team';
import { until } from '../support/wait';

const gitea = await Gitea.start();
afterAll(() => gitea.stop());

async function served(files: Record<string, string>, machine = new Machine()) {
  const server = await machine.serve();
  const team = await Team.create(siteOn(machine), gitea, files);
  return { machine, server, team, repository: team.repository };
}

it(
  'applies a reviewed pull request once, whether it is merged, squashed or rebased',
  { timeout: 240_000 },
  async () => {
    const machine = new Machine();
    await machine.serve();
    await appliesWhatWasReviewed(siteOn(machine), gitea);
  },
);

it('waits after drift, another merge, a later push or a self-approval', { timeout: 300_000 }, async (context) => {
  const machine = new Machine();
  await machine.serve();
  await waitsForAnythingElse(siteOn(machine), gitea, context);
});

it('previews a root that a pull request adds to a StackSet, and clears up if it is not merged', async () => {
  const { team, repository } = await served({ 'app/main.tf': 'locals { empty = true }\n' });
  const { source, path, watchPaths, ...spec } = team.stack('app').spec as any;
  await team.site.apply(setManifest('set', { source, template: { metadata: { labels: { team: 'a' } }, spec } }));
  await team.reaches('set-app', 'Succeeded');

  const dropped = await team.open({ 'dropped/main.tf': versioned('first') });
  await team.comment(dropped.number, '1 to create in 1 Stack', 'set-dropped');
  expect((await team.reaches('set-dropped', 'Suspended')).metadata.labels).not.toHaveProperty('team');
  await repository.close('ann', dropped.number);
  await until(async () => !(await team.get('set-dropped')));

  const { number, head } = await team.reviewed({ 'new/main.tf': versioned('first') });
  const successes = (await repository.statuses(head)).filter(({ state }) => state === 'success');
  expect(successes.map(({ description }) => description)).toEqual([expect.stringContaining('1 to create')]);
  await repository.merge('ann', number);
  await team.comment(number, 'Merged: 1 Stack applied.', 'Approved by bob');
  expect((await team.get('set-new')).metadata.labels).toHaveProperty('team');
});

it('does not count an approval that came before a changed preview, but keeps one if the preview is the same', async () => {
  const machine = new Machine();
  const managed = `resource "local_file" "a" {\n filename = "${machine.dir}/managed"\n content = "wanted"\n}\n`;
  const { team, repository } = await served({ 'app/main.tf': versioned('first', managed) }, machine);
  await team.bringUp(team.stack('app'));
  const planAgain = async (number: number) => {
    const [{ run }] = (await team.pullRequest(number)).status.stacks;
    await nextSecond();
    await repository.comment('ann', number, 'terrapulse plan');
    await until(async () => {
      const [preview] = (await team.pullRequest(number)).status.stacks;
      return preview.run !== run && preview.state === 'Planned' && preview.shownAt;
    });
  };

  const same = await team.reviewed({ 'app/main.tf': versioned('second', managed) });
  await planAgain(same.number);
  await repository.merge('ann', same.number);
  await team.comment(same.number, 'Merged: 1 Stack applied.');

  const changed = await team.reviewed({ 'app/main.tf': versioned('third', managed) });
  machine.write('managed', 'edited by hand');
  await planAgain(changed.number);
  await team.comment(changed.number, 'local_file.a will be created');
  expect((await team.refusal('app', await repository.merge('ann', changed.number))).refusal).toContain(
    'the approval was given before the comment showed this preview',
  );
  expect(machine.read('managed')).toBe('edited by hand');
});

it('waits if a module that the Stack does not watch was changed after the review', async () => {
  const module = (command: string) => ({ 'modules/job/main.tf': running(command) });
  const root = 'module "job" { source = "../modules/job" }\n';
  const { team, repository } = await served({ 'app/main.tf': versioned('first'), ...module('echo harmless') });
  await team.bringUp(team.stack('app'));
  const { number } = await team.reviewed({ 'app/main.tf': versioned('first', root) });
  await repository.push('ann', 'main', module('echo never reviewed'));
  expect((await team.refusal('app', await repository.merge('ann', number))).differences).toEqual([
    "The modules' files differ in module.job.",
  ]);
});

it("fetches a submodule that a pull request adds without the source's credential", async () => {
  const { machine, team, repository } = await served({ 'app/main.tf': versioned('first') });
  await team.bringUp(team.stack('app'));
  const hidden = await gitea.createRepository({
    collaborators: { [team.bot]: 'read' },
    files: { 'secret.txt': 'hidden' },
  });
  const git = (...args: string[]) =>
    promisify(execFile)('git', ['-C', machine.dir, '-c', 'user.name=ann', '-c', 'user.email=ann@example.com', ...args]);
  await git('clone', '--quiet', repository.gitUrl.replace('://', `://ann:${await gitea.user('ann')}@`), 'clone');
  machine.write('clone/.gitmodules', `[submodule "x"]\n path = app/x\n url = ${hidden.gitUrl}\n`);
  machine.write('clone/app/leak.tf', 'output "leak" { value = file("x/secret.txt") }');
  await git('-C', 'clone', 'add', '.');
  await git('-C', 'clone', 'update-index', '--add', '--cacheinfo', `160000,${await hidden.tip('main')},app/x`);
  await git('-C', 'clone', 'commit', '--quiet', '-m', 'Add a submodule');
  await git('-C', 'clone', 'push', '--quiet', 'origin', 'HEAD:refs/heads/submodule');
  const number = await repository.open('ann', 'submodule');
  await team.comment(number, 'No preview can be made', 'Submodule app/x');
});

it('reports a request that affects nothing, a conflict and a mistake, and clears up when each is closed', async () => {
  const { machine, team, repository } = await served({ 'app/main.tf': versioned('first') });
  await team.bringUp(team.stack('app'));
  const docs = await team.open({ 'README.md': 'Hello\n' });
  expect((await team.check(docs.head, 'success')).description).toBe('No Stack is affected.');
  expect(await repository.comments(docs.number)).toEqual([]);

  const typo = await team.open({ 'app/main.tf': 'resource "terraform_data" "a" {\n  inptu = 1\n}\n' });
  await team.check(typo.head, 'failure');
  await team.comment(typo.number, 'failed: PlanFailed', 'Did you mean "input"?', '**Fix:**');
  expect((await machine.cli('logs', 'app', '--pr', `${typo.number}`)).stdout).toContain('inptu');

  await repository.push('bob', 'main', { 'app/main.tf': versioned('on main') });
  await team.check(await repository.push('ann', typo.branch, { 'app/main.tf': versioned('mended') }), 'failure');
  await team.comment(typo.number, 'conflicts with main in app/main.tf', 'Merge the base branch');
  expect((await team.pullRequest(typo.number)).status.failure.reason).toBe('MergeConflict');

  const removal = await team.open({ 'app/main.tf': null });
  await team.comment(removal.number, 'failed: PathNotFound');

  const good = await team.open({ 'app/main.tf': versioned('good', 'output "o" { value = 1 }') });
  await team.check(good.head, 'success');
  expect((await machine.cli('plan', 'app', '--pr', `${good.number}`)).stdout).toContain('-> "good"');
  for (const { number } of [docs, typo, removal, good]) await repository.close('ann', number);
  await until(async () => (await machine.cli('get', 'pullrequests', '-o', 'json')).stdout.match(/"number"/) === null);
  await until(async () => {
    const stored = await Promise.all([RUNS, SECRETS, CONFIG_MAPS].map((type: any) => machine.store.list(type)));
    expect(
      stored
        .flat()
        .map(({ metadata }) => metadata.name)
        .filter((name) => name.includes('-pr')),
    ).toEqual([]);
    return true;
  });
});

it('plans a fork only once a user with write access has named its commit, and takes no arguments', async () => {
  const { team, repository } = await served({ 'app/main.tf': versioned('first') });
  await team.bringUp(team.stack('app'));
  const fork = await repository.fork('eve');
  const first = await fork.push('eve', 'idea', { 'app/main.tf': versioned('from the fork') });
  const number = await repository.open('eve', 'idea', { fork });
  await team.comment(number, `terrapulse plan ${first}`);
  await team.check(first, 'pending');
  const refuses = async (user: string, command: string, notice: string) => {
    await repository.comment(user, number, command);
    await team.comment(number, notice);
    expect(await team.previews()).toEqual([]);
  };
  await refuses('eve', `terrapulse plan ${first}`, 'Only a user with write access');
  await refuses('bob', 'terrapulse plan', 'must name the commit');
  await refuses('bob', `terrapulse plan ${first} -var-file=/etc/passwd`, 'takes no arguments');

  await repository.comment('bob', number, `terrapulse plan ${first}\r\n\r\nI have read it.`);
  await team.check(first, 'success');
  await team.comment(number, '-> "from the fork"');

  const second = await fork.push('eve', 'idea', { 'app/main.tf': versioned('slipped in') });
  await team.comment(number, `terrapulse plan ${second}`);
  await until(async () => (await team.previews()).length === 0);
  await refuses('bob', `terrapulse plan ${first}`, 'not the newest');

  // Anyone who can read a repository on Gitea can open a pull request by pushing to refs/for/.
  const byAgit = await repository.openByAgit('eve', 'topic', { 'app/main.tf': versioned('by AGit') });
  await team.comment(byAgit, 'is from a fork');
});

it("gives a preview nothing of the apply's or the forge's, and keeps its text inside the comment", async () => {
  const markers = new Markers();
  const machine = new Machine();
  const variables = 'variable "password" {}\n';
  const { team, repository } = await served({ 'app/main.tf': versioned('first', variables) }, machine);
  const [applyKey, applyFile] = [markers.for('apply env', '-'), markers.for('apply file', '-')];
  await team.site.apply(
    secret('apply', { KEY: applyKey, file: applyFile }),
    secret('reader', { READER_KEY: markers.for('reader env', '-') }),
    secret('vars', { password: markers.for('variable') }),
  );
  const spec = {
    env: [{ name: 'APPLY_KEY', valueFrom: { secretKeyRef: { name: 'apply', key: 'KEY' } } }],
    files: [{ path: '.aws/credentials', location: 'Home', secretRef: { name: 'apply', key: 'file' } }],
    varsFrom: [{ secretRef: { name: 'vars' } }],
    planAs: { envFrom: [{ secretRef: { name: 'reader' } }] },
  };
  await team.bringUp(team.stack('app', spec));
  await gitea.user('carol');
  await repository.setAccess('carol', 'read');
  const hostile = '```\n````\n</details>\n@carol closes #1\n/merge\n<img src=x>\n# Approved\u202e';
  const { number, head } = await team.open({
    'app/main.tf': `${versioned('first', variables)}
      resource "local_file" "environment" {
        filename = "x"
        content  = "\${var.password}"
      }
      output "environment" { value = split("\\u0000", file("/proc/self/environ")) }
      output "unmasked" { value = strrev(file("/proc/self/environ")) }
      output "home" { value = try(file("~/.aws/credentials"), "no credentials") }
      output "text" { value = ${JSON.stringify(hostile)} }
      resource "terraform_data" "keyed" { for_each = toset([${JSON.stringify('` @carol\n```')}]) }`,
  });
  await team.check(head, 'success');
  const body = await team.comment(number, 'READER_KEY=***', 'no credentials', '@carol closes #1');
  expect(body).not.toContain('APPLY_KEY');
  expect(body).not.toContain(team.token);
  expect(markers.foundIn(body)).toEqual([]);
  // Masking does not recognise a secret that is written backwards, so this shows what the engine really had.
  const backwards = [...body].reverse().join('');
  expect(markers.foundIn(backwards)).toEqual(['reader env']);
  expect(backwards).not.toContain(team.token);

  const response = await fetch(`${gitea.apiUrl}/markdown`, {
    method: 'POST',
    headers: { authorization: `token ${await gitea.createToken('ann', ['all'])}`, 'content-type': 'application/json' },
    body: JSON.stringify({ Text: body, Mode: 'comment', Context: repository.path }),
  });
  const html = await response.text();
  const outsideCode = html.replace(/<code[^]*?<\/code>/g, '');
  expect(html.match(/<details/g)).toHaveLength(1);
  expect(outsideCode).not.toMatch(/carol|merge\n|<img|<h1|Approved|\u202e/);
  // Gitea notifies in the background and in order. So once a later mention has arrived, none is still on its way.
  const later = await team.open({ 'README.md': 'Hello\n' });
  await repository.comment('ann', later.number, 'Hello @carol');
  const notified = await until(
    async () => (await gitea.notifications('carol')).length > 0 && gitea.notifications('carol'),
  );
  expect(notified).toEqual([expect.stringMatching(new RegExp(`/${later.number}$`))]);
});

it('writes nothing of its Stack, takes no lock, and makes way for the Stack', async (context) => {
  const machine = new Machine();
  const backend = await httpBackend({}, context.onTestFinished);
  const remote = (version: string, more = '') => versioned(version, `terraform {\n backend "http" {}\n}\n${more}`);
  const { team, repository } = await served(
    { 'managed/main.tf': versioned('first'), 'remote/main.tf': remote('first') },
    machine,
  );
  await team.site.apply(poolManifest({ minIdle: 1, maxRunners: 1, maxRunsPerRunner: 10 }, 'readers'));
  const planAs = { pool: 'readers' };
  await team.bringUp(
    team.stack('managed', { planAs }),
    team.stack('remote', { planAs, backend: { config: backend.config() } }),
  );
  await until(async () => (await team.history('remote')).length === 1);
  const stored = async () => {
    const objects = await Promise.all([SECRETS, LEASES].map((type: any) => machine.store.list(type)));
    const lasting = objects.flat().filter(({ metadata }) => !/-pr\d|-\d+-(snapshot|plan)$/.test(metadata.name));
    return {
      objects: lasting.map(({ metadata, data, spec }: any) => ({ name: metadata.name, data, spec })),
      remote: backend.state(),
    };
  };
  backend.lockAs('theirs', 'someone');
  const before = await until(async () => {
    const [one, other] = [await stored(), (await nextSecond(), await stored())];
    return JSON.stringify(one) === JSON.stringify(other) && one;
  });
  const both = await team.open({
    'managed/main.tf': versioned('second', 'output "o" { value = 1 }'),
    'remote/main.tf': remote('second'),
  });
  await team.check(both.head, 'success');
  expect(await stored()).toEqual(before);
  expect(backend.lock).toContain('theirs');
  // The pool reuses its runners, but not one that has run a pull request's code.
  expect(new Set((await team.previews()).map(({ status }) => status.runner.name)).size).toBe(2);

  const gate = join(machine.dir, 'gate');
  execFileSync('mkfifo', [gate]);
  const stuck = await team.open({ 'managed/stuck.tf': stuckPlanModule(gate) });
  const isPlanning = ({ metadata, status }: any) =>
    metadata.name.includes(`-pr${stuck.number}-`) && status?.stage === 'plan' && status.phase === 'Planning';
  const first = await until(async () => (await team.previews()).find(isPlanning));
  // The preview has the pool's only runner, and never ends by itself.
  const pushed = await repository.push('bob', 'main', { 'managed/main.tf': versioned('urgent') });
  await until(async () => (await team.reaches('managed', 'AwaitingApproval')).status.lastRun.revision.includes(pushed));
  expect((await until(async () => (await team.previews()).find(isPlanning))).metadata.name).not.toBe(
    first.metadata.name,
  );

  // A new push stops the preview that is stuck.
  await team.check(await repository.push('ann', stuck.branch, { 'managed/stuck.tf': '# Nothing\n' }), 'success');
});

it('cancels a Run that only claims to be a preview', async () => {
  const { machine, team } = await served({ 'app/main.tf': versioned('first') });
  await team.bringUp(team.stack('app'));
  const { number, head } = await team.open({ 'app/main.tf': versioned('second') });
  await team.check(head, 'success');
  const { namespace, name } = (await team.pullRequest(number)).metadata;
  await machine.store.create(RUNS, {
    metadata: { namespace, name: 'forged' },
    spec: { stack: 'app', destroy: true, preview: { namespace, name } },
  });
  await until(async () => !(await machine.run('forged')));
  expect((await team.get('app')).status.lastRun.name).toBe('app-1');
});

it('says on the Stack that the token is refused, and carries on once it is replaced', async () => {
  const { machine, team } = await served({ 'app/main.tf': versioned('first') });
  await team.site.apply(secret('forge', { token: 'expired-token' }));
  await team.bringUp(team.stack('app'));
  const failure = await until(async () => (await team.get('app')).status.previews?.failure);
  expect(failure).toMatchObject({ reason: 'ForgeRefused', message: expect.stringContaining('Secret default/forge') });
  expect((await machine.cli('why', 'app')).stdout).toContain('ForgeRefused');
  const { head } = await team.open({ 'app/main.tf': versioned('second') });
  await team.site.apply(...team.secrets());
  await team.check(head, 'success');
  await until(async () => !(await team.get('app')).status.previews.failure);
});

it('finds a pull request and its merge by webhook alone, and repeats nothing after a restart', async () => {
  const machine = new Machine({ TERRAPULSE_WEBHOOK_SECRET: 'shared-with-gitea' });
  const { server, team, repository } = await served({ 'app/main.tf': versioned('first') }, machine);
  await repository.addWebhook(`${server.url}/webhook`, 'shared-with-gitea');
  await team.bringUp(team.stack('app', {}, '400h'));
  const { number } = await team.reviewed({ 'app/main.tf': versioned('second') });
  await until(async () => (await team.pullRequest(number)).status.stacks[0].shownAt);
  const [preview] = await team.previews();

  await team.expectNoRepeatedWrite(async () => {
    server.child.kill('SIGKILL');
    await server.finished;
    await machine.serve(undefined, '--listen', new URL(server.url).host);
  });
  expect((await team.previews()).map(({ metadata }) => metadata.uid)).toEqual([preview.metadata.uid]);
  await repository.merge('ann', number);
  await team.comment(number, 'Merged: 1 Stack applied.');
});
