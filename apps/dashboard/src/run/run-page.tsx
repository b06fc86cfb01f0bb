import type { Ref } from '@terrapulse/api';
import type { PlanView, RunView, ShownStatus } from '@terrapulse/dashboard/views';
import { useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import { useLive, useOnce } from '../api/hooks';
import { useParameter, useTitle } from '../browser';
import { ChangeCounts, PhaseBadge } from '../parts/badges';
import { Facts, FailureCard, Prose } from '../parts/prose';
import { Empty, Loaded } from '../parts/states';
import { Ago, LastHeard } from '../parts/time';
import { describeOptions, keyOf, stackPath } from '../text';
import { Actions } from './actions';
import { LogView } from './log';
import { PlanDiff } from './plan';
import { Waterfall } from './waterfall';

interface RunProps {
  view: RunView;
  status: ShownStatus;
}

interface PlanProps {
  path: string;
  id: string;
  onShown: (id: string | undefined) => void;
}

const TABS = { timeline: 'Timeline', plan: 'Plan', log: 'Log' };

export function RunPage({ run }: { run: Ref }): ReactNode {
  const query = useLive<RunView>(`runs/${keyOf(run)}`);
  useTitle(keyOf(run));
  return (
    <Loaded query={query}>
      {(view) =>
        view.status ? (
          <Found key={view.uid} view={view} status={view.status} />
        ) : (
          <Empty title="No control plane has seen this Run yet" />
        )
      }
    </Loaded>
  );
}

function Found({ view, status }: RunProps): ReactNode {
  const { namespace, name, uid, spec } = view;
  const [chosen, choose] = useParameter('tab');
  // It turns to a plan that comes to wait, and never away from one that is being read.
  const [hasWaited, setHasWaited] = useState(false);
  if (view.waitsForPerson && !hasWaited) setHasWaited(true);
  const tab = Object.hasOwn(TABS, chosen) ? chosen : hasWaited ? 'plan' : 'timeline';
  const [shownPlan, setShownPlan] = useState<string>();
  const path = `runs/${keyOf(view)}`;
  const { plan, failure, finishedAt } = status;
  return (
    <>
      <nav className="crumbs" aria-label="Where this is">
        <Link href="/">Stacks</Link> / <Link href={`/?namespace=${namespace}`}>{namespace}</Link> /{' '}
        <Link href={stackPath({ namespace, name: spec.stack })}>{spec.stack}</Link>
      </nav>
      <div className="heading">
        <h1 tabIndex={-1}>{name}</h1>
        <PhaseBadge phase={status.phase} />
        <Actions view={view} status={status} shownPlan={shownPlan} onApproved={() => choose('timeline')} />
      </div>
      <Summary view={view} status={status} />
      {failure && <FailureCard failure={failure} tone={status.phase === 'Failed' ? 'bad' : 'warn'} />}
      <div className="tabs" role="group" aria-label="View">
        {Object.entries(TABS).map(([each, label]) => (
          <button key={each} aria-pressed={tab === each} onClick={() => choose(each)}>
            {label}
          </button>
        ))}
      </div>
      {tab === 'timeline' && <Waterfall status={status} />}
      {tab === 'log' && <LogView path={path} uid={uid} hasEnded={finishedAt !== undefined} />}
      {tab === 'plan' &&
        (plan ? <Plan path={path} id={plan.id} onShown={setShownPlan} /> : <Empty title={whyNoPlan(status)} />)}
    </>
  );
}

function whyNoPlan({ phase, finishedAt }: ShownStatus): string {
  if (phase === 'Succeeded') return 'The plan has no changes';
  return finishedAt ? 'It made no plan' : 'There is no plan yet';
}

function Plan({ path, id, onShown }: PlanProps): ReactNode {
  const query = useOnce<PlanView>(`${path}/plan`, id);
  return <Loaded query={query}>{(plan) => <PlanDiff plan={plan} onShown={onShown} />}</Loaded>;
}

function Summary({ view: { heartbeat, heartbeatTimeout, waitsForPerson }, status }: RunProps): ReactNode {
  const { plan, runner, failure, finishedAt, engine, warnings = [] } = status;
  const isConnected = runner?.connectedAt !== undefined && !finishedAt && !failure;
  const cautions = [...(plan?.hold && !finishedAt ? [plan.hold] : []), ...warnings];
  return (
    <>
      {!failure && !waitsForPerson && (
        <p role="status">
          <Prose text={status.message} />
        </p>
      )}
      <div className="inline">
        <Facts
          facts={{
            Plan: plan && <code>{plan.id}</code>,
            Changes: plan && <ChangeCounts changes={plan.changes} />,
            'Approved by': status.approver,
            Trigger: status.trigger,
            Asks: status.destroy ? 'destroy, as its Stack is deleted' : describeOptions(status.options),
            Revision: status.revision?.replace(/(:\w{12})\w+$/, '$1'),
            Engine: engine && `${engine.name} ${engine.version}`,
            Started: <Ago time={status.startedAt} />,
            Runner: !finishedAt && runner?.name,
            'Last heartbeat': heartbeat ? (
              <LastHeard heartbeat={heartbeat} />
            ) : (
              isConnected && `within ${heartbeatTimeout}`
            ),
          }}
        />
      </div>
      {cautions.map((caution) => (
        <p key={caution} className="notice warn">
          <Prose text={caution} />
        </p>
      ))}
    </>
  );
}
