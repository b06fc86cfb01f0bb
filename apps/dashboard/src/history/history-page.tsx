import type { Ref } from '@terrapulse/api';
import type { HistoryView } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { useLive } from '../api/hooks';
import { useTitle } from '../browser';
import { Breadcrumbs } from '../components/breadcrumbs';
import { Loaded } from '../components/loading';
import { Prose } from '../components/prose';
import { historyPath, keyOf } from '../text';
import { HistoryList } from './history-list';

const ROWS_ON_STACK_PAGE = 5;

/** Shows the history of one Stack, or else the newest entries of all. */
export function HistoryPage({ stack }: { stack?: Ref }): ReactNode {
  const query = useLive<HistoryView>(stack ? `stacks/${keyOf(stack)}/history` : 'history');
  const command = stack ? `terrapulse history ${stack.name} -n ${stack.namespace}` : 'terrapulse history -A';
  useTitle(stack ? `History of ${keyOf(stack)}` : 'History');
  return (
    <Loaded query={query}>
      {(view) => (
        <>
          {stack && <Breadcrumbs namespace={stack.namespace} stack={stack.name} />}
          <div className="heading">
            <h1>History</h1>
            {view.namespace !== undefined && <span className="muted">in namespace {view.namespace}</span>}
          </div>
          <section className="card history" aria-label="History">
            <HistoryList view={view} namesStacks={!stack} />
          </section>
          {(view.hasMore || !stack) && (
            <p className="muted">
              <Prose
                text={`These are the newest entries${stack ? '' : ` of ${view.stacksRead ? `the ${view.stacksRead} Stacks whose status changed last` : 'the Stacks that exist'}`}. \`${command}\` lists all.`}
              />
            </p>
          )}
        </>
      )}
    </Loaded>
  );
}

export function StackHistory({ stack }: { stack: Ref }): ReactNode {
  const query = useLive<HistoryView>(`stacks/${keyOf(stack)}/history?limit=${ROWS_ON_STACK_PAGE}`);
  return (
    <section className="card history" aria-label="History">
      <h2>History</h2>
      <Loaded query={query}>{(view) => <HistoryList view={view} />}</Loaded>
      {query.data?.hasMore && (
        <p className="footnote">
          <Link href={historyPath(stack)}>Older entries</Link>
        </p>
      )}
    </section>
  );
}
