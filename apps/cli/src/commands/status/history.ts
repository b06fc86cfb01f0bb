import { describeChanges, keyOf, STACKS, webUrl, type Ref } from '@terrapulse/api';
import { isStoreError, SECRETS } from '@terrapulse/platform';
import { LEDGER_LABEL, openStates, stackOfLedger, type HistoryEntry, type States } from '@terrapulse/state';
import { DamagedError, isStorageUnavailable } from '@terrapulse/storage';
import { messageOf } from '@terrapulse/text';
import { connect } from '../../connection/connect';
import { sanitize, print, table } from '../../io/terminal';
import { unlessForbidden } from '../../objects/forbidden';
import { findObject, requireValidStackName } from '../../objects/lookup';
import type { Connection, ConnectionFlags } from '../../connection/connection';

type Flags = ConnectionFlags & { allNamespaces?: boolean; since?: number; output?: 'json' };
type Row = { namespace: string; stack: string } & HistoryEntry;

const CONCURRENT_READS = 16;

export async function history(name: string | undefined, flags: Flags): Promise<number> {
  if (name !== undefined) requireValidStackName(name);
  const connection = await connect(flags);
  const states = openStates(connection.store, { bucket: connection.bucket });
  const namespace = flags.allNamespaces ? undefined : connection.namespace;
  const isOne = name !== undefined && namespace !== undefined;
  const stacks = isOne
    ? [{ namespace, name }]
    : (await stacksIn(namespace, connection, states)).filter((one) => (name ?? one.name) === one.name);
  const all: Row[] = [];
  const gaps = new Set<string>();
  // A new history entry is first written to the Stack's ledger (the Secret that tracks its applies), and is later moved
  // to the history. On a cluster the move takes only a moment, so skip the ledgers there unless the user asked about a
  // single Stack.
  const read = (stack: Ref): Promise<Row[]> =>
    rowsOf(stack, states, { since: flags.since ?? 0, withLedger: isOne || connection.isLocal, gaps });
  for (let at = 0; at < stacks.length; at += CONCURRENT_READS)
    all.push(...(await Promise.all(stacks.slice(at, at + CONCURRENT_READS).map(read))).flat());
  // Throw if the Stack does not exist, so that a mistyped name does not look like an empty history.
  if (isOne && all.length === 0) await findObject(connection, STACKS, name);
  const rows = all.filter(({ startedAt }) => Date.parse(startedAt) >= (flags.since ?? 0));
  rows.sort((a, b) => a.startedAt.localeCompare(b.startedAt));
  if (flags.output) print(JSON.stringify(rows, null, 2));
  else if (rows.length > 0) print(tableOf(rows, { namespaces: namespace === undefined, stacks: name === undefined }));
  else
    console.error(
      `No apply or edit is on record${flags.since === undefined ? '' : ' for that time'} (${connection.description}).`,
    );
  for (const why of gaps) console.error(sanitize(`Older entries are missing. ${why}`));
  return gaps.size > 0 ? 1 : 0;
}

async function stacksIn(
  namespace: string | undefined,
  { store, isLocal }: Connection,
  { record }: States,
): Promise<Ref[]> {
  const recorded = await record.stacks(namespace).catch(async (error: unknown) => {
    if (!isStoreError(error, 'Forbidden')) throw error;
    const existing = await store.list(STACKS, { namespace, metadataOnly: true });
    console.error(
      'Deleted Stacks are left out, because you may not list ConfigMaps. `terrapulse history NAME` reads any.',
    );
    return existing.map(({ metadata }) => metadata);
  });
  const ledgers = isLocal ? await store.list(SECRETS, { namespace, withLabel: LEDGER_LABEL, metadataOnly: true }) : [];
  return [...new Map([...recorded, ...ledgers.map(stackOfLedger)].map((stack) => [keyOf(stack), stack])).values()];
}

/** Returns the history entries of one Stack. If older entries cannot be read, the reason is added to `gaps`. */
async function rowsOf(
  stack: Ref,
  { record, ledgers }: States,
  { since, withLedger, gaps }: { since: number; withLedger: boolean; gaps: Set<string> },
): Promise<Row[]> {
  // New entries start in the ledger (the Secret that tracks the Stack's applies) and later move to the history. Read
  // the ledger first, so that an entry that moves between the two reads is not missed.
  const ledger = withLedger ? await unlessForbidden(ledgers.read(stack)) : undefined;
  const begun = ledger?.apply?.stage === 'open' ? ledger.apply.record : undefined;
  const entries: HistoryEntry[] = [
    ...(begun ? [{ ...begun, outcome: 'Applying' }] : []),
    ...(ledger?.unrecorded ?? []),
  ];
  try {
    for await (const page of record.read(stack)) {
      entries.push(...page);
      if (page.length > 0 && page.every(({ startedAt }) => Date.parse(startedAt) < since)) break;
    }
  } catch (error) {
    if (!isStorageUnavailable(error) && !(error instanceof DamagedError)) throw error;
    gaps.add(messageOf(error));
  }
  const distinct = new Map(entries.map((entry) => [entry.id, entry]));
  return [...distinct.values()].map((entry) => ({ namespace: stack.namespace, stack: stack.name, ...entry }));
}

function tableOf(rows: Row[], shows: { namespaces: boolean; stacks: boolean }): string {
  const columns: [heading: string, cell: (row: Row) => string | undefined][] = [
    ['NAMESPACE', (row) => row.namespace],
    ['STACK', (row) => row.stack],
    ['STARTED', (row) => row.startedAt.replace(/\.\d+/, '')],
    ['ACTION', (row) => row.action],
    ['BY', (row) => row.by],
    ['OUTCOME', ({ outcome, reason }) => (reason && reason !== outcome ? `${outcome}: ${reason}` : outcome)],
    ['RUN', (row) => row.run],
    ['REVISION', (row) => row.revision?.replace(/\b([0-9a-f]{12})[0-9a-f]{28,}$/, '$1')],
    ['PLAN', (row) => row.planId],
    ['CHANGES', changesOf],
    ['VERSION BEFORE', (row) => row.versionBefore],
    ['PULL REQUEST', (row) => webUrl(row.pullRequest)],
  ];
  const optional: Record<string, boolean> = {
    NAMESPACE: shows.namespaces,
    STACK: shows.stacks,
    'VERSION BEFORE': rows.some((row) => row.versionBefore !== undefined),
    'PULL REQUEST': rows.some((row) => row.pullRequest !== undefined),
  };
  const shown = columns.filter(([heading]) => optional[heading] ?? true);
  return table([shown.map(([heading]) => heading), ...rows.map((row) => shown.map(([, cell]) => cell(row) ?? ''))]);
}

function changesOf({ action, addresses, changes, targets, resourcesDone, serial }: Row): string {
  if (addresses && changes)
    return `${describeChanges(changes)} (${addresses.join(action === 'state mv' ? ' to ' : ', ')})`;
  if (!changes) return serial === undefined ? '' : `serial ${serial}`;
  const notes = [...(targets ? ['targeted'] : []), ...(resourcesDone === undefined ? [] : [`${resourcesDone} done`])];
  return notes.length > 0 ? `${describeChanges(changes)} (${notes.join(', ')})` : describeChanges(changes);
}
