import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { capture } from '@terrapulse/tools';
import type { Files } from './test-forge';

/** Runs git as `user`, without the machine's settings. */
export async function git(cwd: string, user: string, ...args: string[]): Promise<string> {
  const env = { PATH: process.env['PATH'], GIT_CONFIG_NOSYSTEM: '1', GIT_TERMINAL_PROMPT: '0' };
  const identity = ['-c', `user.name=${user}`, '-c', `user.email=${user}@example.com`];
  return (await capture('git', [...identity, ...args], { cwd, env })).trim();
}

/** Calls `use` with a new clone of `url`, which is removed afterwards. */
export async function inClone<T>(
  url: string,
  user: string,
  use: (run: (...args: string[]) => Promise<string>, dir: string) => Promise<T>,
): Promise<T> {
  const dir = await mkdtemp(join(tmpdir(), 'terrapulse-clone-'));
  try {
    await git(dir, user, 'clone', '-q', '--template=', url, '.');
    return await use((...args) => git(dir, user, ...args), dir);
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

/** Commits on top of `branch`, or of `main` if there is no such branch, pushes to `ref`, and returns the id. */
export function pushFiles(url: string, user: string, branch: string, files: Files, ref = `refs/heads/${branch}`) {
  return inClone(url, user, async (run, dir) => {
    if (branch !== 'main' && (await run('branch', '--remotes', '--list', `origin/${branch}`)))
      await run('switch', '-q', branch);
    for (const [path, content] of Object.entries(files)) {
      await mkdir(dirname(join(dir, path)), { recursive: true });
      await (content === null ? rm(join(dir, path)) : writeFile(join(dir, path), content));
    }
    await run('add', '--all', '--force');
    await run('commit', '-q', '--allow-empty', '-m', `Change ${branch}`);
    await run('push', '-q', 'origin', `HEAD:${ref}`);
    return run('rev-parse', 'HEAD');
  });
}
