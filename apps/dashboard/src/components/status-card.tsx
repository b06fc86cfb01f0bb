import type { UseQueryResult } from '@tanstack/react-query';
import type { Rows, StatusRow } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { keyOf } from '../text';
import { Badge } from './badges';
import { Empty, Loaded } from './loading';
import { Facts, FailureCard, Prose } from './prose';

interface StatusCardsProps<T> {
  kind: string;
  query: UseQueryResult<Rows<T>>;
  factsOf: (row: T) => Record<string, ReactNode>;
}

/** Shows a card for each object of a kind whose status is a Ready condition and a failure. */
export function StatusCards<T extends StatusRow>({ kind, query, factsOf }: StatusCardsProps<T>): ReactNode {
  return (
    <Loaded query={query}>
      {({ rows, namespace }) =>
        rows.length === 0 ? (
          <div className="card">
            <Empty title={`There is no ${kind} ${namespace ? `in namespace ${namespace}` : 'that you may list'}`} />
          </div>
        ) : (
          rows.map((row) => <StatusCard key={keyOf(row)} kind={kind} row={row} facts={factsOf(row)} />)
        )
      }
    </Loaded>
  );
}

interface StatusCardProps {
  kind: string;
  row: StatusRow;
  facts: Record<string, ReactNode>;
}

function StatusCard({ kind, row, facts }: StatusCardProps): ReactNode {
  const { namespace, name, isReady, message, failure } = row;
  return (
    <section className="card status-card" aria-label={`${kind} ${keyOf(row)}`}>
      <h2>
        <span className="muted">{namespace}/</span>
        {name}{' '}
        {isReady === undefined ? (
          <Badge tone="quiet">Not checked yet</Badge>
        ) : (
          <Badge tone={isReady ? 'good' : 'bad'}>{isReady ? 'Ready' : 'Not ready'}</Badge>
        )}
      </h2>
      <Facts facts={{ Status: !failure && message && <Prose text={message} />, ...facts }} />
      {failure && <FailureCard failure={failure} />}
    </section>
  );
}

/** Shows each sentence on a line of its own. Returns nothing for none, so that `Facts` leaves the label out. */
export function linesOf(texts: string[] = []): ReactNode {
  return (
    texts.length > 0 &&
    texts.map((text, index) => (
      <p key={index}>
        <Prose text={text} />
      </p>
    ))
  );
}
