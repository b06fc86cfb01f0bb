import type { Ref } from '@terrapulse/api';
import type { PlanView, RunView, ShownStatus } from '@terrapulse/dashboard/views';
import type { Failure } from '@terrapulse/failures';
import { useState, type ReactNode } from 'react';
import { useLive, useFetch } from '../api/hooks';
import { useQueryParameter, useTitle } from '../browser';
import { Badge, PhaseBadge } from '../components/badges';
import { Breadcrumbs } from '../components/breadcrumbs';
import { Empty, Loaded } from '../components/loading';
import { FailureCard } from '../components/prose';
import { keyOf } from '../text';
import { Actions } from './actions/actions';
import { LogView } from './log';
import { PlanDiff } from './plan/diff';
import { RecoveryPanel } from './recovery';
import { Summary } from './summary';
import { Timeline } from './timeline/timeline';

interface RunProps {
  view: RunView;
  status: ShownStatus;
  /** When the server sent `view`. */
  answeredAt: number;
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
          <RunDetails key={view.uid} view={view} status={view.status} answeredAt={query.dataUpdatedAt} />
        ) : (
          <Empty title="No control plane has seen this Run yet" />
        )
      }
    </Loaded>
  );
}

function RunDetails({ view, status, answeredAt }: RunProps): ReactNode {
  const { namespace, name, uid, spec, recovery, isPreview } = view;
  const [chosen, choose] = useQueryParameter('tab');
  // The default tab switches to the plan once the plan awaits approval. It never switches back, because the user may
  // still be reading the plan.
  const [hasWaited, setHasWaited] = useState(false);
  if (view.waitsForPerson && !hasWaited) setHasWaited(true);
  const tabs = recovery ? { recovery: 'Recovery', ...TABS } : TABS;
  const firstTab = recovery ? 'recovery' : hasWaited ? 'plan' : 'timeline';
  const tab = Object.hasOwn(tabs, chosen) ? chosen : firstTab;
  const [shownPlan, setShownPlan] = useState<string>();
  const path = `runs/${keyOf(view)}`;
  const { plan, finishedAt } = status;
  const failure = displayedFailure(view);
  const subject = { namespace, stack: spec.stack, run: name, isPreview };
  return (
    <>
      <Breadcrumbs namespace={namespace} stack={spec.stack} />
      <div className="heading">
        <h1 tabIndex={-1}>{name}</h1>
        <PhaseBadge phase={status.phase} />
        {isPreview && <Badge tone="busy">Preview</Badge>}
        <Actions view={view} status={status} shownPlan={shownPlan} onApproved={() => choose('timeline')} />
      </div>
      <Summary view={view} status={status} answeredAt={answeredAt} subject={subject} />
      {failure && <FailureCard failure={failure} subject={subject} tone={status.phase === 'Failed' ? 'bad' : 'warn'} />}
      <div className="tabs" role="group" aria-label="View">
        {Object.entries(tabs).map(([each, label]) => (
          <button key={each} aria-pressed={tab === each} onClick={() => choose(each)}>
            {label}
          </button>
        ))}
      </div>
      {recovery && (
        // The panel is hidden rather than unmounted, so that any import ids that the user has typed survive a switch to
        // another tab.
        <div className="recovery" hidden={tab !== 'recovery'}>
          <RecoveryPanel view={view} recovery={recovery} />
        </div>
      )}
      {tab === 'timeline' && <Timeline path={path} uid={uid} status={status} />}
      {tab === 'log' && <LogView path={path} uid={uid} hasEnded={finishedAt !== undefined} />}
      {tab === 'plan' &&
        (plan ? <Plan path={path} id={plan.id} onShown={setShownPlan} /> : <Empty title={whyNoPlan(status, view)} />)}
    </>
  );
}

/**
 * Returns the Run's failure as the page shows it. For a cancelled Run that can be run again, the hint points to this
 * page's "Run again" button.
 */
function displayedFailure({ status, rerun }: RunView): Failure | undefined {
  const failure = status?.failure;
  const canRunAgain = rerun !== undefined && rerun.type !== 'refused';
  if (failure?.reason !== 'Cancelled' || !canRunAgain) return failure;
  return { ...failure, hint: 'Use the Run again button, or change the Stack.' };
}

function whyNoPlan({ phase, finishedAt }: ShownStatus, { recovery }: RunView): string {
  if (phase === 'Succeeded' && recovery?.complete === false) return 'It made no plan, because it could import nothing';
  if (phase === 'Succeeded') return 'The plan has no changes';
  return finishedAt ? 'It made no plan' : 'There is no plan yet';
}

function Plan({ path, id, onShown }: PlanProps): ReactNode {
  const query = useFetch<PlanView>(`${path}/plan`, id);
  return <Loaded query={query}>{(plan) => <PlanDiff plan={plan} onShown={onShown} />}</Loaded>;
}
