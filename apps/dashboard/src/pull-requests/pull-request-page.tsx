import type { Ref } from '@terrapulse/api';
import type { PullRequestView } from '@terrapulse/dashboard/views';
import { count } from '@terrapulse/text';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { useLive } from '../api/hooks';
import { useTitle } from '../browser';
import { ChangeCounts } from '../components/badges';
import { Loaded } from '../components/loading';
import { Facts, FailureCard, Prose } from '../components/prose';
import { escapeControls, keyOf } from '../text';
import { PullRequestBadge } from './badges';
import { Preview } from './preview';

const SHORT_COMMIT = 12;

export function PullRequestPage({ request }: { request: Ref }): ReactNode {
  const query = useLive<PullRequestView>(`pull-requests/${keyOf(request)}`);
  useTitle(escapeControls(query.data?.label ?? keyOf(request)));
  return <Loaded query={query}>{(view) => <PullRequestDetails view={view} />}</Loaded>;
}

function PullRequestDetails({ view }: { view: PullRequestView }): ReactNode {
  const { label, title, url, message, changes, merge, notice, failure, forgeFailure, previews } = view;
  const destructive = previews.filter(({ isDestructive }) => isDestructive).length;
  return (
    <>
      <nav className="crumbs" aria-label="Where this is">
        <Link href="/pull-requests">Pull requests</Link> / {view.namespace} / {escapeControls(label)}
      </nav>
      <div className="heading">
        <h1 tabIndex={-1}>{escapeControls(title || label)}</h1>
        <PullRequestBadge phase={view.phase} />
        {url && (
          <div className="buttons">
            <a className="button" href={url} target="_blank" rel="noreferrer">
              Open on {view.forge}
            </a>
          </div>
        )}
      </div>
      {message !== failure?.message && (
        <p role="status">
          <Prose text={message || 'The control plane has not examined this pull request yet.'} />
        </p>
      )}
      <div className="inline">
        <Facts
          facts={{
            Changes: changes && <ChangeCounts changes={changes} />,
            Author: view.author,
            Into: view.baseBranch,
            Commit: view.head?.slice(0, SHORT_COMMIT),
            'Allowed by': view.consent,
            'Merged as': merge?.commit.slice(0, SHORT_COMMIT),
            'Approved by': merge?.approvals.map(({ user }) => user).join(', '),
          }}
        />
      </div>
      {destructive > 0 && (
        <p className="notice bad">It deletes, replaces or forgets resources in {count(destructive, 'Stack')}.</p>
      )}
      {notice && (
        <p className="notice warn">
          <Prose text={notice} />
        </p>
      )}
      {merge?.refusal && (
        <p className="notice warn">
          <Prose text={merge.refusal} />
        </p>
      )}
      {failure && <FailureCard failure={failure} />}
      {forgeFailure && <FailureCard failure={forgeFailure} />}
      {previews.length > 0 && (
        <section className="card" aria-label="Previews">
          <h2>
            Previews <span className="muted">{count(previews.length, 'Stack')}</span>
          </h2>
          {previews.map((preview) => (
            <Preview key={keyOf(preview)} preview={preview} />
          ))}
        </section>
      )}
    </>
  );
}
