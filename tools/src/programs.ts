import { join } from 'node:path';
import { condaEnvironment } from './conda';

/** Resolves to the prefix of what tests need besides engines: an SSH server, OpenSSL, Lua, and two more shells. */
export function installTestPrograms(): Promise<string> {
  return condaEnvironment('programs', ['openssh', 'nss_wrapper', 'lua', 'zsh', 'fish']);
}

/** Its `install --export` prints Flux's real CRDs. */
export async function installFlux(): Promise<string> {
  return join(await condaEnvironment('flux', ['flux=2.8.8']), 'bin/flux');
}
