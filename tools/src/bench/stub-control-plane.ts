// Runs the real control plane on SQLite, as a child process of the benchmark. Only the launcher is a stub: instead of
// starting runners, it asks the parent process to start fake agents.
import { randomUUID } from 'node:crypto';
import { keyOf } from '@terrapulse/api';
import { createDataDir, dataDirAt, SqliteStore } from '@terrapulse/local';
import {
  DEFAULT_LIMITS,
  type GatewayEndpoint,
  type Launcher,
  type ListedRunner,
  type RunnerIdentity,
} from '@terrapulse/platform';
import { createLogger, startControlPlane } from '@terrapulse/server';

export type StubMessage =
  | { type: 'serving'; httpPort: number }
  | { type: 'start'; token: string; endpoint: GatewayEndpoint }
  | { type: 'stop'; token: string }
  /**
   * The reply to any message from the parent process. `lagsMs` lists the event-loop lags measured since the previous
   * reply.
   */
  | { type: 'lags'; lagsMs: number[] };

const TICK_MS = 5;

const tell = (message: StubMessage): void => void process.send?.(message);

function stubLauncher(): Launcher {
  /** The runners by token. Each runner's uid serves as its token. */
  const byToken = new Map<string, RunnerIdentity>();
  const byName = new Map<string, RunnerIdentity>();
  const byRun = new Map<string, ListedRunner[]>();
  let endpoint: GatewayEndpoint = { port: 0, caPem: '' };
  return {
    watch: () => Promise.resolve(),
    advertise: (given) => Promise.resolve(void (endpoint = given)),
    start: ({ namespace, name, owner, templateHash }) => {
      const known = byName.get(keyOf({ namespace, name }));
      if (known) return Promise.resolve(known);
      const runner = { namespace, name, uid: randomUUID() };
      const run = keyOf({ namespace, name: owner.name });
      byToken.set(runner.uid, runner);
      byName.set(keyOf(runner), runner);
      byRun.set(run, [...(byRun.get(run) ?? []), { namespace, name, templateHash }]);
      tell({ type: 'start', token: runner.uid, endpoint });
      return Promise.resolve(runner);
    },
    inspect: (ref) => {
      const runner = byName.get(keyOf(ref));
      return Promise.resolve(runner && { ...runner, state: { phase: 'running' } });
    },
    runnersOf: (run) => byRun.get(keyOf(run))?.filter((runner) => byName.has(keyOf(runner))) ?? [],
    stop: (ref) => {
      const token = byName.get(keyOf(ref))?.uid ?? '';
      byName.delete(keyOf(ref));
      if (byToken.delete(token)) tell({ type: 'stop', token });
      return Promise.resolve();
    },
    identify: (token) => {
      const runner = byToken.get(token);
      return Promise.resolve(runner ? { runner } : { rejected: 'the token belongs to no runner' });
    },
  };
}

/**
 * Measures event-loop lag, and sends the samples to the parent process on request. One sample is taken for every
 * `TICK_MS` that passes. A sample says how long an event would have waited if it had arrived at that moment. Node's own
 * histogram is not used, because it counts a stall only once, however long the stall lasts. That histogram's p99 can
 * look healthy even if the loop is blocked half of the time.
 */
function reportLags(): void {
  let lagsMs: number[] = [];
  let last = performance.now();
  setInterval(() => {
    const now = performance.now();
    let lag = now - last - TICK_MS;
    do lagsMs.push(Math.max(0, lag));
    while ((lag -= TICK_MS) > 0);
    last = now;
  }, TICK_MS);
  process.on('message', () => {
    tell({ type: 'lags', lagsMs });
    lagsMs = [];
  });
}

const [dir = '', maxRunners] = process.argv.slice(2);
const dataDir = dataDirAt(dir);
const loopback = { host: '127.0.0.1', port: 0 };
process.on('disconnect', () => process.exit());
createDataDir(dataDir);
const store = new SqliteStore(dataDir.database);
const { httpPort } = await startControlPlane(
  { store, newLauncher: stubLauncher, systemNamespace: 'terrapulse-system', trustsHost: false },
  {
    version: 'bench',
    logger: createLogger('info', dataDir.log),
    grpc: loopback,
    http: loopback,
    network: {},
    limits: DEFAULT_LIMITS,
    maxRunners: Number(maxRunners),
    retries: false,
    locateOpa: () => Promise.resolve(undefined),
    sourceCacheDir: dataDir.sources,
    excludedPaths: [],
  },
);
reportLags();
tell({ type: 'serving', httpPort });
