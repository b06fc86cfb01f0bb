import type { Ref } from '@terrapulse/api';
import type { OutputRow, RunRow, StackView } from '@terrapulse/dashboard/views';
import type { ReactNode } from 'react';
import { Link, useLocation } from 'wouter';
import { useAction, useLive, useOnce } from '../api/hooks';
import { useTitle } from '../browser';
import { ChangeCounts, PhaseBadge, StateBadge } from '../parts/badges';
import { Confirm } from '../parts/confirm';
import { Facts, FailureCard, Prose } from '../parts/prose';
import { Empty, Loaded } from '../parts/states';
import { Ago, Took } from '../parts/time';
import { keyOf, runPath, visible } from '../text';

export function StackPage({ stack }: { stack: Ref }): ReactNode {
  const query = useLive<StackView>(`stacks/${keyOf(stack)}`);
  useTitle(keyOf(stack));
  return <Loaded query={query}>{(view) => <Found view={view} />}</Loaded>;
}

function Found({ view }: { view: StackView }): ReactNode {
  const { row, failure, pendingRun, drift, revision, appliedRevision } = view;
  const { namespace } = row;
  const [, navigate] = useLocation();
  const plan = useAction<{ run: string }>(`stacks/${keyOf(row)}`, 'runs', ({ run }) =>
    navigate(runPath({ namespace, name: run })),
  );
  const dependencies = row.dependsOn.map((key) => (
    <Link key={key} href={`/stacks/${key}`} className="item">
      {key}
    </Link>
  ));
  return (
    <>
      <nav className="crumbs" aria-label="Where this is">
        <Link href="/">Stacks</Link> / <Link href={`/?namespace=${namespace}`}>{namespace}</Link>
      </nav>
      <div className="heading">
        <h1>{row.name}</h1>
        <StateBadge state={row.state} />
        <div className="buttons">
          <Confirm
            label="Plan now"
            question={`Plan ${keyOf(row)}?`}
            answer="Plan"
            refusal={!view.mayRun && 'You may not create Runs here.'}
            action={plan}
            body={{}}
          >
            <p>
              This makes a one-off Run, whose plan waits for an approval. It takes the place of any plan that is
              waiting.
            </p>
          </Confirm>
          {pendingRun && (
            <Link className="button primary" href={`${runPath({ namespace, name: pendingRun })}?tab=plan`}>
              Review the plan
            </Link>
          )}
        </div>
      </div>
      {failure ? (
        <FailureCard failure={failure} tone={row.state === 'waiting' ? 'warn' : 'bad'} />
      ) : (
        <p>
          <Prose text={row.message} />
        </p>
      )}
      <div className="columns">
        <section className="card">
          <h2>Source and drift</h2>
          <Facts
            facts={{
              Source: view.source,
              Path: view.path,
              Revision: revision,
              'Last applied': appliedRevision !== revision && appliedRevision,
              Engine: view.engine,
              Approval: view.approval,
              'Depends on': dependencies.length > 0 && dependencies,
              'Drift checks': drift.action === 'Disabled' ? 'Off' : `Every ${drift.interval}, ${drift.action}`,
              Checked: drift.checkedAt && <Ago time={drift.checkedAt} />,
              Drift: drift.found && row.state !== 'drifted' && <Prose text={drift.found} />,
            }}
          />
        </section>
        <section className="card" aria-label="Outputs">
          <h2>Outputs</h2>
          <Outputs stack={row} stamp={view.outputsStamp} />
        </section>
      </div>
      <section className="card" aria-label="Runs">
        <h2>Runs</h2>
        {view.runs.length === 0 ? (
          <Empty title="It has had no Run yet" />
        ) : (
          view.runs.map((run) => <RunLine key={run.name} run={run} />)
        )}
      </section>
    </>
  );
}

function Outputs({ stack, stamp }: { stack: Ref; stamp: string }): ReactNode {
  const query = useOnce<OutputRow[]>(`stacks/${keyOf(stack)}/outputs`, stamp);
  const valueOf = ({ json }: OutputRow): ReactNode =>
    json === undefined ? <i className="muted">sensitive, withheld</i> : <code>{visible(json)}</code>;
  return (
    <Loaded query={query}>
      {(outputs) =>
        outputs.length === 0 ? (
          <Empty title="It has no outputs" />
        ) : (
          <Facts facts={Object.fromEntries(outputs.map((output) => [visible(output.name), valueOf(output)]))} />
        )
      }
    </Loaded>
  );
}

function RunLine({ run }: { run: RunRow }): ReactNode {
  return (
    <Link href={runPath(run)} className="row" data-row>
      <PhaseBadge phase={run.phase} />
      <span className="name">
        {run.name} <span className="muted">· {run.trigger}</span>
      </span>
      <span className="message">
        {run.changes && run.phase !== 'Failed' ? <ChangeCounts changes={run.changes} /> : visible(run.message)}
      </span>
      <span className="when">
        <Ago time={run.startedAt} />
        {run.finishedAt && (
          <>
            , took <Took {...run} />
          </>
        )}
      </span>
    </Link>
  );
}
