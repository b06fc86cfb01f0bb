import { useQuery } from '@tanstack/react-query';
import type { ReviewView } from '@terrapulse/dashboard/views';
import { count } from '@terrapulse/text';
import { useState, type ReactNode } from 'react';
import { call } from '../api/client';
import { useTitle } from '../browser';
import { Empty, Loaded } from '../components/loading';
import { Prose } from '../components/prose';
import { Findings } from '../policies/findings';
import { StackLinks } from '../stack/links';
import { keyOf } from '../text';
import { Group } from './group';

/** Unlike the other pages, this one does not follow changes. A group must not change between reading it and approving it. */
export function ReviewPage(): ReactNode {
  const [listing, setListing] = useState(() => crypto.randomUUID());
  const query = useQuery({
    queryKey: ['listing', listing],
    queryFn: () => call<ReviewView>('review'),
    staleTime: Infinity,
    gcTime: 0,
  });
  const groups = query.data?.groups ?? [];
  const total = groups.reduce((sum, { plans }) => sum + plans.length, 0);
  useTitle('Review');
  return (
    <>
      <div className="heading">
        <h1 tabIndex={-1}>Review</h1>
        {total > 0 && (
          <span className="muted">
            {count(total, 'plan')} in {count(groups.length, 'group')}, as of{' '}
            {new Date(query.dataUpdatedAt).toLocaleTimeString()}
          </span>
        )}
        <div className="buttons">
          <button onClick={() => setListing(crypto.randomUUID())}>List again</button>
        </div>
      </div>
      <Loaded query={query}>
        {({ notes, findings, denied, approvable }) => (
          <>
            {notes.map((note) => (
              <p key={note} className="notice quiet">
                <Prose text={note} />
              </p>
            ))}
            {total === 0 && <Empty title="No plan is waiting for approval" />}
            {groups.map((group) => (
              <Group key={group.id} group={group} findings={findings[group.id]} approvable={approvable} />
            ))}
            {denied.map((stack) => (
              <Findings
                key={keyOf(stack)}
                findings={stack.findings}
                title={
                  <>
                    The plan of <StackLinks stacks={[keyOf(stack)]} /> was denied
                  </>
                }
              />
            ))}
          </>
        )}
      </Loaded>
    </>
  );
}
