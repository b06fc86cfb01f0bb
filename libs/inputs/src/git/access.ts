import { join } from 'node:path';
import {
  GitHubApp,
  installCredentials,
  isGitHubApp,
  type AddressGuard,
  type Credential,
} from '@terrapulse/credentials';
import { proxyEnvironment, type Limits, type Network } from '@terrapulse/platform';
import type { GitContext } from './command';

/** What git needs in order to reach one remote. */
export interface GitAccess {
  /** A cache folder that only this source uses. */
  dir: string;
  trustsHost: boolean;
  guard: AddressGuard;
  network: Network;
  limits: Limits;
}

/** Returns the GitHub App whose keys are in a credential, or undefined if the credential is of another kind. */
export function appOf(credential: Credential | undefined, { guard, network }: GitAccess): GitHubApp | undefined {
  const access = { ...guard, caBundle: network.caBundle, env: { ...process.env, ...proxyEnvironment(network) } };
  return credential && isGitHubApp(credential) ? new GitHubApp(credential, access) : undefined;
}

/** Writes the credential where git finds it, and returns the context for git commands that use it. */
export async function openContext(
  { url, gitDir }: Pick<GitContext, 'url' | 'gitDir'>,
  credential: Credential | undefined,
  { dir, trustsHost, guard, network, limits }: GitAccess,
): Promise<GitContext> {
  const credentials = credential ? [credential] : [];
  const installed = await installCredentials({
    dir: join(dir, 'credentials'),
    credentials,
    caBundle: network.caBundle,
    env: process.env,
  });
  const env = { ...proxyEnvironment(network), ...installed };
  return { url, gitDir, maxBytes: limits.sourceBytes, trustsHost, mayReadFiles: trustsHost, guard, credentials, env };
}
