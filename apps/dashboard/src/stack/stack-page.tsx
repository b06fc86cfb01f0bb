import type { Ref } from '@terrapulse/api';
import type { RunRow, StackView } from '@terrapulse/dashboard/views';
import { useEffect, useRef, type ReactNode } from 'react';
import { Link } from 'wouter';
import { useLive } from '../api/hooks';
import { useTitle } from '../browser';
import { ChangeCounts, PhaseBadge, StackBadges } from '../components/badges';
import { Breadcrumbs } from '../components/breadcrumbs';
import { Empty, Loaded } from '../components/loading';
import { Facts, Prose } from '../components/prose';
import { Ago, Countdown, Duration } from '../components/time';
import { StackHistory } from '../history/history-page';
import { Findings } from '../policies/findings';
import { RecoverButton } from '../run/actions/recover-button';
import { useCurrentStack } from '../stacks/position';
import { keyOf, runPath, escapeControls } from '../text';
import { StackAccount } from './account';
import { RunLink, StackLinks } from './links';
import { Outputs } from './outputs';
import { PlanNow } from './plan-now';
import { StackPreviews } from './previews';

export function StackPage({ stack }: { stack: Ref }): ReactNode {
  const query = useLive<StackView>(`stacks/${keyOf(stack)}`);
  useTitle(keyOf(stack));
  useCurrentStack(keyOf(stack));
  return <Loaded query={query}>{(view) => <StackDetails view={view} />}</Loaded>;
}

function StackDetails({ view }: { view: StackView }): ReactNode {
  const { row, account, isRecoverable, objections } = view;
  const { namespace } = row;
  const isRecoveryWaiting = account.plan !== undefined && account.plan.run === view.recovery?.run;
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    scrollTo(0, 0);
    heading.current?.focus();
  }, []);
  return (
    <>
      <Breadcrumbs namespace={namespace} />
      <div className="heading">
        <h1 ref={heading} tabIndex={-1}>
          {row.name}
        </h1>
        <StackBadges states={row.states} />
        <div className="buttons">
          {!account.deleting && <PlanNow view={view} />}
          {account.plan && (
            <Link
              className={isRecoverable && !isRecoveryWaiting ? 'button' : 'button primary'}
              href={`${runPath({ namespace, name: account.plan.run })}?tab=plan`}
            >
              Review the plan
            </Link>
          )}
          {isRecoverable && (
            <RecoverButton stack={row} disabledReason={!view.mayRun && 'You may not create Runs here.'} />
          )}
        </div>
      </div>
      <StackAccount view={view} />
      {objections && (
        <Findings
          findings={objections.findings}
          title={
            <>
              Policy results of <RunLink namespace={namespace} name={objections.run} />
            </>
          }
        />
      )}
      <div className="columns">
        <SourceAndDrift view={view} />
        <section className="card" aria-label="Outputs">
          <h2>Outputs</h2>
          <Outputs stack={row} stamp={view.outputsStamp} />
        </section>
      </div>
      {view.previews && <StackPreviews previews={view.previews} />}
      <section className="card" aria-label="Runs">
        <h2>Runs</h2>
        {view.runs.length === 0 ? (
          <Empty title="It has had no Run yet" />
        ) : (
          view.runs.map((run) => <RunLine key={run.name} run={run} stackCreatedAt={view.createdAt} />)
        )}
      </section>
      <StackHistory stack={row} />
    </>
  );
}

function SourceAndDrift({ view }: { view: StackView }): ReactNode {
  const { row, account, driftPolicy, revision, appliedRevision } = view;
  const { checkedAt, run, message, nextCheckAt, paused } = account.drift ?? {};
  const isKept = view.runs.some(({ name }) => name === run);
  return (
    <section className="card" aria-label="Source and drift">
      <h2>Source and drift</h2>
      <Facts
        facts={{
          Source: view.source,
          Path: view.path,
          Revision: revision,
          'Last applied': appliedRevision !== revision && appliedRevision,
          Engine: view.engine,
          Approval: view.approval,
          'Depends on': row.dependsOn.length > 0 && <StackLinks stacks={row.dependsOn} />,
          'Drift checks':
            driftPolicy.action === 'Disabled' ? 'Off' : `Every ${driftPolicy.interval}, ${driftPolicy.action}`,
          Checked: checkedAt && (
            <>
              <Ago time={checkedAt} />
              {run && isKept && (
                <>
                  , by <RunLink namespace={row.namespace} name={run} />
                </>
              )}
            </>
          ),
          Drift: message && !account.summary.includes(message) && <Prose text={message} />,
          'Next check': paused ?? (nextCheckAt && <Countdown time={nextCheckAt} />),
        }}
      />
    </section>
  );
}

function RunLine({ run, stackCreatedAt }: { run: RunRow; stackCreatedAt: string }): ReactNode {
  const isOfEarlierStack = run.finishedAt !== undefined && Date.parse(run.finishedAt) < Date.parse(stackCreatedAt);
  return (
    <Link href={runPath(run)} className="row" data-row>
      <PhaseBadge phase={run.phase} />
      <span className="name">
        {run.name}{' '}
        <span className="muted">
          · {isOfEarlierStack ? 'of an earlier Stack of this name' : (run.purpose ?? run.trigger)}
        </span>
      </span>
      <span className="message">
        {run.changes && run.phase !== 'Failed' ? <ChangeCounts changes={run.changes} /> : escapeControls(run.message)}
      </span>
      <span className="when">
        <Ago time={run.startedAt} />
        {run.finishedAt && (
          <>
            , took <Duration {...run} />
          </>
        )}
      </span>
    </Link>
  );
}
