import type { StackRow, StackState } from '@terrapulse/dashboard/views';
import { useMemo, type ReactNode } from 'react';
import { Link } from 'wouter';
import { useStacks, type Stacks } from '../api/hooks';
import { useParameter, useTitle } from '../browser';
import { StateBadge, STATES } from '../parts/badges';
import { Prose } from '../parts/prose';
import { Rows } from '../parts/rows';
import { Search } from '../parts/search';
import { Empty, Loaded } from '../parts/states';
import { Ago } from '../parts/time';
import { count, keyOf, stackPath } from '../text';
import { Graph } from './graph';

type Form = 'list' | 'graph';

const ORDER = Object.keys(STATES) as StackState[];
const byName = new Intl.Collator('en', { numeric: true }).compare;

export function StacksPage({ as }: { as: Form }): ReactNode {
  const query = useStacks();
  useTitle(as === 'list' ? 'Stacks' : 'Graph');
  return (
    <Loaded query={query} trouble={query.data?.trouble}>
      {(stacks) => <Found stacks={stacks} as={as} />}
    </Loaded>
  );
}

function Found({ stacks: { rows, namespace: scope }, as }: { stacks: Stacks; as: Form }): ReactNode {
  const [search, setSearch] = useParameter('q');
  const [namespace, setNamespace] = useParameter('namespace');
  const [state, setState] = useParameter('state');
  const sorted = useMemo(
    () =>
      [...rows.values()].sort((a, b) => ORDER.indexOf(a.state) - ORDER.indexOf(b.state) || byName(keyOf(a), keyOf(b))),
    [rows],
  );
  const namespaces = useMemo(
    () => [...new Set([...sorted.map((row) => row.namespace), namespace])].filter(Boolean).sort(),
    [sorted, namespace],
  );
  const matching = useMemo(() => {
    const words = search.toLowerCase().split(/\s+/);
    return sorted.filter((row) => {
      const text = `${keyOf(row)} ${row.reason} ${row.message}`.toLowerCase();
      return (namespace === '' || row.namespace === namespace) && words.every((word) => text.includes(word));
    });
  }, [sorted, search, namespace]);
  const shown = useMemo(() => matching.filter((row) => state === '' || row.state === state), [matching, state]);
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
          {ORDER.map((each) => {
            const amount = matching.filter((row) => row.state === each).length;
            return (
              (amount > 0 || state === each) && (
                <button key={each} aria-pressed={state === each} onClick={() => setState(state === each ? '' : each)}>
                  <span className={`dot ${STATES[each].tone}`} /> {STATES[each].label}{' '}
                  <b>{amount.toLocaleString('en')}</b>
                </button>
              )
            );
          })}
        </div>
      </div>
      {shown.length === 0 ? (
        <Empty title="No Stack matches" />
      ) : as === 'graph' ? (
        <Graph all={rows} wanted={shown} />
      ) : (
        <List rows={shown} />
      )}
    </>
  );
}

function List({ rows }: { rows: StackRow[] }): ReactNode {
  const render = (index: number): ReactNode => {
    const row = rows[index];
    return (
      row && (
        <Link href={stackPath(row)} className="row" data-row>
          <StateBadge state={row.state} />
          <span className="name" title={keyOf(row)}>
            <span className="muted">{row.namespace}/</span>
            {row.name}
          </span>
          <span className="message">
            {row.state === 'failed' && <b>{row.reason}: </b>}
            <Prose text={row.message} />
          </span>
          <Ago time={row.since} />
        </Link>
      )
    );
  };
  const keyAt = (index: number): string => (rows[index] ? keyOf(rows[index]) : '');
  return <Rows label="Stacks" className="card fill" count={rows.length} rowHeight={56} render={render} keyAt={keyAt} />;
}
