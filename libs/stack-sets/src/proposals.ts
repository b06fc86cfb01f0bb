// A preview is a Run of a Stack, so a root that a pull request adds needs a Stack before the merge. Such a Stack is
// proposed: it is suspended, has none of the template's labels, and names the pull requests that it exists for.
import { PROPOSED_ANNOTATION, STACK_SET_LABEL, STACKS, type Stack } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { modify, withAnnotations } from '@terrapulse/platform';
import { isProposed, isUpToDate, type Generated } from './plan/generated';
import type { Action } from './plan/plan';
import type { ValidSet } from './plan/render';
import { put, type StackStores } from './write';

const MAX_PROPOSED = 100;

export function proposersOf(stack: Stack | undefined): string[] {
  return stack?.metadata.annotations?.[PROPOSED_ANNOTATION]?.split(',').filter(Boolean) ?? [];
}

/**
 * Makes a pull request propose exactly the Stacks that `actions` would create, and returns how many Stacks that
 * changed. `owned` has the set's Stacks.
 */
export async function propose(
  { set, pullRequest, actions, owned }: { set: ValidSet; pullRequest: string; actions: Action[]; owned: Stack[] },
  stores: StackStores,
): Promise<number> {
  const wanted = actions.flatMap((action) =>
    action.type === 'create' && action.generated.spec.previews ? action : [],
  );
  if (wanted.length > MAX_PROPOSED) {
    const message = `They would be ${wanted.length} Stacks, and at most ${MAX_PROPOSED} can be previewed.`;
    throw new FailureError('LimitExceeded', {
      stage: 'source',
      message,
      hint: 'Split the pull request.',
      terminal: true,
    });
  }
  let changed = 0;
  for (const { member, generated } of wanted) {
    const { stack: existing, name } = member;
    const proposal = asProposal(generated, set, [...new Set([...proposersOf(existing), pullRequest])].sort());
    // A proposal that several pull requests share is not updated, or they could keep undoing each other's changes.
    const isShared = proposersOf(existing).length > 1 && proposersOf(existing).includes(pullRequest);
    const isCurrent = existing && proposersOf(existing).includes(pullRequest) && isUpToDate(existing, proposal);
    if (isShared || isCurrent) continue;
    await put({ namespace: set.metadata.namespace, name, existing, generated: proposal }, stores);
    changed++;
  }
  const names = new Set(wanted.map(({ member }) => member.name));
  const withdrawn = owned.filter(
    (stack) => proposersOf(stack).includes(pullRequest) && !names.has(stack.metadata.name),
  );
  for (const { metadata } of withdrawn) {
    await modify(stores.store, STACKS, metadata, (stack) => {
      const others = proposersOf(stack).filter((name) => name !== pullRequest);
      return isProposed(stack) ? withAnnotations(stack, { [PROPOSED_ANNOTATION]: others.join() }) : undefined;
    });
  }
  return changed + withdrawn.length;
}

function asProposal({ annotations, spec, ...others }: Generated, set: ValidSet, proposers: string[]): Generated {
  return {
    ...others,
    labels: { [STACK_SET_LABEL]: set.metadata.name },
    annotations: { ...annotations, [PROPOSED_ANNOTATION]: proposers.join() },
    spec: { ...spec, suspend: true, deletionPolicy: 'Orphan' },
  };
}
