import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { capture, TaskError } from '../shell';
import { cached, condaEnvironment } from './conda';

const PACKAGES = ['gitea=1.25.5'];
const ADMIN = { name: 'site-admin', password: 'made-up-password' };
const START_TIMEOUT_MS = 90_000;

export interface GiteaServer {
  /** The Unix socket on which Gitea serves HTTP. */
  socket: string;
  admin: { name: string; password: string };
  stop: () => Promise<void>;
}

/**
 * Installs Gitea, the real forge that previews are tested against. Resolves to the program's path, and to a database
 * with only an administrator in it. Creating the tables takes seconds, so each server starts from a copy.
 */
export async function installGitea(): Promise<{ program: string; database: string }> {
  const program = join(await condaEnvironment('gitea', PACKAGES), 'bin/gitea');
  const template = await cached('gitea-database', [PACKAGES, ADMIN], async (dir) => {
    await configure(dir, 'http://localhost');
    const user = ['--username', ADMIN.name, '--password', ADMIN.password, '--email', 'admin@example.com', '--admin'];
    for (const args of [['migrate'], ['admin', 'user', 'create', ...user, '--must-change-password=false']])
      await capture(program, ['--work-path', dir, ...args], { env: environmentFor(dir) });
  });
  return { program, database: join(template, 'database') };
}

/** Starts an empty Gitea. The caller must forward the requests that arrive at `url` to the server's socket. */
export async function startGitea(url: string): Promise<GiteaServer> {
  const { program, database } = await installGitea();
  const dir = await mkdtemp(join(tmpdir(), 'terrapulse-gitea-'));
  await configure(dir, url);
  await cp(database, join(dir, 'database'), { recursive: true });
  const child = spawn(program, ['--work-path', dir, 'web'], { env: environmentFor(dir), stdio: 'ignore' });
  const ended = once(child, 'exit');
  const stop = async (): Promise<void> => {
    child.kill('SIGKILL');
    await ended;
    await rm(dir, { recursive: true, force: true, maxRetries: 10 });
  };
  const deadline = Date.now() + START_TIMEOUT_MS;
  for (;;) {
    const log = await readFile(join(dir, 'log/gitea.log'), 'utf8').catch(() => '');
    if (log.includes('Starting new Web server')) return { socket: join(dir, 'http.sock'), admin: ADMIN, stop };
    if (child.exitCode !== null || Date.now() > deadline) {
      await stop();
      throw new TaskError(`Gitea did not start:\n${log.slice(-4000)}`);
    }
    await delay(50);
  }
}

function environmentFor(dir: string): NodeJS.ProcessEnv {
  return { PATH: process.env['PATH'], HOME: dir, USER: userInfo().username };
}

async function configure(dir: string, url: string): Promise<void> {
  const settings = `RUN_USER = ${userInfo().username}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
PROTOCOL = http+unix
HTTP_ADDR = ${dir}/http.sock
ROOT_URL = ${url}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = ${dir}/database/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[git.config]
core.fsync = none
[queue]
TYPE = channel
; A queue waits for its batch to fill, which would delay every webhook.
BATCH_LENGTH = 1
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback,private
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
MODE = file
logger.router.MODE =
`;
  await mkdir(join(dir, 'custom/conf'), { recursive: true });
  await writeFile(join(dir, 'custom/conf/app.ini'), settings);
}
