import {
  accountOf,
  findCondition,
  isPreview,
  PULL_REQUESTS,
  RUNNER_POOLS,
  RUNS,
  STACK_SETS,
  STACKS,
  suggest,
  type PullRequest,
  type ResourceType,
  type Run,
  type RunnerPool,
  type Stack,
  type StackSet,
} from '@terrapulse/api';
import { clipMiddle, formatDuration } from '@terrapulse/text';
import { stringify } from 'yaml';
import { describeScope, labelTestOf, namespaceOf, selectRuns, type SelectorFlags } from '../../args/selector';
import { connect } from '../../connection/connect';
import { warnIfNotServing } from '../../connection/not-serving-warning';
import { withConnectionFlags } from '../../connection/suggested-commands';
import { fitToTerminal, oneLine, sanitize, print, table } from '../../io/terminal';
import {
  findObject,
  LISTED_KINDS,
  POOL_KIND_NAMES,
  PULL_REQUEST_KIND_NAMES,
  SET_KIND_NAMES,
  withArchived,
} from '../../objects/lookup';
import { findPullRequest, listPullRequests } from '../../objects/pull-requests';
import { watchSelected } from '../../objects/watch-selected';
import type { Connection, ConnectionFlags } from '../../connection/connection';

type Listed = Stack | StackSet | Run | RunnerPool | PullRequest;
type GetFlags = ConnectionFlags & SelectorFlags & { output?: 'json' | 'yaml' | 'wide'; watch?: boolean };

const KINDS: Record<string, ResourceType<Listed>> = {
  stacks: STACKS,
  stack: STACKS,
  runs: RUNS,
  run: RUNS,
  ...Object.fromEntries(SET_KIND_NAMES.map((word) => [word, STACK_SETS])),
  ...Object.fromEntries(POOL_KIND_NAMES.map((word) => [word, RUNNER_POOLS])),
  ...Object.fromEntries(PULL_REQUEST_KIND_NAMES.map((word) => [word, PULL_REQUESTS])),
};
const HEADERS = {
  Stack: ['NAME', 'READY', 'REASON', 'RUN', 'AGE', 'MESSAGE'],
  StackSet: ['NAME', 'READY', 'REASON', 'STACKS', 'AGE', 'MESSAGE'],
  Run: ['NAME', 'STACK', 'PHASE', 'TRIGGER', 'APPROVER', 'AGE', 'MESSAGE'],
  RunnerPool: ['NAME', 'READY', 'IDLE', 'BUSY', 'STARTING', 'QUEUED', 'MAX', 'AGE', 'MESSAGE'],
  PullRequest: ['NAME', 'REPOSITORY', 'NUMBER', 'PHASE', 'TITLE', 'AGE', 'MESSAGE'],
};
const MAX_TITLE = 40;

export async function get(kind: string, name: string | undefined, flags: GetFlags): Promise<number> {
  const type = Object.hasOwn(KINDS, kind.toLowerCase()) ? KINDS[kind.toLowerCase()] : undefined;
  if (!type) {
    const meant = suggest(kind, LISTED_KINDS);
    throw new Error(
      `"${kind}" is not a kind. ${meant ? `Did you mean "${meant}"?` : 'The kinds are stacks, stacksets, runs, pools and pullrequests.'}`,
    );
  }
  if (name !== undefined && flags.allNamespaces) throw new Error('A name cannot be combined with --all-namespaces.');
  if (name !== undefined && flags.selector !== undefined) throw new Error('A name cannot be combined with --selector.');
  const connection = await connect(flags);
  const named = name === undefined ? undefined : await findOne(connection, type, name);
  const objects = named ? [named] : await listSelected(connection, type, flags);
  const row = (object: Listed): string[] => [
    ...(flags.allNamespaces ? [object.metadata.namespace] : []),
    ...cellsOf(object).map((cell) => withConnectionFlags(cell, connection)),
  ];
  const header = [...(flags.allNamespaces ? ['NAMESPACE'] : []), ...HEADERS[type.kind]];
  const asObjects = flags.output === 'json' || flags.output === 'yaml';
  const fit = (rows: string, suffix = ''): string =>
    (flags.output === 'wide' ? rows : fitToTerminal(rows, suffix.length)) + suffix;

  if (asObjects && (flags.watch || name !== undefined)) for (const object of objects) print(serialise(object, flags));
  else if (asObjects)
    print(serialise({ apiVersion: 'v1', kind: 'List', items: objects, metadata: { resourceVersion: '' } }, flags));
  else if (objects.length > 0 || flags.watch) print(fit(table([header, ...sortedByName(objects).map(row)])));
  else {
    const matching = flags.selector === undefined ? '' : ` match ${flags.selector}`;
    console.error(sanitize(`No ${type.plural} ${describeScope(connection, flags)}${matching}.`));
  }
  warnIfNotServing(connection, objects);
  if (!flags.watch) return 0;

  await watchSelected(connection, { type, flags, listed: objects }, (object, deleted) => {
    if (named && object.metadata.name !== named.metadata.name) return;
    // Format the new row together with the initial rows, so that its columns line up with theirs.
    const line = (): string =>
      table([header, ...objects.map(row), row(object)])
        .split('\n')
        .at(-1) ?? '';
    print(asObjects ? serialise(object, flags) : fit(line(), deleted ? ' (deleted)' : ''));
  });
  return new Promise(() => undefined);
}

