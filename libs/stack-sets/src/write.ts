import { HOLD_FIRST_PLAN_ANNOTATION, STACKS, type FolderProblem, type Stack } from '@terrapulse/api';
import { KeyedSemaphore, type Cache } from '@terrapulse/controller';
import { isStoreError, modify, withAnnotations, type Store } from '@terrapulse/platform';
import { newStack, pathOf, updatedStack, suspendedStack, type Generated } from './plan/generated';
import type { Action } from './plan/plan';

export interface StackStores {
  store: Store;
  stacks: Cache<Stack>;
}

const CONCURRENT_WRITES = 8;

/**
 * Carries out a plan's actions, and returns those that the store refused. One failure does not stop the others. Any
 * error that a retry may fix is thrown at the end.
 */
export async function carryOut(namespace: string, actions: Action[], stores: StackStores): Promise<FolderProblem[]> {
  const problems: FolderProblem[] = [];
  const errors: unknown[] = [];
  const writes = new KeyedSemaphore(CONCURRENT_WRITES);
  const attempt = (action: Action): Promise<unknown> =>
    writes
      .run('', undefined, () => perform(namespace, action, stores))
      .catch((error: unknown) => {
        if (!isStoreError(error, 'Invalid', 'Forbidden', 'Full')) return errors.push(error);
        const path = action.type === 'suspend' ? pathOf(action.stack) : action.member.path;
        return problems.push({ path, reason: 'Refused', message: error.message });
      });
  // New Stacks come first, because the reason to hold one may be found in a Stack that is about to be updated.
  await Promise.all(actions.filter(({ type }) => type === 'create').map(attempt));
  await Promise.all(actions.filter(({ type }) => type !== 'create').map(attempt));
  if (errors.length > 0) throw errors[0];
  return problems.sort((a, b) => a.path.localeCompare(b.path));
}

async function perform(namespace: string, action: Action, stores: StackStores): Promise<void> {
  switch (action.type) {
    case 'create': {
      const { member, generated, hold } = action;
      const marks: Record<string, string> = hold === undefined ? {} : { [HOLD_FIRST_PLAN_ANNOTATION]: hold };
      return put({ namespace, name: member.name, existing: member.stack, generated, marks }, stores);
    }
    case 'update':
      return replace(action.stack, (stack) => updatedStack(stack, action.generated), stores);
    case 'suspend':
      return replace(action.stack, (stack) => suspendedStack(stack, action.why), stores);
  }
}

interface Put {
  namespace: string;
  name: string;
  existing: Stack | undefined;
  generated: Generated;
  /** Annotations that the set adds once, and does not keep up to date. */
  marks?: Record<string, string>;
}

export async function put({ existing, generated, marks = {}, ...ref }: Put, stores: StackStores): Promise<void> {
  if (existing) return replace(existing, (stack) => withAnnotations(updatedStack(stack, generated), marks), stores);
  const { metadata, spec } = newStack(ref, generated);
  try {
    await stores.store.create(STACKS, {
      metadata: { ...metadata, annotations: { ...metadata.annotations, ...marks } },
      spec,
    });
  } catch (error) {
    // The cache has yet to report this Stack. When it does, the set is reconciled again, and sees whose Stack it is.
    if (!isStoreError(error, 'AlreadyExists')) throw error;
  }
}

/** Changes a Stack, unless a person has edited or replaced it since the plan was made. A new plan then follows. */
async function replace(planned: Stack, change: (stack: Stack) => Stack, { store, stacks }: StackStores): Promise<void> {
  const contentOf = ({ metadata: { uid, generation, labels, annotations } }: Stack): string =>
    JSON.stringify([uid, generation, labels, annotations]);
  const stored = await modify(store, STACKS, planned.metadata, (stack) =>
    contentOf(stack) === contentOf(planned) ? change(stack) : undefined,
  );
  if (stored) stacks.recordWrite(stored);
}
