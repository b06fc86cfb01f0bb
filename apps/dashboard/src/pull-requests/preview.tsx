import type { MergeOutcome } from '@terrapulse/api';
import type { PreviewRow } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { ChangeCounts } from '../components/badges';
import { Differences } from '../components/differences';
import { Facts, FailureCard, Prose } from '../components/prose';
import { Findings } from '../policies/findings';
import { RunLink } from '../stack/links';
import { keyOf, runPath, stackPath } from '../text';
import { PreviewBadge } from './badges';

/** Shows one Stack's preview on the page of its pull request. */
export function Preview({ preview }: { preview: PreviewRow }): ReactNode {
  const { namespace, name, run, changes, failure, upstream = [], unknownOutputs = [], outcome } = preview;
  return (
    <section className="preview" aria-label={`Stack ${keyOf(preview)}`}>
      <div className="row whole">
        <PreviewBadge preview={preview} />
        <Link className="name" href={stackPath(preview)}>
          <span className="muted">{namespace}/</span>
          {name}
        </Link>
        <PreviewResult preview={preview} />
        <span className="when">
          {run && (
            <Link href={`${runPath({ namespace, name: run })}?tab=${changes ? 'plan' : 'log'}`} data-row>
              {changes ? 'View the plan' : 'View the log'}
            </Link>
          )}
        </span>
      </div>
      <Facts
        facts={{
          Note: preview.caveats.length > 0 && <Prose text={preview.caveats.join(' ')} />,
          Uses: upstream.length > 0 && `the planned outputs of ${upstream.join(', ')}`,
          'Unknown outputs':
            unknownOutputs.length > 0 &&
            `${unknownOutputs.join(', ')}: not known until applied, so the preview uses placeholders`,
          'After the merge': outcome && (outcome.run ?? outcome.message) && (
            <Outcome namespace={namespace} outcome={outcome} />
          ),
        }}
      />
      {preview.findings && <Findings findings={preview.findings} />}
      {failure && <FailureCard failure={failure} subject={{ namespace, stack: name, run, isPreview: true }} />}
    </section>
  );
}

/** The cell of a row that says what a preview found, or why it has found nothing yet. */
export function PreviewResult({ preview: { state, changes, message, failure } }: { preview: PreviewRow }): ReactNode {
  return (
    <span className="message">
      {state === 'Planned' && <div>{changes ? <ChangeCounts changes={changes} /> : 'No changes'}</div>}
      {failure ? <b>{failure.reason}</b> : message && <Prose text={message} />}
    </span>
  );
}

function Outcome({ namespace, outcome }: { namespace: string; outcome: MergeOutcome }): ReactNode {
  const { run, message, changes, differences } = outcome;
  return (
    <>
      {run && <RunLink namespace={namespace} name={run} />}
      {run && message && ': '}
      {message && <Prose text={message} />}
      {changes && (
        <div>
          <ChangeCounts changes={changes} />
        </div>
      )}
      <Differences lines={differences} />
    </>
  );
}