function findOne(connection: Connection, type: ResourceType<Listed>, name: string): Promise<Listed> {
  return type.kind === 'PullRequest' ? findPullRequest(connection, name) : findObject(connection, type, name);
}

async function listSelected(connection: Connection, type: ResourceType<Listed>, flags: GetFlags): Promise<Listed[]> {
  const { store } = connection;
  const namespace = namespaceOf(connection, flags);
  const matches = labelTestOf(flags);
  if (type.kind === 'Run')
    return selectRuns(connection, await withArchived(connection, await store.list(RUNS, { namespace })), flags);
  const all: Listed[] =
    type.kind === 'PullRequest' ? await listPullRequests(connection, namespace) : await store.list(type, { namespace });
  return all.filter(({ metadata }) => matches(metadata.labels));
}

function serialise(value: object, { output, watch }: GetFlags): string {
  const text =
    output === 'json'
      ? JSON.stringify(value, null, 4)
      : `${watch ? '---\n' : ''}${stringify(value, { lineWidth: 0, version: '1.1' }).trimEnd()}`;
  // Both formats put these control characters in double quotes but do not escape them, and a terminal may obey them.
  return text.replace(/[\u007f-\u009f]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
}

/** Sorts by namespace and name, comparing digits as numbers so that app-10 follows app-9. */
function sortedByName(objects: Listed[]): Listed[] {
  const key = ({ metadata }: Listed): string => `${metadata.namespace} ${metadata.name}`;
  return objects.toSorted((a, b) => key(a).localeCompare(key(b), 'en', { numeric: true }));
}

function cellsOf(object: Listed): string[] {
  const { name, creationTimestamp } = object.metadata;
  const age = formatDuration(Math.max(1000, Math.round((Date.now() - Date.parse(creationTimestamp)) / 1000) * 1000));
  if (object.kind === 'Run') {
    const { phase = '', trigger = '', approver = '', message = '' } = object.status ?? {};
    return [name, object.spec.stack, phase, isPreview(object) ? 'Preview' : trigger, approver, age, message];
  }
  if (object.kind === 'PullRequest') {
    const { phase = '', title = '', message = '' } = object.status ?? {};
    const { repository, number } = object.spec;
    return [name, repository, String(number), phase, clipMiddle(oneLine(title), MAX_TITLE), age, message];
  }
  const { status = '', reason = '', message = '' } = findCondition(object.status, 'Ready') ?? {};
  if (object.kind === 'StackSet') return [name, status, reason, String(object.status?.stacks ?? ''), age, message];
  if (object.kind === 'RunnerPool') {
    const { idle, busy, starting, queued } = object.status ?? {};
    const counts = [idle, busy, starting, queued, object.spec.maxRunners].map((count) => String(count ?? ''));
    return [name, status, ...counts, age, message];
  }
  return [name, status, reason, object.status?.lastRun?.name ?? '', age, accountOf(object).summary];
}
