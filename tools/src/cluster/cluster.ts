import { spawn } from 'node:child_process';
import { existsSync, openSync, readFileSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { CACHE, capture, ROOT, TaskError } from '../shell';
import { configurationFiles } from './configuration';
import { installPrograms, type Programs } from './programs';

/** What the tests need of a cluster, whether it is ours or a user's kind. */
export interface TestCluster {
  env: NodeJS.ProcessEnv;
  /** Wraps a command so that it can reach the API server. */
  within(command: string[]): [string, string[]];
  load(archive: string): Promise<void>;
}

/** Where `npm run cluster` keeps the cluster that outlives a command. */
export const STANDING_DIR = join(CACHE, 'cluster');
const START_TIMEOUT_MS = 120_000;
/** Nothing outside can be reached from the cluster's network, and each Node would read a proxy's CAs as it starts. */
const WAYS_OUT = /^((https?|all)_proxy|NODE_EXTRA_CA_CERTS)$/i;

/** One real node, with kubelet and containerd, in network, mount and PID namespaces of its own. */
export class Cluster implements TestCluster {
  readonly env: NodeJS.ProcessEnv;
  private readonly dir: string;
  private readonly programs: Programs;

  private constructor(dir: string, programs: Programs) {
    this.dir = dir;
    this.programs = programs;
    const inherited = Object.entries(process.env).filter(([name]) => !WAYS_OUT.test(name));
    this.env = {
      ...Object.fromEntries(inherited),
      PATH: programs.PATH,
      KUBECONFIG: join(dir, 'kubeconfig'),
      KUBECACHEDIR: join(dir, 'kubectl'),
    };
  }

  static async at(dir: string): Promise<Cluster> {
    return new Cluster(dir, await installPrograms());
  }

  /** Starts it empty. */
  async up(): Promise<void> {
    const { dir, programs } = this;
    await this.down();
    await mkdir(dir, { recursive: true, mode: 0o700 });
    for (const [name, content] of Object.entries(configurationFiles(dir, programs.cniDir)))
      await writeFile(join(dir, name), content);
    const log = openSync(join(dir, 'node.log'), 'a');
    const namespaces = ['--net', '--mount', '--pid', '--uts', '--ipc', '--fork', '--kill-child', '--mount-proc'];
    const node = [
      'tini',
      '--',
      process.execPath,
      join(ROOT, 'tools/run.mjs'),
      'cluster-node',
      dir,
      programs.sandboxArchive,
    ];
    const child = spawn('unshare', [...namespaces, ...node], {
      env: this.env,
      detached: true,
      stdio: ['ignore', log, log],
    });
    child.unref();
    await writeFile(join(dir, 'pid'), String(child.pid));
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (!existsSync(join(dir, 'ready'))) {
      if (child.exitCode !== null || Date.now() > deadline) {
        throw new TaskError(`The cluster did not start. Its logs are in ${dir}.\n${this.troubles()}`);
      }
      await delay(100);
    }
  }

  async down(): Promise<void> {
    const pid = this.pid();
    if (pid !== undefined) process.kill(pid, 'SIGKILL');
    while (this.pid() !== undefined) await delay(50);
    // The namespace's processes die a moment later, and may write until then.
    await rm(this.dir, { recursive: true, force: true, maxRetries: 20, retryDelay: 100 });
  }

  /** What the node has said of programs that ended by themselves. Empty if none has. */
  troubles(): string {
    const log = join(this.dir, 'node.log');
    return existsSync(log) ? readFileSync(log, 'utf8') : '';
  }

  within(command: string[]): [string, string[]] {
    const pid = this.pid();
    if (pid === undefined) throw new TaskError('The cluster is not running. Start it with `npm run cluster -- up`.');
    return ['nsenter', ['--net', '--target', String(pid), '--', ...command]];
  }

  async load(archive: string): Promise<void> {
    const ctr = ['ctr', '--address', join(this.dir, 'containerd.sock'), '--namespace', 'k8s.io'];
    await capture(...this.within([...ctr, 'images', 'import', archive]), { env: this.env });
  }

  /** Only if that process is still this cluster: ids are reused. */
  private pid(): number | undefined {
    try {
      const pid = Number(readFileSync(join(this.dir, 'pid'), 'utf8'));
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(`\0cluster-node\0${this.dir}\0`) ? pid : undefined;
    } catch {
      return undefined;
    }
  }
}
