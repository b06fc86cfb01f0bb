import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { dataDirAt, SqliteStore, type DataDir } from '@terrapulse/local';
import { CLI } from '../../bundle';
import { installTestEngines } from '../../programs/engines';
import { capture, pathWith } from '../../shell';
import { until, verify } from '../figure';
import { maxStatusBytes, type Testbed } from './testbed';
import { Watches } from './watches';

/** The most runners that may exist at once. It equals the Helm chart's default for `maxRunners`. */
const MAX_RUNNERS = 20;

export interface LocalTestbed extends Testbed {
  /** The process id of `terrapulse serve`. */
  pid: number;
  /** The home folder of the testbed's shell. It is removed with the testbed. */
  home: string;
  agentPids(namespace: string): Promise<number[]>;
  webhook: { url: string; secret: string };
}

/** Runs `work` against the built `terrapulse serve`, with a new data directory. */
export async function withLocalTestbed<T>(work: (testbed: LocalTestbed) => Promise<T>): Promise<T> {
  const engines = await installTestEngines();
  const home = await mkdtemp(join(tmpdir(), 'terrapulse-bench-'));
  const dataDir = dataDirAt(join(home, 'data'));
  const env = { PATH: pathWith(engines.bin), HOME: home, TF_CLI_CONFIG_FILE: engines.cliConfig };
  await mkdir(dataDir.root);
  const store = new SqliteStore(dataDir.database);
  const flags = ['--data-dir', dataDir.root, '--listen', '127.0.0.1:0', '--max-runners', String(MAX_RUNNERS)];
  const secret = randomUUID();
  const serve = spawn(process.execPath, [CLI, 'serve', ...flags], {
    env: { ...env, TERRAPULSE_WEBHOOK_SECRET: secret },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  let origin: string | undefined;
  serve.stdout.on('data', (text: Buffer) => (origin ??= /(http:\S+)\/metrics/.exec(text.toString())?.[1]));
  const ended = once(serve, 'exit');
  const isServing = (): boolean => {
    verify(serve.exitCode === null && serve.signalCode === null, '`terrapulse serve` is running');
    return true;
  };
  let namespaces = 0;
  try {
    await until(
      '`terrapulse serve`',
      () => isServing() && origin !== undefined && existsSync(join(dataDir.gateway, 'addresses')),
    );
    return await work({
      name: 'local',
      pid: serve.pid ?? 0,
      home,
      webhook: { url: `${origin ?? ''}/webhook`, secret },
      agentPids: (namespace) => agentsIn(dataDir, namespace),
      store,
      node: JSON.stringify(process.execPath),
      newNamespace: (prefix) => Promise.resolve(`${prefix}-${++namespaces}`),
      watches: new Watches(store, isServing),
      shell: (script) => capture('sh', ['-c', script], { env }),
      runners: async (namespace) => (await agentsIn(dataDir, namespace)).map(() => ({ starting: false })),
      agentMemory: async (namespace) => {
        const statuses = (await agentsIn(dataDir, namespace)).map((pid) => readFile(`/proc/${pid}/status`, 'utf8'));
        return (await Promise.all(statuses)).map((status) => maxStatusBytes('VmRSS', status));
      },
    });
  } finally {
    serve.kill('SIGTERM');
    await ended;
    // Agents outlive `serve`, so a benchmark that failed may have left some running.
    for (const pid of await agentsIn(dataDir)) await capture('kill', [String(pid)]).catch(() => undefined);
    store.close();
    await rm(home, { recursive: true, force: true, maxRetries: 10 });
  }
}

async function agentsIn({ runners }: DataDir, namespace?: string): Promise<number[]> {
  const pids: number[] = [];
  for (const folder of await readdir(runners).catch(() => [])) {
    const text = await readFile(join(runners, folder, 'runner.json'), 'utf8').catch(() => '{}');
    const record = JSON.parse(text) as { namespace?: string; process?: { pid: number } };
    if (record.process && (namespace ?? record.namespace) === record.namespace) pids.push(record.process.pid);
  }
  return pids;
}
