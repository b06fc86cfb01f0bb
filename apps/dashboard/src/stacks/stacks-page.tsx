import type { AccountState } from '@terrapulse/api';
import type { StackRow } from '@terrapulse/dashboard/views';
import { count } from '@terrapulse/text';
import { useMemo, type ReactNode } from 'react';
import { useStacks, type Stacks } from '../api/hooks';
import { HAS_LOGIN } from '../api/login';
import { useQueryParameter, useTitle } from '../browser';
import { STATES } from '../components/badges';
import { Empty, Loaded } from '../components/loading';
import { Search } from '../components/search';
import { keyOf } from '../text';
import { Graph } from './graph/graph';
import { StackList } from './stack-list';

type Form = 'list' | 'graph';

const ORDER = Object.keys(STATES) as AccountState[];
const byName = new Intl.Collator('en', { numeric: true }).compare;

export function StacksPage({ as }: { as: Form }): ReactNode {
  const query = useStacks();
  useTitle(as === 'list' ? 'Stacks' : 'Graph');
  return <Loaded query={query}>{(stacks) => <FilteredStacks stacks={stacks} as={as} />}</Loaded>;
}

function FilteredStacks({ stacks: { rows, namespace: scope }, as }: { stacks: Stacks; as: Form }): ReactNode {
  const [search, setSearch] = useQueryParameter('q');
  const [namespace, setNamespace] = useQueryParameter('namespace');
  const [state, setState] = useQueryParameter('state');
  const sorted = useMemo(() => inDisplayOrder(rows), [rows]);
  const namespaces = useMemo(
    () => [...new Set([...sorted.map((row) => row.namespace), namespace])].filter(Boolean).sort(),
    [sorted, namespace],
  );
  const matching = useMemo(() => {
    const words = search.toLowerCase().split(/\s+/);
    return sorted.filter((row) => {
      const text = search === '' ? '' : searchTextOf(row);
      return (namespace === '' || row.namespace === namespace) && words.every((word) => text.includes(word));
    });
  }, [sorted, search, namespace]);
  const shown = useMemo(() => matching.filter((row) => state === '' || isIn(row, state)), [matching, state]);
  if (rows.size === 0 && HAS_LOGIN) {
    return (
      <Empty title="There are no Stacks that you may list">
        You see the Stacks of the namespaces in which you have one of Terrapulse&apos;s roles.
      </Empty>
    );
  }
  if (rows.size === 0) {
    return (
      <Empty title={scope === undefined ? 'There are no Stacks yet' : `There are no Stacks in namespace ${scope}`}>
        Make one with <code>terrapulse apply -f PATH</code>, and it appears here.
      </Empty>
    );
  }
  return (
    <>
      <div className="heading">
        <h1>{as === 'list' ? 'Stacks' : 'Dependencies'}</h1>
        <span className="muted" role="status">
          {shown.length < rows.size && `${shown.length.toLocaleString('en')} of `}
          {count(rows.size, 'Stack')}
          {scope !== undefined && ` in namespace ${scope}`}
        </span>
      </div>
      <div className="toolbar">
        <Search label="Search Stacks" value={search} onChange={setSearch} />
        <select aria-label="Namespace" value={namespace} onChange={(event) => setNamespace(event.target.value)}>
          <option value="">All namespaces</option>
          {namespaces.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <div className="chips" role="group" aria-label="State">
          {Object.values(STATES).map(({ label, tone, parameter }) => {
            const amount = matching.filter((row) => isIn(row, parameter)).length;
            const isChosen = state === parameter;
            return (
              (amount > 0 || isChosen) && (
                <button key={parameter} aria-pressed={isChosen} onClick={() => setState(isChosen ? '' : parameter)}>
                  <span className={`dot ${tone}`} /> {label} <b>{amount.toLocaleString('en')}</b>
                </button>
              )
            );
          })}
        </div>
      </div>
      {shown.length === 0 ? (
        <Empty title="No Stack matches" />
      ) : as === 'graph' ? (
        <Graph all={rows} wanted={shown} isFiltered={[search.trim(), namespace, state].some(Boolean)} />
      ) : (
        <StackList rows={shown} />
      )}
    </>
  );
}

function inDisplayOrder(rows: Stacks['rows']): StackRow[] {
  return [...rows]
    .map(([key, row]) => ({ key, row, rank: rankOf(row) }))
    .sort((a, b) => a.rank - b.rank || byName(a.key, b.key))
    .map(({ row }) => row);
}

/** Returns the text that a search matches against: everything that the Stack's row shows, plus `row.reason`. */
function searchTextOf(row: StackRow): string {
  const labels = row.states.map((state) => STATES[state].label).join(' ');
  return `${keyOf(row)} ${labels} ${row.reason} ${row.message}`.toLowerCase();
}

function isIn({ states }: StackRow, parameter: string): boolean {
  return states.some((state) => STATES[state].parameter === parameter);
}

function rankOf({ states }: StackRow): number {
  return Math.min(...states.map((state) => ORDER.indexOf(state)));
}
