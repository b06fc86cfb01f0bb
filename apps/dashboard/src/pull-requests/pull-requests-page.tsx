import type { PullRequestRow, PullRequestsView } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { useLive } from '../api/hooks';
import { useQueryParameter, useTitle } from '../browser';
import { ChangeCounts } from '../components/badges';
import { Empty, Loaded } from '../components/loading';
import { Prose } from '../components/prose';
import { Search } from '../components/search';
import { Ago } from '../components/time';
import { escapeControls, keyOf, pullRequestPath } from '../text';
import { PullRequestBadge } from './badges';

export function PullRequestsPage(): ReactNode {
  const query = useLive<PullRequestsView>('pull-requests');
  useTitle('Pull requests');
  return <Loaded query={query}>{(view) => <PullRequestList view={view} />}</Loaded>;
}

function PullRequestList({ view: { rows, namespace } }: { view: PullRequestsView }): ReactNode {
  const [search, setSearch] = useQueryParameter('q');
  if (rows.length === 0) {
    return (
      <Empty title={`There is no open pull request${namespace === undefined ? '' : ` in namespace ${namespace}`}`}>
        <Prose text="Pull requests are listed here for each repository whose Stacks have `spec.previews`." />
      </Empty>
    );
  }
  const words = search.toLowerCase().split(/\s+/);
  const found = rows.filter((row) => {
    const text = [row.namespace, row.label, row.title, row.author, row.phase].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  });
  return (
    <>
      <div className="heading">
        <h1>Pull requests</h1>
      </div>
      <div className="toolbar">
        <Search label="Search pull requests" value={search} onChange={setSearch} />
      </div>
      <section className="card pull-requests" aria-label="Pull requests">
        {found.length === 0 && <Empty title="No pull request matches" />}
        {found.map((row) => (
          <PullRequestLine key={keyOf(row)} row={row} />
        ))}
      </section>
    </>
  );
}

function PullRequestLine({ row }: { row: PullRequestRow }): ReactNode {
  return (
    <Link href={pullRequestPath(row)} className="row whole" data-row>
      <PullRequestBadge phase={row.phase} />
      <PullRequestName row={row} />
      <span className="message">
        {row.changes && (
          <div>
            <ChangeCounts changes={row.changes} />
          </div>
        )}
        <Prose text={row.message} />
      </span>
      <span className="when">
        <Ago time={row.createdAt} />
      </span>
    </Link>
  );
}

export function PullRequestName({ row: { title, label, author, namespace } }: { row: PullRequestRow }): ReactNode {
  return (
    <span className="name">
      {escapeControls(title || label)}
      <small className="muted">{escapeControls([label, author, namespace].filter(Boolean).join(' · '))}</small>
    </span>
  );
}
