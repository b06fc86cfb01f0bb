import { capture } from '@terrapulse/tools';
import type { TestContext } from 'vitest';
import { linkOf } from './browser';
import { launchCli } from './cli';
import { env, Namespace } from './cluster';

/** Runs `kubectl apply` as this user, or as the cluster's administrator. */
export function applyAs(user: string | undefined, namespace: string, object: object) {
  const as = user === undefined ? [] : ['--as', user];
  return capture('kubectl', ['-n', namespace, ...as, 'apply', '-f', '-'], { env, input: JSON.stringify(object) });
}

/** Creates a namespace in which the chart's roles make vera a viewer, eddie an editor and anna an approver. */
export async function teamWithRoles(context: TestContext) {
  const namespace = await Namespace.create(context);
  for (const [user, role] of Object.entries({ vera: 'viewer', eddie: 'editor', anna: 'approver' })) {
    await namespace.kubectl('create', 'rolebinding', user, `--clusterrole=terrapulse-${role}`, `--user=${user}`);
  }
  const as = (user: string) => ({
    cli: (...args: string[]) => namespace.cli([...args, '--as', user]),
    kubectl: (...args: string[]) => namespace.kubectl(...args, '--as', user),
    apply: (object: object) => applyAs(user, namespace.name, object),
    patch: (name: string, spec: object) =>
      namespace.kubectl('--as', user, 'patch', name, '--type=merge', '-p', JSON.stringify({ spec })),
  });
  return { namespace, vera: as('vera'), eddie: as('eddie'), anna: as('anna') };
}

export const runOf = (name: string, spec: object) => ({
  apiVersion: 'terrapulse.dev/v1alpha1',
  kind: 'Run',
  metadata: { name },
  spec: { stack: 'app', ...spec },
});

/** Starts `terrapulse ui`, and resolves to its link. */
export function ui(context: TestContext, ...flags: string[]) {
  const started = launchCli(['ui', '--port', '0', ...flags], { env });
  context.onTestFinished(() => void started.child.kill());
  return linkOf(started);
}
