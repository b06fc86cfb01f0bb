import { join } from 'node:path';
import { condaEnvironment } from './conda';
import { ensurePrograms } from './debian';
import { TaskError, which } from './shell';

/** Resolves to the prefix of what tests need besides engines: an SSH server, OpenSSL, Lua, and two more shells. */
export function installTestPrograms(): Promise<string> {
  return condaEnvironment('programs', ['openssh', 'nss_wrapper', 'lua', 'zsh', 'fish']);
}

/** Resolves to a folder that holds `git-lfs`. Only tests use it, to make repositories and to clone them. */
export async function installGitLfs(): Promise<string> {
  return join(await condaEnvironment('git-lfs', ['git-lfs']), 'bin');
}

/** The oldest Node that is supported, and the one that the images use. */
export const NODE_VERSIONS = ['20.19', '24'] as const;

/** Resolves to a folder that holds `node` and the `npm` that comes with it. */
export async function installNode(version: (typeof NODE_VERSIONS)[number]): Promise<string> {
  return join(await condaEnvironment('node', [`nodejs=${version}`]), 'bin');
}

/** Its `install --export` prints Flux's real CRDs. */
export async function installFlux(): Promise<string> {
  return join(await condaEnvironment('flux', ['flux=2.8.8']), 'bin/flux');
}

/** Resolves to a browser for tests. As root on Debian, one is installed if there is none. */
export async function installChromium(): Promise<string> {
  const find = (): string | undefined =>
    process.env['TERRAPULSE_TEST_CHROMIUM'] ??
    ['chromium', 'chromium-browser', 'google-chrome'].map((name) => which(name)).find(Boolean);
  if (!find() && process.getuid?.() === 0) await ensurePrograms({ chromium: 'chromium' });
  const found = find();
  if (found === undefined)
    throw new TaskError('This needs Chromium. Put it on PATH, or name it in TERRAPULSE_TEST_CHROMIUM.');
  return found;
}
