import { timestamp } from '@terrapulse/api';
import { LEASES, retryOnConflict, type Lease, type Store } from '@terrapulse/platform';
import type { StateLayout } from './layout';

const LOCK_INFO = 'app.terraform.io/lock-info';

export interface LockHolder {
  id: string;
  who: string;
  since?: string;
}

export async function readLock(store: Store, layout: StateLayout): Promise<LockHolder | undefined> {
  return holderOf(await store.get(LEASES, layout.lease));
}

/** Takes the lock if it is free, and returns whoever holds it then. Like an engine's lock, it never expires. */
export function takeLock(store: Store, layout: StateLayout, claim: LockHolder): Promise<LockHolder> {
  return retryOnConflict(async () => {
    const lease = await store.get(LEASES, layout.lease);
    const holder = holderOf(lease);
    if (holder) return holder;
    const info = { ID: claim.id, Operation: 'OperationTypeApply', Who: claim.who, Created: timestamp(Date.now()) };
    const annotations = { ...lease?.metadata.annotations, [LOCK_INFO]: JSON.stringify(info) };
    const spec = { holderIdentity: claim.id };
    if (lease) await store.update(LEASES, { ...lease, metadata: { ...lease.metadata, annotations }, spec });
    else await store.create(LEASES, { metadata: { ...layout.lease, labels: layout.labels, annotations }, spec });
    return claim;
  });
}

/** Releases the lock only if `id` holds it. */
export function releaseLock(store: Store, layout: StateLayout, id: string): Promise<void> {
  return retryOnConflict(async () => {
    const lease = await store.get(LEASES, layout.lease);
    if (lease?.spec?.holderIdentity !== id) return;
    const { [LOCK_INFO]: released, ...annotations } = lease.metadata.annotations ?? {};
    await store.update(LEASES, { ...lease, metadata: { ...lease.metadata, annotations }, spec: {} });
  });
}

function holderOf(lease: Lease | undefined): LockHolder | undefined {
  const id = lease?.spec?.holderIdentity;
  if (!id) return undefined;
  try {
    const info = JSON.parse(lease.metadata.annotations?.[LOCK_INFO] ?? '') as { Who?: string; Created?: string };
    return { id, who: info.Who ?? 'an unnamed holder', since: info.Created };
  } catch {
    return { id, who: 'an unnamed holder' };
  }
}
