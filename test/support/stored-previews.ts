import { PULL_REQUEST_LABEL, PULL_REQUESTS, RUNS, STACK_LABEL, STACKS, timestamp } from '@terrapulse/api';
import type { Store } from '@terrapulse/platform';
import { contentOf, RunFiles } from '@terrapulse/storage';

// These functions write what the control plane would, for tests of the CLI and the dashboard that run without one.

export const HEAD = '0123456789abcdef0123456789abcdef01234567';
export const URL_OF_7 = 'https://git.example.com/acme/infra/pulls/7';
export const DIFFERENCES = ['a', 'b', 'c', 'd', 'e'].map((name) => `terraform_data.${name} is not in the preview.`);

export const changes = (some: object) => ({
  ...{ create: 0, update: 0, replace: 0, delete: 0, import: 0, move: 0, forget: 0, outputs: 0 },
  ...some,
});

export const failure = (reason: string, message: string, hint: string) => ({
  ...{ reason, message, hint },
  stage: 'plan',
  evidence: ['on main.tf line 3'],
});

export const preview = (name: string, more: object = {}) => ({
  ...{ namespace: 'default', name, uid: name, cause: 'Source', state: 'Planned' },
  ...more,
});

export async function storeStack(store: Store, name: string, spec: object = {}, status?: any) {
  const metadata = { namespace: 'default', name };
  const source = { git: { url: 'https://git.example.com/acme/infra.git' } };
  const stack = await store.create(STACKS, { metadata, spec: { source, ...spec } });
  return status ? store.updateStatus(STACKS, { ...stack, status }) : stack;
}

export async function storePullRequest(
  store: Store,
  number: number,
  given: object,
  { namespace = 'default', repository = 'infra' } = {},
) {
  const created = await store.create(PULL_REQUESTS, {
    metadata: { namespace, name: `${repository}-${number}` },
    spec: { forge: 'Gitea', repository: `acme/${repository}`, number },
  });
  const url = `https://git.example.com/acme/${repository}/pulls/${number}`;
  const status: any = { phase: 'Planned', message: 'Planned.', url, title: 'A change', author: 'ann', ...given };
  return store.updateStatus(PULL_REQUESTS, {
    ...created,
    status: { baseBranch: 'main', head: HEAD, stacks: [], ...status },
  });
}

/** Stores a Run with a log, and with a readable plan if its status has a plan. A name with `-pr-` makes it a preview. */
export async function storeRun(store: Store, name: string, given: any) {
  const [, stack = '', number] = /^([a-z]+)-(?:pr-(\d+))?/.exec(name) ?? [];
  const request = number && { namespace: 'default', name: `infra-${number}` };
  const labels = request ? { [PULL_REQUEST_LABEL]: request.name } : { [STACK_LABEL]: stack };
  const created = await store.create(RUNS, {
    metadata: { namespace: 'default', name, labels },
    spec: { stack, ...(request && { preview: request }) },
  });
  const now = timestamp(Date.now());
  const { phase = 'Succeeded', message = 'Planned.' } = given;
  const isOver = phase === 'Succeeded' || phase === 'Failed';
  const condition = { type: 'Succeeded', status: 'Unknown', reason: phase, message, lastTransitionTime: now };
  const status = {
    ...{ phase, message, stage: 'plan', startedAt: now, timeline: [], conditions: [condition] },
    ...(isOver && { finishedAt: now }),
    ...(request ? { trigger: 'Preview', options: { planOnly: true } } : { trigger: 'InputsChanged' }),
    ...given,
  };
  const run = await store.updateStatus(RUNS, { ...created, status });
  const { readable } = new RunFiles(store);
  await readable.log(run).append(0, Buffer.from(`log of ${name}\n`));
  const text = `  # terraform_data.of_${stack} will be created\n  + resource "terraform_data" "of_${stack}" {}\n`;
  if (status.plan) await readable.putPlan(run, await contentOf(Buffer.from(text)));
  return run;
}

/** Stores pull request 7, whose previews are in an order that no view should keep, and the Runs that they name. */
export async function storeOpenPullRequest(store: Store) {
  const broken = failure(
    'PlanFailed',
    'Unsupported argument "sise".',
    'Fix the module. `terrapulse logs queue-pr-7` has the output.',
  );
  const creates = changes({ create: 2 });
  const replaces = changes({ create: 1, replace: 1 });
  await storeRun(store, 'app-pr-7', { plan: { id: 'plan-app', changes: creates } });
  await storeRun(store, 'database-pr-7', { plan: { id: 'plan-database', changes: replaces } });
  await storeRun(store, 'queue-pr-7', { phase: 'Failed', message: broken.message, failure: broken });
  return storePullRequest(store, 7, {
    phase: 'Failed',
    title: 'Move the database to the private subnet',
    message: '1 of 5 previews failed.',
    stacks: [
      preview('alerts'),
      preview('app', { run: 'app-pr-7', changes: creates }),
      preview('bystander', { state: 'Unaffected', cause: 'Outputs' }),
      preview('cache', { state: 'Waiting', message: 'It waits for the preview of default/queue.' }),
      preview('queue', { state: 'Failed', run: 'queue-pr-7', failure: broken }),
      preview('database', {
        ...{ run: 'database-pr-7', changes: replaces, cause: 'Outputs' },
        ...{ upstream: ['default/app'], unknownOutputs: ['subnet_id'] },
      }),
    ],
  });
}

/** Stores pull request 5, which is merged, and the Run of Stack `web` that waits because its plan differs. */
export async function storeMergedPullRequest(store: Store) {
  const refusal = 'The plan differs from the preview that was reviewed.';
  const review = { refusal, differences: DIFFERENCES, pullRequest: 'https://git.example.com/acme/infra/pulls/5' };
  const plan = { id: 'plan-web', changes: changes({ create: 6 }), review };
  await storeRun(store, 'web-2', { phase: 'AwaitingApproval', message: 'Plan plan-web is waiting.', plan });
  const outcome = { state: 'AwaitingApproval', run: 'web-2', message: refusal, differences: DIFFERENCES };
  return storePullRequest(store, 5, {
    phase: 'Merged',
    title: 'Add a web server',
    message: '1 Stack waits for approval.',
    merge: { commit: 'fedcba9876543210', seenAt: timestamp(0), approvals: [{ user: 'bob', at: timestamp(0) }] },
    stacks: [preview('web', { changes: changes({ create: 1 }), outcome })],
  });
}
