import { FailureError } from '@terrapulse/failures';
import type { Content } from '@terrapulse/storage';
import type { StateWriter } from '../fence';
import type { Ledger } from '../ledger/ledger';
import { withPacked } from '../managed/packed-state';
import type { States } from '../states';

/**
 * Saves the state that a Run is about to edit as a version, and names that version in the Run's entry for
 * `terrapulse history`. Throws if the version cannot be kept, because the edit could then not be undone.
 */
export async function keepStateBeforeEdit(
  { history, ledgers }: States,
  { stack, state, run, runUid }: StateWriter,
  content: Content,
): Promise<void> {
  const isOpen = ({ apply }: Ledger): boolean => apply?.runUid === runUid && apply.stage === 'open';
  if (!isOpen(await ledgers.read(stack)))
    throw new FailureError('PlanStale', { message: 'The edit did not begin, because its Run has ended.' });
  const version = await withPacked(content, (packed) => history.saveBeforeEdit(state, packed, `before Run ${run}`));
  if (!version) {
    throw new FailureError('LimitExceeded', {
      stage: 'apply',
      message: 'There is no room to keep the state as it is before the edit, so nothing was changed.',
      hint: "Raise the limit historyBytes to twice the size of the compressed state, or make room in the namespace's quota.",
    });
  }
  await ledgers.change(stack, (ledger) => {
    const { apply } = ledger;
    if (!isOpen(ledger) || !apply?.record) return undefined;
    return { ...ledger, apply: { ...apply, record: { ...apply.record, versionBefore: version.id } } };
  });
}
