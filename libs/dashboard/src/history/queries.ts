import { findCondition, hasBegunApply, isFinal, keyOf, RUNS, stackOf, STACKS, webUrl } from '@terrapulse/api';
import type { Ref, Run, Stack } from '@terrapulse/api';
import { ApplyRecord, entryOfRun, type HistoryEntry } from '@terrapulse/state';
import { DamagedError, isStorageUnavailable } from '@terrapulse/storage';
import { messageOf } from '@terrapulse/text';
import { filesIn } from '../objects/lookup';
import type { Reader } from '../objects/reader';
import type { HistoryRow, HistoryView } from '../views';

const MAX_ROWS_OF_STACK = 500;
const MAX_ROWS_OF_ALL = 50;
const MAX_STACKS = 50;

/** Returns a Stack's newest applies and edits of its state. The record outlives the Stack, so the Stack may be gone. */
export async function stackHistoryView(reader: Reader, stack: Ref, limit: number): Promise<HistoryView> {
  const rows = Math.min(limit > 0 ? limit : Infinity, MAX_ROWS_OF_STACK);
  return newest([await historyOf(reader, stack, rows)], rows);
}

/**
 * Returns the newest entries of the Stacks that changed last. Only those Stacks' records are read, so the cost does not
 * depend on the number of Stacks.
 */
export async function historyView(reader: Reader): Promise<HistoryView> {
  const [stacks, runs] = await Promise.all([reader.list(STACKS), reader.list(RUNS)]);
  const all = byLastChange(stacks.objects, runs.objects);
  const latest = all.slice(0, MAX_STACKS);
  const histories = await Promise.all(
    latest.map(async (stack): Promise<HistoryView> => {
      const needs = [filesIn(stack), { verb: 'list', type: RUNS, namespace: stack.namespace } as const];
      const allowed = await Promise.all(needs.map((access) => reader.may(access)));
      if (allowed.every(Boolean)) return historyOf(reader, stack, MAX_ROWS_OF_ALL);
      return { rows: [], hasMore: false, gaps: [`You may not read the history in namespace ${stack.namespace}.`] };
    }),
  );
  // The two lists cover the topics of the single Stacks, which would make the response's header too long for a proxy.
  reader.topics.clear();
  reader.topics.add(STACKS.plural).add(RUNS.plural);
  const stacksRead = all.length > latest.length ? latest.length : undefined;
  return { ...newest(histories, MAX_ROWS_OF_ALL), namespace: stacks.namespace, stacksRead };
}

/** Returns the Stacks that have had a Run: first those that are applying, then by when their readiness last changed. */
function byLastChange(stacks: Stack[], active: Run[]): Ref[] {
  const applying = new Set(active.filter(({ status }) => hasBegunApply(status)).map((run) => keyOf(stackOf(run))));
  const timeOf = ({ metadata, status }: Stack): number =>
    applying.has(keyOf(metadata))
      ? Number.MAX_SAFE_INTEGER
      : Date.parse(findCondition(status, 'Ready')?.lastTransitionTime ?? metadata.creationTimestamp);
  return stacks
    .filter(({ status }) => status?.lastRun)
    .map((stack) => ({ ref: stack.metadata, at: timeOf(stack) }))
    .sort((a, b) => b.at - a.at)
    .map(({ ref }) => ref);
}

async function historyOf(reader: Reader, stack: Ref, limit: number): Promise<HistoryView> {
  const runs = await reader.runsOf(stack);
  const applies = runs.filter(({ status }) => hasBegunApply(status));
  const ended = applies.filter(({ status }) => isFinal(status?.phase)).map(({ metadata }) => metadata.uid);
  const { entries, gaps } = await reader.shared(filesIn(stack), {
    key: `history ${keyOf(stack)} ${limit} ${ended.join()}`,
    read: () => readRecord(new ApplyRecord(reader.caller.store, reader.caller.bucket), stack, limit),
  });
  // An apply enters the record a moment after its Run has ended. Until then, its entry is made from the Run.
  const distinct = new Map([...applies.map(entryOfRun), ...entries].map((entry) => [entry.id, entry]));
  const kept = new Set(runs.map(({ metadata }) => metadata.uid));
  return { rows: [...distinct.values()].map((entry) => rowOf(stack, entry, kept)), hasMore: false, gaps };
}

/** Reads pages of the record until there are more than `limit` entries. */
async function readRecord(
  record: ApplyRecord,
  stack: Ref,
  limit: number,
): Promise<{ entries: HistoryEntry[]; gaps: string[] }> {
  const entries: HistoryEntry[] = [];
  try {
    for await (const page of record.read(stack)) if (entries.push(...page) > limit) break;
    return { entries, gaps: [] };
  } catch (error) {
    if (!isStorageUnavailable(error) && !(error instanceof DamagedError)) throw error;
    const cause = error instanceof DamagedError ? messageOf(error) : 'The bucket cannot be read.';
    return { entries, gaps: [`Older entries are missing. ${cause}`] };
  }
}

function rowOf({ namespace, name }: Ref, entry: HistoryEntry, keptRuns: Set<string>): HistoryRow {
  const { id, action, by, startedAt, outcome, reason, run, revision, changes, targets, addresses } = entry;
  return {
    ...{ id, action, by, startedAt, outcome, reason, run, revision, changes, targets, addresses },
    stack: { namespace, name },
    isRunKept: keptRuns.has(id),
    pullRequest: webUrl(entry.pullRequest),
  };
}

function newest(histories: HistoryView[], limit: number): HistoryView {
  const rows = histories.flatMap((history) => history.rows).sort((a, b) => b.startedAt.localeCompare(a.startedAt));
  const gaps = new Set(histories.flatMap((history) => history.gaps));
  return { rows: rows.slice(0, limit), hasMore: rows.length > limit, gaps: [...gaps] };
}
