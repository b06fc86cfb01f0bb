import type { PlanReview, Ref } from '@terrapulse/api';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { Differences } from '../components/differences';
import { Prose } from '../components/prose';
import { pullRequestPath } from '../text';

export function PreviewNotice({ request }: { request: Ref | undefined }): ReactNode {
  return (
    <p className="notice busy">
      This Run previews {request ? <Link href={pullRequestPath(request)}>a pull request</Link> : 'a pull request'}, and
      is never applied. For a new preview, comment <code>terrapulse plan</code> on the pull request.
    </p>
  );
}

/** Says why a plan waits although its Stack applies reviewed changes. */
export function ReviewRefusal({
  review: { refusal = '', differences, pullRequest },
}: {
  review: PlanReview;
}): ReactNode {
  return (
    <section className="notice warn" aria-label="Review">
      <p>
        <strong>No review approves this plan.</strong> <Prose text={refusal} />{' '}
        {pullRequest && (
          <a href={pullRequest} target="_blank" rel="noreferrer">
            Open the pull request
          </a>
        )}
      </p>
      <Differences lines={differences} />
    </section>
  );
}
