import { afterAll, expect, it } from 'vitest';
import { button, closeBrowser, openPage, region, shows, showsState } from '../support/browser';
import { Namespace } from '../support/cluster';
import { ui } from '../support/roles';
import { autoStack, gatedModule, TRIVIAL } from '../support/stacks';

afterAll(closeBrowser);

it(
  'shows a viewer only their own namespace and lets them change nothing, and lets an approver approve',
  { timeout: 240_000 },
  async (context) => {
    const [namespace, other] = [await Namespace.create(context), await Namespace.create(context)];
    for (const [user, role] of Object.entries({ vera: 'viewer', anna: 'approver' }))
      await namespace.kubectl('create', 'rolebinding', user, `--clusterrole=terrapulse-${role}`, `--user=${user}`);
    await other.apply(autoStack('theirs', TRIVIAL, { suspend: true }));
    await namespace.apply(autoStack('app', gatedModule('/tmp/gate'), { approval: {} }));
    await shows(await openPage(await ui(context, '--as', 'vera')), 'You may not see this');

    const link = await ui(context, '--as', 'vera', '-n', namespace.name);
    const vera = await openPage(link);
    await shows(vera, `1 Stack in namespace ${namespace.name}`);
    await vera.getByRole('link', { name: /Needs approval/ }).click();
    await shows(region(vera, 'Outputs'), 'Outputs may be secret');
    await vera.getByRole('link', { name: 'Review the plan' }).click();
    await shows(region(vera, /^Plan/), 'terraform_data.held');
    expect([await button(vera, 'Approve').isDisabled(), await button(vera, 'Cancel').isDisabled()]).toEqual([
      true,
      true,
    ]);
    await vera.getByRole('link', { name: 'Review', exact: true }).click();
    expect(await button(vera, 'Approve 1 plan').isDisabled()).toBe(true);
    await vera.goBack();
    const { metadata, status } = await namespace.get('runs', 'app-1');
    const path = `/runs/${namespace.name}/app-1`;
    const refused = await fetch(new URL(`/api${path}/approve`, link), {
      method: 'POST',
      headers: { authorization: `Bearer ${link.split('=')[1]}` },
      body: JSON.stringify({ uid: metadata.uid, planId: status.plan.id }),
    });
    expect([refused.status, await refused.text()]).toEqual([403, expect.stringContaining('vera')]);

    // Anna opens a direct link to the Run, as if someone had shared it with her.
    const annas = new URL(await ui(context, '--as', 'anna', '-n', namespace.name));
    const anna = await openPage(`${annas.origin}${path}${annas.hash}`);
    await button(anna, 'Approve').click();
    await button(anna, `Apply ${status.plan.id}`).click();
    await button(vera, 'Log').click();
    await shows(region(vera, 'Log'), 'terraform_data.held: Creating');
    await shows(vera, 'no silence of 15s has been reported');

    const admins = new URL(await ui(context));
    const admin = await openPage(`${admins.origin}/runners${admins.hash}`);
    await admin.getByRole('link', { name: /^apply .*app-1: Applying.* heard \d+s ago/ }).waitFor();
    await namespace.openGate((await namespace.pausedRunner('app')).metadata.name);
    await showsState(vera, 'Succeeded');
    expect((await namespace.get('runs', 'app-1')).status.approver).toBe('anna');
    await vera.goto(new URL(`/stacks/${other.name}/theirs`, link).href);
    await shows(vera, 'You may not see this');
  },
);
