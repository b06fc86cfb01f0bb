import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { dataDirAt, SqliteStore, type DataDir } from '@terrapulse/local';
import { CLI } from '../bundle';
import { installTestEngines } from '../engines';
import { capture, pathWith } from '../shell';
import { until, verify } from './figure';
import { largest, type Site } from './site';
import { Watches } from './watches';

/** The chart's default. */
const MAX_RUNNERS = 20;

export interface LocalSite extends Site {
  /** Of `terrapulse serve`. */
  pid: number;
  /** The home folder of `shell`, which is removed with the site. */
  home: string;
  agentPids(namespace: string): Promise<number[]>;
}

/** Gives `work` the built `terrapulse serve`, on a new data directory. */
export async function withLocalSite<T>(work: (site: LocalSite) => Promise<T>): Promise<T> {
  const engines = await installTestEngines();
  const home = await mkdtemp(join(tmpdir(), 'terrapulse-bench-'));
  const dataDir = dataDirAt(join(home, 'data'));
  const env = { PATH: pathWith(engines.bin), HOME: home, TF_CLI_CONFIG_FILE: engines.cliConfig };
  await mkdir(dataDir.root);
  const store = new SqliteStore(dataDir.database);
  const flags = ['--data-dir', dataDir.root, '--listen', '127.0.0.1:0', '--max-runners', String(MAX_RUNNERS)];
  const serve = spawn(process.execPath, [CLI, 'serve', ...flags], { env, stdio: ['ignore', 'ignore', 'inherit'] });
  const ended = once(serve, 'exit');
  const isServing = (): boolean => {
    verify(serve.exitCode === null && serve.signalCode === null, '`terrapulse serve` is running');
    return true;
  };
  let namespaces = 0;
  try {
    await until('`terrapulse serve`', () => isServing() && existsSync(join(dataDir.gateway, 'addresses')));
    return await work({
      name: 'local',
      pid: serve.pid ?? 0,
      home,
      agentPids: (namespace) => agentsIn(dataDir, namespace),
      store,
      node: JSON.stringify(process.execPath),
      newNamespace: (stem) => Promise.resolve(`${stem}-${++namespaces}`),
      watches: new Watches(store, isServing),
      shell: (script) => capture('sh', ['-c', script], { env }),
      runners: async (namespace) => (await agentsIn(dataDir, namespace)).map(() => ({ starting: false })),
      agentMemory: async (namespace) => {
        const statuses = (await agentsIn(dataDir, namespace)).map((pid) => readFile(`/proc/${pid}/status`, 'utf8'));
        return (await Promise.all(statuses)).map((status) => largest('VmRSS', status));
      },
    });
  } finally {
    serve.kill('SIGTERM');
    await ended;
    // Agents outlive `serve`, and a measure that failed may have left some.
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
