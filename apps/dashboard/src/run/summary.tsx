import type { RunView, ShownStatus } from '@terrapulse/dashboard/views';
import { count } from '@terrapulse/text';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { ChangeCounts } from '../components/badges';
import { Fix } from '../components/fix/fix';
import type { FixSubject } from '../components/fix/links';
import { HeartbeatAge, useAgedHeartbeat } from '../components/heartbeat';
import { Facts, Prose } from '../components/prose';
import { Ago } from '../components/time';
import { describeVerdict, Findings, WindowNotice } from '../policies/findings';
import { describeOptions, runPath, shortRevision, stackPath } from '../text';
import { PreviewNotice, ReviewRefusal } from './pull-request';

interface SummaryProps {
  view: RunView;
  status: ShownStatus;
  /** When the server sent `view`. */
  answeredAt: number;
  subject: FixSubject;
}

/**
 * The list of warnings starts collapsed if it has more than this many entries. It also starts collapsed if the Run has
 * a failure, to leave room for the failure's message.
 */
const MAX_OPEN_WARNINGS = 2;

export function Summary({ view, status, answeredAt, subject }: SummaryProps): ReactNode {
  const { plan, policy, runner, failure, finishedAt, engine, warnings = [] } = status;
  const heartbeat = useAgedHeartbeat(view.heartbeat, answeredAt);
  const hasConnected = runner?.connectedAt !== undefined && !finishedAt && !failure;
  // A recovery Run imports what a killed apply left out of the state. If the Run could import nothing, hide its status
  // message. That message would repeat the recovery summary below, and would suggest CLI commands although the page has
  // a form for the same purpose.
  const importedNothing = status.phase === 'Succeeded' && !plan && view.recovery?.complete === false;
  return (
    <>
      {!failure && !view.waitsForPerson && !importedNothing && (
        <p role="status">
          <Prose text={status.message} />{' '}
          {status.phase === 'Superseded' && !view.isPreview && <Successor view={view} />}
        </p>
      )}
      <div className="inline">
        <Facts
          facts={{
            Plan: plan && <code>{plan.id}</code>,
            Changes: plan && <ChangeCounts changes={plan.changes} />,
            Policies: describeVerdict(policy),
            'Approved by': status.approver,
            Trigger: status.trigger,
            Asks: status.destroy
              ? 'destroy, as its Stack is deleted'
              : view.spec.recover
                ? 'recover'
                : describeOptions(status.options),
            Revision: status.revision && shortRevision(status.revision),
            Engine: engine && `${engine.name} ${engine.version}`,
            Started: <Ago time={status.startedAt} />,
            Runner: !finishedAt && runner?.name,
            'Last heartbeat': heartbeat ? (
              <HeartbeatAge heartbeat={heartbeat} />
            ) : (
              hasConnected && `unknown; no silence of ${view.heartbeatTimeout} has been reported`
            ),
          }}
        />
      </div>
      {view.isPreview && <PreviewNotice request={view.spec.preview} />}
      {view.review && <ReviewRefusal review={view.review} />}
      {view.recovery && <p className={`notice ${view.recovery.complete ? 'good' : 'warn'}`}>{view.recovery.summary}</p>}
      {plan?.hold && !finishedAt && (
        <p className="notice warn">
          <Fix text={plan.hold} subject={subject} />
        </p>
      )}
      {policy && <Findings findings={policy.findings} omitted={policy.omitted} />}
      {plan?.window && !finishedAt && <WindowNotice window={plan.window} />}
      {warnings.length > 0 && (
        <Warnings warnings={warnings} startsOpen={!failure && warnings.length <= MAX_OPEN_WARNINGS} />
      )}
    </>
  );
}

function Successor({ view: { namespace, spec, successor, newest } }: { view: RunView }): ReactNode {
  const linkTo = (name: string): ReactNode => <Link href={runPath({ namespace, name })}>{name}</Link>;
  if (successor === undefined) {
    return (
      <>
        No Run has followed it yet; see <Link href={stackPath({ namespace, name: spec.stack })}>its Stack</Link>.
      </>
    );
  }
  return (
    <>
      Run {linkTo(successor)} followed it{newest !== undefined && <>, and the newest is {linkTo(newest)}</>}.
    </>
  );
}

function Warnings({ warnings, startsOpen }: { warnings: string[]; startsOpen: boolean }): ReactNode {
  return (
    <details className="notice warn warnings" open={startsOpen}>
      <summary>{count(warnings.length, 'warning')}</summary>
      <ul tabIndex={0} aria-label="Warnings">
        {warnings.map((warning) => (
          <li key={warning}>
            <Prose text={warning} />
          </li>
        ))}
      </ul>
    </details>
  );
}
