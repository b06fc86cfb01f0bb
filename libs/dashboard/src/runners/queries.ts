import { isFinal, keyOf, RUNNER_POOLS, RUNS } from '@terrapulse/api';
import type { RunnerHeartbeat } from '@terrapulse/platform';
import { poolRow, runnerOf, runRow } from '../objects/rows';
import type { Reader } from '../objects/reader';
import type { Heartbeat, RunnersView } from '../views';

const MAX_QUEUE_ROWS = 200;

export async function runnersView(reader: Reader): Promise<RunnersView> {
  const [runs, pools] = await Promise.all([reader.list(RUNS), reader.list(RUNNER_POOLS)]);
  const active = runs.objects.filter(({ status }) => !isFinal(status?.phase) && status?.phase !== 'AwaitingApproval');
  const busy = active.flatMap((run) => {
    const runner = runnerOf(run);
    return runner ? { ...runner, run: runRow(run), hasFailure: run.status?.failure !== undefined } : [];
  });
  const heartbeats = await reader.heartbeats();
  const byKey = new Map(heartbeats?.map((latest) => [keyOf(latest.runner), latest]));
  const working = busy.map((row) => {
    const latest = byKey.get(keyOf(row));
    byKey.delete(keyOf(row));
    return { ...row, heartbeat: latest && heartbeatOf(latest) };
  });
  const free = [...byKey.values()].map((latest) => ({ ...latest.runner, heartbeat: heartbeatOf(latest) }));
  const queue = active.filter((run) => !runnerOf(run)).map(runRow);
  return {
    pools: pools.objects.map(poolRow),
    runners: [...working, ...free],
    hasHeartbeats: heartbeats !== undefined,
    queue: queue.sort((a, b) => a.startedAt.localeCompare(b.startedAt)).slice(0, MAX_QUEUE_ROWS),
    queued: queue.length,
  };
}

export function heartbeatOf({ runner, stage, ...heartbeat }: RunnerHeartbeat): Heartbeat {
  return heartbeat;
}
