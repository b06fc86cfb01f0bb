import type { StackView } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { Empty } from '../components/loading';
import { FailureCard } from '../components/prose';
import { Ago } from '../components/time';
import { PreviewBadge } from '../pull-requests/badges';
import { PreviewResult } from '../pull-requests/preview';
import { PullRequestName } from '../pull-requests/pull-requests-page';
import { keyOf, pullRequestPath } from '../text';

/** Lists the pull requests that affect a Stack, and says why if they cannot be read. */
export function StackPreviews({ previews }: { previews: NonNullable<StackView['previews']> }): ReactNode {
  const { rows, failure } = previews;
  return (
    <section className="card" aria-label="Pull requests">
      <h2>Pull requests</h2>
      {failure && <FailureCard failure={failure} tone="warn" />}
      {!failure && rows.length === 0 && <Empty title="There is no preview to show" />}
      {rows.map(({ pullRequest, preview }) => (
        <Link key={keyOf(pullRequest)} href={pullRequestPath(pullRequest)} className="row whole" data-row>
          <PreviewBadge preview={preview} />
          <PullRequestName row={pullRequest} />
          <PreviewResult preview={preview} />
          <span className="when">
            <Ago time={pullRequest.createdAt} />
          </span>
        </Link>
      ))}
    </section>
  );
}
