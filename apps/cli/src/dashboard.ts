import { fileURLToPath } from 'node:url';
import { approvePlan, createOneOff, requestCancel, requestRetry } from '@terrapulse/actions';
import { Dashboard, type Caller } from '@terrapulse/dashboard';
import type { Connection } from './connection/connection';

const PERMISSIONS_MS = 60_000;

/** Returns a dashboard that acts as the user of this CLI. Its buttons call the same functions as the CLI's commands. */
export function dashboardFor(
  target: Connection,
  given: Pick<Caller, 'scopes' | 'heartbeats'>,
  signal: AbortSignal,
): Dashboard {
  const { store, bucket, description } = target;
  const permissions = new Map<string, { until: number; allowed: Promise<boolean> }>();
  const owner: Caller = {
    ...given,
    store,
    bucket,
    whoAmI: () => target.whoAmI(),
    mayOnRuns: (verb, namespace) => {
      const key = `${verb} ${namespace}`;
      let known = permissions.get(key);
      if (!known || known.until < Date.now()) {
        // This permission check only decides whether a dashboard button is enabled, so treat an error as "allowed". The
        // API server still authorises the action itself.
        const allowed = target.mayOnRuns?.(verb, namespace).catch(() => true) ?? Promise.resolve(true);
        permissions.set(key, (known = { until: Date.now() + PERMISSIONS_MS, allowed }));
      }
      return known.allowed;
    },
    approve: (run, planId) => approvePlan(target, run, planId),
    cancel: (run) => requestCancel(store, run),
    retry: (stack) => requestRetry(store, stack),
    runOnce: (stack, options) => createOneOff(store, stack.namespace, { ...options, stack: stack.name }),
  };
  return new Dashboard({
    installation: { description, storageWarning: () => target.storageWarning?.() },
    owner,
    pageDir: fileURLToPath(new URL('../dashboard', import.meta.url)),
    signal,
  });
}
