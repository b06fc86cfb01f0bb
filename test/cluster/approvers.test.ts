import { expect, it } from 'vitest';
import { kubectl } from '../support/cluster';
import { signalAll } from '../support/node';
import { runOf, teamWithRoles } from '../support/roles';
import { autoStack, gatedModule, names, stackManifest, TRIVIAL } from '../support/stacks';
import { until } from '../support/wait';

it.concurrent(
  'lets only an approver approve, only under their own name, and lets an approver change nothing else',
  async (context) => {
    const { namespace, vera, eddie, anna } = await teamWithRoles(context);
    await eddie.apply(stackManifest('app', { source: { inline: { 'main.tf': TRIVIAL } } }));
    const planId = (await namespace.reaches('app', 'AwaitingApproval')).status.pendingPlan.id;
    const approval = (approver: string) => ({ approval: { planId, approver } });

    expect((await vera.cli('plan', 'app')).stdout).toContain('terraform_data.a will be created');
    expect((await vera.cli('approve', 'app')).stderr).toContain('403 Forbidden');
    await expect(vera.kubectl('get', 'secrets')).rejects.toThrow('forbidden');
    expect((await eddie.cli('approve', 'app')).stderr).toContain('eddie may not approve Runs');
    await expect(eddie.patch('run/app-1', approval('anna'))).rejects.toThrow('may not approve');
    await expect(eddie.apply(runOf('mine', approval('eddie')))).rejects.toThrow('may not approve');
    await expect(
      eddie.kubectl(
        'patch',
        'run/app-1',
        '--subresource=status',
        '--type=merge',
        '-p',
        '{"status":{"approver":"anna"}}',
      ),
    ).rejects.toThrow('forbidden');
    await expect(anna.patch('run/app-1', approval('eddie'))).rejects.toThrow('must be your own name, anna');
    await expect(anna.patch('run/app-1', { replace: ['terraform_data.a'] })).rejects.toThrow(
      'replace cannot be changed',
    );
    await expect(anna.patch('stack/app', { approval: { mode: 'Auto' } })).rejects.toThrow('forbidden');
    await expect(anna.apply(runOf('hers', { destroy: true }))).rejects.toThrow('forbidden');
    expect(await namespace.state('app')).toBeUndefined();

    const approved = await anna.cli('approve', 'app', '--wait');
    expect([approved.code, approved.stdout]).toEqual([0, expect.stringMatching(/Ready: Revision \S+ is applied\.\n$/)]);
    expect((await namespace.get('runs', 'app-1')).status).toMatchObject({ phase: 'Succeeded', approver: 'anna' });

    await expect(eddie.apply(runOf('both', { destroy: true, replace: ['a.b'] }))).rejects.toThrow('at most one');
    await eddie.apply(runOf('fresh', { replace: ['terraform_data.a'] }));
    expect((await eddie.cli('wait', 'fresh')).code).toBe(2);
    await expect(eddie.patch('run/fresh', { replace: null, destroy: true })).rejects.toThrow('cannot be changed');
    expect((await anna.cli('approve', 'fresh', '--wait')).stdout).toContain('terraform_data.a: replaced');
  },
);

it.concurrent(
  'in a namespace that requires approval, applies nothing through Auto mode, approval.planId or a deletion',
  async (context) => {
    const { namespace, eddie, anna } = await teamWithRoles(context);
    await kubectl('label', 'namespace', namespace.name, 'terrapulse.dev/require-approval=true');
    await expect(
      eddie.kubectl('label', 'namespace', namespace.name, 'terrapulse.dev/require-approval-'),
    ).rejects.toThrow('forbidden');
    await eddie.apply(autoStack('app', TRIVIAL, { deletionPolicy: 'Destroy' }));
    const { pendingPlan } = (await namespace.reaches('app', 'AwaitingApproval')).status;
    await eddie.patch('stack/app', { approval: { planId: pendingPlan.id } });
    const { stdout, code } = await eddie.cli('wait', 'app');
    expect([code, stdout, await namespace.state('app')]).toEqual([
      2,
      expect.stringContaining('requires approval'),
      undefined,
    ]);
    expect((await namespace.cli(['doctor', '--yes'])).stdout).toContain('The apply was not tried');
    expect((await namespace.get('runs', 'app-1')).status.phase).toBe('AwaitingApproval');
    expect((await anna.cli('approve', 'app', '--wait')).code).toBe(0);

    await eddie.kubectl('delete', 'stack', 'app', '--wait=false');
    expect((await namespace.reaches('app', 'AwaitingApproval')).status.pendingPlan.changes.delete).toBe(1);
    await anna.cli('approve', 'app');
    await until(async () => (await namespace.get('stacks')).items.length === 0);
    expect((await namespace.state('app')).resources).toEqual([]);
  },
);

it.concurrent(
  'lets an editor plan the recovery of a killed apply, and lets only an approver approve the plan',
  async (context) => {
    const { namespace, vera, eddie, anna } = await teamWithRoles(context);
    await eddie.apply(autoStack('app', gatedModule('/tmp/gate')));
    await signalAll((await namespace.pausedRunner('app')).metadata.name, 'KILL', namespace.name);
    await namespace.reaches('app', 'ApplyOutcomeUnknown');
    const { inDoubt } = (await namespace.get('runs', 'app-1')).status;
    // `gatedModule` blocks its apply until the given path exists. /tmp/ already exists, so the next apply is not
    // blocked.
    await eddie.apply(autoStack('app', gatedModule('/tmp/')));

    await expect(eddie.apply(runOf('both', { recover: {}, destroy: true }))).rejects.toThrow('cannot be combined');
    expect((await vera.cli('recover', 'app', '--yes')).stderr).toContain('403 Forbidden');
    const { code, stdout, stderr } = await eddie.cli('recover', 'app', '--yes');
    expect(code, stdout + stderr).toBe(2);
    expect(stdout).toContain("The recovery imports 1 resource, and applies the rest of the Stack's plan.");
    const { name } = (await namespace.get('stacks', 'app')).status.lastRun;
    await expect(anna.patch(`run/${name}`, { recover: { create: ['terraform_data.first'] } })).rejects.toThrow(
      'recover cannot be changed',
    );
    expect((await eddie.cli('approve', 'app')).stderr).toContain('eddie may not approve Runs');

    expect((await anna.cli('approve', 'app', '--wait')).code).toBe(0);
    await namespace.reaches('app', 'Succeeded');
    const state = await namespace.state('app');
    expect({ names: names(state), firstId: state.resources[0].instances[0].attributes.id }).toEqual({
      names: ['first', 'held', 'last'],
      firstId: inDoubt[0].id,
    });
  },
);
