import type { PoolRow, RunnerRow, RunnersView, RunRow } from '@terrapulse/dashboard/views';
import { count } from '@terrapulse/text';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { useLive } from '../api/hooks';
import { useTitle } from '../browser';
import { Badge } from '../components/badges';
import { isSilent, HeartbeatAge, useAgedHeartbeat } from '../components/heartbeat';
import { Empty, Loaded } from '../components/loading';
import { Facts, FailureCard } from '../components/prose';
import { Duration } from '../components/time';
import { keyOf, runPath, escapeControls } from '../text';

export function RunnersPage(): ReactNode {
  const query = useLive<RunnersView>('runners');
  useTitle('Runners');
  return (
    <Loaded query={query}>
      {({ pools, runners, hasHeartbeats, queue, queued }) => (
        <>
          <div className="heading">
            <h1>Runners</h1>
          </div>
          {pools.length === 0 && <p className="muted">There is no RunnerPool, so each Run gets a fresh runner.</p>}
          <div className="columns">
            {pools.map((pool) => (
              <Pool key={keyOf(pool)} pool={pool} />
            ))}
          </div>
          <section className="card" aria-label="Runners">
            <h2>
              Runners{' '}
              <span className="muted">
                {!hasHeartbeats && 'The control plane cannot be asked, so free runners and heartbeats are not shown.'}
              </span>
            </h2>
            {runners.length === 0 && <Empty title="No runner is at work" />}
            {runners.map((runner) => (
              <Runner key={keyOf(runner)} runner={runner} answeredAt={query.dataUpdatedAt} />
            ))}
          </section>
          <section className="card" aria-label="Queue">
            <h2>
              Queue{' '}
              <span className="muted">
                {queued > queue.length
                  ? `the oldest ${queue.length} of ${count(queued, 'Run')}`
                  : queued > 0 && count(queued, 'Run')}
              </span>
            </h2>
            {queued === 0 && <Empty title="No Run is waiting for a runner" />}
            {queue.map((run) => (
              <Queued key={keyOf(run)} run={run} />
            ))}
          </section>
        </>
      )}
    </Loaded>
  );
}

function Pool({ pool }: { pool: PoolRow }): ReactNode {
  const { idle = 0, busy = 0, starting = 0, queued = 0, failure } = pool;
  const counts = {
    Busy: `${busy} of ${pool.maxRunners}`,
    Free: `${idle}, keeps ${pool.minIdle}`,
    Starting: String(starting),
    Queued: String(queued),
  };
  return (
    <section className="card" aria-label={`Pool ${keyOf(pool)}`}>
      <h2>
        <span className="muted">Pool {pool.namespace}/</span>
        {pool.name}
      </h2>
      <div className="inline">
        <Facts facts={counts} />
      </div>
      {failure && <FailureCard failure={failure} />}
    </section>
  );
}

function Runner({ runner, answeredAt }: { runner: RunnerRow; answeredAt: number }): ReactNode {
  const { run, hasFailure } = runner;
  const heartbeat = useAgedHeartbeat(runner.heartbeat, answeredAt);
  const silent = heartbeat !== undefined && isSilent(heartbeat);
  const cells = (
    <>
      <Badge tone={silent || hasFailure ? 'bad' : run ? 'busy' : 'good'}>
        {silent ? 'silent' : (run?.stage ?? 'free')}
      </Badge>
      <span className="name">
        <span className="muted">{runner.namespace}/</span>
        {runner.name}
      </span>
      <span className="message">{run && `${run.name}: ${escapeControls(run.message)}`}</span>
      <span className="when">
        {heartbeat && (
          <>
            {!heartbeat.unheard && 'heard '}
            <HeartbeatAge heartbeat={heartbeat} />
          </>
        )}
      </span>
    </>
  );
  return run ? (
    <Link href={runPath(run)} className="row runner" data-row>
      {cells}
    </Link>
  ) : (
    <div className="row runner">{cells}</div>
  );
}

function Queued({ run }: { run: RunRow }): ReactNode {
  return (
    <Link href={runPath(run)} className="row whole" data-row>
      <Badge tone="quiet">queued</Badge>
      <span className="name">
        <span className="muted">{run.namespace}/</span>
        {run.name}
      </span>
      <span className="message">{escapeControls(run.message)}</span>
      <span className="when">
        <Duration startedAt={run.startedAt} />
      </span>
    </Link>
  );
}
