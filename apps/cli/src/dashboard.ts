import { fileURLToPath } from 'node:url';
import { ExpiringCache } from '@terrapulse/controller';
import { callerOf, Dashboard, TokenLogin, type Watched } from '@terrapulse/dashboard';
import type { Connection } from './connection/connection';

const PERMISSIONS_MS = 60_000;

export type OwnDashboard = Pick<Dashboard, 'handle'> & Pick<TokenLogin, 'linkAt'>;

/** Returns a dashboard that acts as the user of this CLI. */
export function dashboardFor(target: Connection, given: Omit<Watched, 'store'>, signal: AbortSignal): OwnDashboard {
  const { store, bucket, description } = target;
  const permissions = new ExpiringCache<boolean>(PERMISSIONS_MS);
  const owner = callerOf({
    signal,
    store,
    bucket,
    whoAmI: () => target.whoAmI(),
    may: (access) =>
      permissions.get(
        JSON.stringify([access.verb, access.type.plural, access.namespace, access.name]),
        // An error may count as "allowed" here, because the cache holds only what this same user was allowed to watch,
        // and the API server authorises everything else itself.
        () => target.may?.(access).catch(() => true) ?? Promise.resolve(true),
      ),
  });
  const authentication = new TokenLogin(owner);
  const { handle } = new Dashboard({
    installation: { description, storageWarning: () => target.storageWarning?.() },
    authentication,
    watched: { ...given, store },
    pageDir: fileURLToPath(new URL('../dashboard', import.meta.url)),
    signal,
  });
  return { handle, linkAt: (origin) => authentication.linkAt(origin) };
}
