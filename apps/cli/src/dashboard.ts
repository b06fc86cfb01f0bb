import { fileURLToPath } from 'node:url';
import { approvePlan, createOneOff, requestCancel, requestRetry } from '@terrapulse/actions';
import { Dashboard, type Caller, type Watched } from '@terrapulse/dashboard';
import type { Connection } from './connection/connection';

const PERMISSIONS_MS = 60_000;

/** Returns a dashboard that acts as the user of this CLI. Its buttons call the same functions as the CLI's commands. */
export function dashboardFor(target: Connection, given: Omit<Watched, 'store'>, signal: AbortSignal): Dashboard {
  const { store, bucket, description } = target;
  const permissions = new Map<string, { until: number; allowed: Promise<boolean> }>();
  const owner: Caller = {
    signal,
    store,
    bucket,
    whoAmI: () => target.whoAmI(),
    may: (access) => {
      const key = JSON.stringify([access.verb, access.type.plural, access.namespace, access.name]);
      let known = permissions.get(key);
      if (!known || known.until < Date.now()) {
        // An error may count as "allowed" here, because the cache holds only what this same user was allowed to watch,
        // and the API server authorises everything else itself.
        const allowed = target.may?.(access).catch(() => true) ?? Promise.resolve(true);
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
    watched: { ...given, store },
    pageDir: fileURLToPath(new URL('../dashboard', import.meta.url)),
    signal,
  });
}
