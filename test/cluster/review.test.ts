import { expect, it } from 'vitest';
import { commandIn } from '../support/cli';
import { kubectl, Namespace } from '../support/cluster';
import { names, stackManifest } from '../support/stacks';

it.concurrent('approves a group only in the namespaces in which the user may approve', async (context) => {
  const all = await Promise.all([0, 1, 2].map(() => Namespace.create(context)));
  // The namespace that the user may not approve in would have been the first wave.
  const [theirs, ...own] = all.sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true })) as [
    Namespace,
    Namespace,
    Namespace,
  ];
  const user = `rita-${theirs.name}`;
  await kubectl('create', 'clusterrolebinding', user, '--clusterrole=terrapulse-viewer', `--user=${user}`);
  context.onTestFinished(async () => void (await kubectl('delete', 'clusterrolebinding', user)));
  for (const namespace of own)
    await namespace.kubectl('create', 'rolebinding', user, '--clusterrole=terrapulse-approver', `--user=${user}`);
  // An editor may update Runs, so it is the admission policy that refuses this user.
  await theirs.kubectl('create', 'rolebinding', user, '--clusterrole=terrapulse-editor', `--user=${user}`);
  const manifest = stackManifest('app', { source: { inline: { 'main.tf': 'resource "terraform_data" "tag" {}' } } });
  for (const namespace of all)
    await namespace.apply({ ...manifest, metadata: { name: 'app', labels: { test: user } } });
  for (const namespace of all) await namespace.reaches('app', 'AwaitingApproval');

  const { stdout } = await theirs.cli(['review', '-A', '-l', `test=${user}`, '--as', user]);
  expect(stdout).toContain('3 plans, each with 1 to create');
  const approved = await theirs.cli([...commandIn(stdout, 'approve'), '--wait']);
  expect(approved.stdout).toContain(`You may not approve it in namespace ${theirs.name}`);
  expect(approved).toMatchObject({ code: 1, stdout: expect.stringMatching(/Wave 2: [^]*Applied 2 of 3 plans/) });
  for (const namespace of own) expect(names(await namespace.state('app'))).toEqual(['tag']);
  expect((await theirs.get('runs', 'app-1')).spec.approval).toBeUndefined();
});
