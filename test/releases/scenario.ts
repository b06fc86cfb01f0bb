import { isCleanedUp, POLICIES, RUNS, sha256, STACKS } from '@terrapulse/api';
import { CONFIG_MAPS, type Store } from '@terrapulse/platform';
import { expect } from 'vitest';
import type { Finished } from '../support/cli';
import { policyManifest } from '../support/policies';
import { setManifest } from '../support/stack-sets';
import { autoStack, poolManifest, secret, TRIVIAL, withReason } from '../support/stacks';
import { until } from '../support/wait';

export const NAMESPACE = 'release';

/** Comments that make a source too large to be stored inside its snapshot. */
export const PADDING = Array.from({ length: 1500 }, (_, line) => `# ${sha256(String(line))}\n`).join('');

const APP = `
variable "size" {}
variable "word" { sensitive = true }
resource "terraform_data" "a" { input = var.size }
output "size" { value = terraform_data.a.output }
output "word" {
  value     = var.word
  sensitive = true
}`;

/**
 * A module whose state is too large for one Secret, even when gzipped. The state repeats `local.block`, which is longer
 * than gzip's window, so gzip cannot compress the repeats.
 */
const LARGE = `
locals { block = join("", [for n in range(1000) : base64sha256(n)]) }
resource "terraform_data" "a" { triggers_replace = sensitive(join("", [for n in range(31) : local.block])) }`;

export interface Site {
  store: Store;
  apply(...manifests: object[]): Promise<Finished | string>;
}

/**
 * Makes Terrapulse store one of each kind of data that it can store. Extend this when a release stores something new.
 */
export async function fillStore({ store, apply }: Site): Promise<void> {
  const settles = (name: string, run: string, reason: string) =>
    until(async () => {
      const stack = withReason(await store.get(STACKS, { namespace: NAMESPACE, name }), reason);
      expect(stack.status.lastRun.name).toBe(run);
      return reason !== 'Succeeded' || isCleanedUp((await store.get(RUNS, { namespace: NAMESPACE, name: run }))!);
    });
  const drift = { action: 'Disabled' };
  const app = (size: number) =>
    autoStack('app', APP, {
      drift,
      vars: { size },
      varsFrom: [{ secretRef: { name: 'input' } }],
      outputs: { secret: { name: 'app-outputs' } },
      keep: { jsonPlan: true, inventory: true },
      deletionPolicy: 'Destroy',
    });
  const waiting = autoStack('waiting', `${PADDING}resource "terraform_data" "b" {}`, {
    drift,
    approval: { mode: 'Manual' },
  });
  const set = setManifest('set', {
    source: { inline: { 'root/main.tf': TRIVIAL } },
    template: { spec: { suspend: true } },
  });
  const policy = policyManifest('keep', {
    stackSelector: { matchExpressions: [{ key: 'unprotected', operator: 'DoesNotExist' }] },
    protect: ['terraform_data.b'],
  });
  const input = secret('input', { word: 'not-really-secret' });
  // Its Secret does not exist, so it sends nothing, and keeps its events.
  const notifier = { ...policy, kind: 'Notifier', spec: { format: 'JSON', secretRef: { name: 'missing' } } };
  await apply(policy, notifier, set);
  await apply(input, poolManifest({ maxRunners: 2 }, 'spare'), app(1), waiting, autoStack('large', LARGE, { drift }));
  await settles('app', 'app-1', 'Succeeded');
  await apply(app(2));
  await settles('app', 'app-2', 'Succeeded');
  await settles('large', 'large-1', 'Succeeded');
  await settles('waiting', 'waiting-1', 'AwaitingApproval');
  await until(async () => (await store.get(POLICIES, { namespace: NAMESPACE, name: 'keep' }))?.status?.stacks === 4);
  for (const name of ['app-history', 'large-history', 'keep-covered', 'keep-notifier'])
    await until(() => store.get(CONFIG_MAPS, { namespace: NAMESPACE, name: `terrapulse-${name}` }));
}
