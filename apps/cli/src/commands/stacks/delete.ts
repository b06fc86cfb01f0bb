import { requestCancel, requestRetry } from '@terrapulse/actions';
import {
  DESTROY_FINALIZER,
  DRIVEN_LABEL,
  hasFinalizer,
  isDriven,
  STACK_SET_LABEL,
  STACK_SETS,
  STACKS,
  VANISHED_ANNOTATION,
  withFinalizer,
  type ObjectMeta,
  type Ref,
  type Stack,
} from '@terrapulse/api';
import { modify } from '@terrapulse/platform';
import { openStates, type Ledger } from '@terrapulse/state';
import { RunFiles } from '@terrapulse/storage';
import { connect } from '../../connection/connect';
import { print, requireConsent } from '../../io/terminal';
import { unlessForbidden } from '../../objects/forbidden';
import { requireKind } from '../../objects/kinds';
import { findObject } from '../../objects/lookup';
import { waitUntilSettled } from '../../progress/follow-stacks';
import { fullNameOf, type Connection, type ConnectionFlags } from '../../connection/connection';

type DeleteFlags = ConnectionFlags & { yes?: boolean; wait: boolean; currentSource?: boolean };

export { deleteObject as delete };

async function deleteObject(word: string, name: string, flags: DeleteFlags): Promise<number> {
  const { type, deletion } = requireKind(word);
  if (!deletion) return deleteStack(name, flags);
  const connection = await connect(flags);
  const { metadata } = await findObject(connection, type, name);
  const fullName = fullNameOf(connection, type.kind, metadata);
  await requireConsent(`Delete ${fullName}${deletion.aside ?? ''}?`, flags.yes);
  await connection.store.delete(type, metadata);
  print(`Deleted ${fullName}. ${deletion.result(name)}`);
  return 0;
}

/** Returns a sentence to add to a question about deleting a Stack, if the Stack's set is likely to make it again. */
async function returnNotice({ store }: Connection, { namespace, labels, annotations }: ObjectMeta): Promise<string> {
  const name = labels?.[STACK_SET_LABEL];
  if (name === undefined || annotations?.[VANISHED_ANNOTATION] !== undefined) return '';
  const set = await unlessForbidden(store.get(STACK_SETS, { namespace, name }));
  return set ? ` StackSet ${name} makes it again, unless its folder is in the set's spec.exclude.` : '';
}

async function deleteStack(name: string, flags: DeleteFlags): Promise<number> {
  const connection = await connect(flags);
  const { metadata, spec } = refuseIfDriven(await findObject(connection, STACKS, name));
  const fullName = fullNameOf(connection, 'Stack', metadata);
  const destroys = spec.deletionPolicy === 'Destroy';
  const notice = await returnNotice(connection, metadata);
  await requireConsent(`Delete ${fullName}, and ${destroys ? 'DESTROY' : 'leave'} its resources?${notice}`, flags.yes);
  // The destroy finalizer keeps a deleted Stack until its resources are destroyed. The control plane normally adds it,
  // but may not have seen `deletionPolicy: Destroy` yet, so add the finalizer here if it is missing.
  await modify(connection.store, STACKS, metadata, (stack) => {
    const lacks = destroys && !hasFinalizer(stack, DESTROY_FINALIZER) && !stack.metadata.deletionTimestamp;
    return lacks ? withFinalizer(stack, DESTROY_FINALIZER, true) : undefined;
  });
  if (flags.currentSource) await new RunFiles(connection.store).snapshots.deleteKept(metadata);
  // If the Stack is already being deleted, its destroy may be stuck, so ask for an immediate retry.
  if (metadata.deletionTimestamp) await requestRetry(connection.store, metadata);
  await connection.store.delete(STACKS, metadata);
  if (!destroys) {
    print(`Deleted ${fullName}. Its resources and its state remain.${notice}`);
    if (spec.outputs?.secret) print(`Its outputs Secret ${spec.outputs.secret.name} goes with it.`);
    return 0;
  }
  print(`Deleting ${fullName}. It stays until its resources are destroyed.`);
  if (!flags.wait) return 0;
  const code = await waitUntilSettled(connection, [metadata]);
  if (code !== 0) return code;
  const { home, notDestroyed } = await ledgerOf(connection, metadata);
  if (notDestroyed !== undefined) {
    throw new Error(
      `Deleted ${fullName}, but NOT all of its resources were destroyed. ${notDestroyed} Their state is kept. To destroy them, make the Stack again without spec.targets, and delete it once it is Ready.`,
    );
  }
  if (home?.lineage !== undefined) {
    throw new Error(
      `Deleted ${fullName}, but its resources were NOT destroyed: either no Run of this Stack had applied or confirmed them, or it was let go. They remain, with their state. To destroy them, make the Stack again, and delete it once it is Ready.`,
    );
  }
  print(`Deleted ${fullName}.`);
  return 0;
}

/**
 * Throws if the Stack is managed by a tofu-controller `Terraform` object, because a deleted Stack would be created
 * again from that object at once. Does not throw for a Stack that is already being deleted.
 */
function refuseIfDriven(stack: Stack): Stack {
  const { name, namespace, deletionTimestamp } = stack.metadata;
  if (!isDriven(stack) || deletionTimestamp) return stack;
  throw new Error(
    `Nothing was changed, because the Terraform object of that name drives this Stack. Delete that: \`kubectl delete terraform ${name} -n ${namespace}\`. Its spec.destroyResourcesOnDeletion says whether the resources go too. If there is no such object, take the label ${DRIVEN_LABEL} off the Stack.`,
  );
}

/**
 * Returns the Stack's ledger, which is a Secret that records the Stack's applies. The ledger outlives the Stack, so it
 * can show whether the destroy left resources behind. Returns an empty object if the user may not read the ledger. That
 * user can still find the result of the destroy in the Stack's last Event.
 */
async function ledgerOf({ store }: Connection, stack: Ref): Promise<Partial<Ledger>> {
  return (await unlessForbidden(openStates(store).ledgers.read(stack))) ?? {};
}

/**
 * Deletes a Stack without destroying its resources. This command removes the Stack's finalizer itself, so it works even
 * when no control plane is running.
 */
export async function abandon(name: string, flags: ConnectionFlags & { yes?: boolean }): Promise<number> {
  const connection = await connect(flags);
  const { store } = connection;
  const { metadata } = refuseIfDriven(await findObject(connection, STACKS, name));
  const fullName = fullNameOf(connection, 'Stack', metadata);
  await requireConsent(`Delete ${fullName}, and leave its resources?`, flags.yes);
  const stack = await modify(store, STACKS, metadata, (current) =>
    withFinalizer(
      { ...current, spec: { ...current.spec, deletionPolicy: 'Orphan' as const } },
      DESTROY_FINALIZER,
      false,
    ),
  );
  await store.delete(STACKS, metadata);
  const lastRun = stack?.status?.lastRun;
  if (lastRun?.destroy) await requestCancel(store, { namespace: metadata.namespace, name: lastRun.name });
  print(`Abandoned ${fullName}. Whatever is not destroyed yet remains, and so does its state.`);
  return 0;
}
