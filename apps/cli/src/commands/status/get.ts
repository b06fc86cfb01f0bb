import { RUNS, type ResourceType } from '@terrapulse/api';
import { formatDuration } from '@terrapulse/text';
import { stringify } from 'yaml';
import { describeScope, labelTestOf, namespaceOf, selectRuns, type SelectorFlags } from '../../args/selector';
import { connect } from '../../connection/connect';
import { warnIfNotServing } from '../../connection/not-serving-warning';
import { withConnectionFlags } from '../../connection/suggested-commands';
import { fitToTerminal, sanitize, print, table } from '../../io/terminal';
import { requireKind, type Kind, type Listed } from '../../objects/kinds';
import { findObject, withArchived } from '../../objects/lookup';
import { findPullRequest, listPullRequests } from '../../objects/pull-requests';
import { watchSelected } from '../../objects/watch-selected';
import type { Connection, ConnectionFlags } from '../../connection/connection';

type GetFlags = ConnectionFlags & SelectorFlags & { output?: 'json' | 'yaml' | 'wide'; watch?: boolean };

export async function get(word: string, name: string | undefined, flags: GetFlags): Promise<number> {
  const kind = requireKind(word);
  const { type } = kind;
  if (name !== undefined && flags.allNamespaces) throw new Error('A name cannot be combined with --all-namespaces.');
  if (name !== undefined && flags.selector !== undefined) throw new Error('A name cannot be combined with --selector.');
  const connection = await connect(flags);
  const named = name === undefined ? undefined : await findOne(connection, type, name);
  const objects = named ? [named] : await listSelected(connection, type, flags);
  const row = (object: Listed): string[] => [
    ...(flags.allNamespaces ? [object.metadata.namespace] : []),
    ...cellsOf(kind, object).map((cell) => withConnectionFlags(cell, connection)),
  ];
  const header = [...(flags.allNamespaces ? ['NAMESPACE'] : []), 'NAME', ...kind.columns, 'AGE', 'MESSAGE'];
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

function cellsOf(kind: Kind, object: Listed): string[] {
  const { name, creationTimestamp } = object.metadata;
  const age = formatDuration(Math.max(1000, Math.round((Date.now() - Date.parse(creationTimestamp)) / 1000) * 1000));
  return [name, ...kind.cells(object), age, kind.message(object)];
}
