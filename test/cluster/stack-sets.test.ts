import { expect, it, onTestFinished, type TestContext } from 'vitest';
import { Namespace, nodeAddress } from '../support/cluster';
import { gitServer } from '../support/git-server.mjs';
import { IS_KIND } from '../support/node';
import { gitByHand } from '../support/repository';
import { calling, eachStack, setManifest, setReaches } from '../support/stack-sets';
import { conditionOf, poolManifest } from '../support/stacks';
import { siteIn } from '../support/team';
import { until } from '../support/wait';
import { once } from 'node:events';

const SLOW = 1_500_000;
const resource = (tag: string) => `resource "terraform_data" "a" { input = "${tag}" }\n`;

/** Every 50th root calls the module `rare`, through another module. The others call `common`. */
async function bringUp(context: TestContext, count: number, more: Record<string, string> = {}) {
  const namespace = await Namespace.create(context);
  const site = siteIn(namespace);
  const git = gitByHand();
  const repository = await git.repository('infra');
  const names = Array.from({ length: count }, (_, index) => `r${index}`);
  await repository.commit({
    'shared/common/main.tf': resource('first'),
    'shared/wrapper/main.tf': calling('../rare'),
    'shared/rare/main.tf': resource('first'),
    ...Object.fromEntries(
      names.map((name, index) => [
        `envs/${name}/main.tf`,
        calling(`../../shared/${index % 50 ? 'common' : 'wrapper'}`),
      ]),
    ),
    ...more,
  });
  const server = gitServer(git.root).listen(0, await nodeAddress());
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  const { address, port } = server.address() as any;
  const source = { git: { url: `http://${address}:${port}/infra`, interval: '1s' } };
  await namespace.apply(
    poolManifest({ minIdle: 1, maxRunners: 3, maxRunsPerRunner: 1000 }),
    setManifest('set', { source }),
  );
  const set = await setReaches(site, 'set', 'Generated');
  const allAt = (reason: string, commit = '') =>
    until(async () => {
      const stacks = Object.values<any>(await eachStack(site, (stack) => stack)).filter(({ spec }) => spec.path);
      const isThere = (stack: any) =>
        conditionOf(stack)?.reason === reason && stack.status.lastRun.revision.includes(commit);
      return stacks.length === set.status.stacks && stacks.every(isThere);
    }, SLOW);
  await allAt('AwaitingApproval');
  return { namespace, site, repository, set, allAt };
}

async function replansOnlyCallers({ site, repository }: Awaited<ReturnType<typeof bringUp>>, callers: string[]) {
  const plans = () => eachStack(site, ({ status }) => status.pendingPlan?.id);
  const before = await plans();
  const commit = await repository.commit({ 'shared/rare/main.tf': resource('second') });
  await setReaches(site, 'set', 'Generated', commit);
  const after = await until(async () => {
    const now = await plans();
    return callers.every((name) => now[name] && now[name] !== before[name]) && now;
  });
  expect(
    Object.keys(after)
      .filter((name) => after[name] !== before[name])
      .sort(),
  ).toEqual(callers);
}

// The git server listens on the node's address, which the control plane cannot reach in a kind cluster.
it.skipIf(IS_KIND)('makes Stacks for roots and units, and leaves them when the set is deleted', async (context) => {
  const unit = { 'unit/terragrunt.hcl': 'terraform { source = "../shared/common" }' };
  const world = await bringUp(context, 2, unit);
  await replansOnlyCallers(world, ['set-envs-r0']);
  expect(await world.namespace.kubectl('get', 'stacksets')).toMatch(/set +True +Generated +3 /);
  await world.namespace.kubectl('delete', 'stackset', 'set', '--cascade=foreground');
  await until(async () => !('set--units' in (await eachStack(world.site, () => true))));
  expect(await eachStack(world.site, ({ metadata }) => metadata.deletionTimestamp ?? 'kept')).toEqual({
    'set-envs-r0': 'kept',
    'set-envs-r1': 'kept',
    'set-unit': 'kept',
  });
});

it.skipIf(IS_KIND)('brings up 200 roots from one StackSet', { timeout: 2 * SLOW }, async (context) => {
  const world = await bringUp(context, 200);
  expect(world.set.status.stacks).toBe(200);
  await replansOnlyCallers(world, ['set-envs-r0', 'set-envs-r100', 'set-envs-r150', 'set-envs-r50']);
  const { stdout } = await world.site.cli('review');
  const groups = [...new Set(stdout.match(/(?<=approve --group )\S+/g))];
  expect(groups, stdout).toHaveLength(2);
  for (const group of groups)
    expect(await world.site.cli('approve', '--group', group.replace(/\W+$/, ''), '-y')).toMatchObject({ code: 0 });
  await world.allAt('Succeeded');
});
