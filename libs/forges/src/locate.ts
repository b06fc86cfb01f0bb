import { parseAddress } from '@terrapulse/credentials';
import { FailureError } from '@terrapulse/failures';
import type { ForgeKind, ForgeLocation } from './forge';

export interface ForgeAddress {
  kind: ForgeKind;
  /** The repository's URL for git: HTTPS, HTTP, SSH or `user@host:path`. */
  gitUrl: string;
  /** The root of the API. If it is empty or undefined, it is worked out from `gitUrl`. */
  apiUrl?: string;
}

const API_PATHS: Record<ForgeKind, string> = { GitHub: '/api/v3', GitLab: '/api/v4', Gitea: '/api/v1' };
const API_PATH = /\/api\/v\d$/;
/** The hosts that GitHub runs itself. Their API is on a host of its own, whose name starts with `api.`. */
const HOSTED_GITHUB = /^(github\.com|[^.]+\.ghe\.com)$/;
/** Other names of the public forges, such as those for SSH on port 443. */
const ALIASES = new Map([
  ['ssh.github.com', 'github.com'],
  ['www.github.com', 'github.com'],
  ['altssh.gitlab.com', 'gitlab.com'],
]);
const PATH_PART = /^(?!\.\.?$)[\w.+-]+$/;

/**
 * Works out a repository's API root and path from its git URL. Throws InvalidSpec if that cannot be done.
 *
 * A GitLab under a sub-path needs `apiUrl`, because the sub-path looks like a group. So does any forge under a sub-path
 * if `gitUrl` is for SSH, because such a URL does not have the sub-path.
 */
export function locateForge({ kind, gitUrl, apiUrl }: ForgeAddress): ForgeLocation {
  const { origin, parts, isSsh } = parseGitUrl(gitUrl);
  const given = apiUrl ? parseApiUrl(apiUrl, kind) : undefined;
  let subPathLength = Math.max(0, parts.length - 2);
  if (kind === 'GitLab') {
    const subPath = given && !isSsh ? partsOf(new URL(webRootOf(given)).pathname) : [];
    subPathLength = subPath.every((part, index) => part === parts[index]) ? subPath.length : 0;
  }
  const path = parts.slice(subPathLength);
  const isHosted = kind === 'GitHub' && HOSTED_GITHUB.test(origin.hostname);
  if (
    path.length < 2 ||
    !path.every((part) => PATH_PART.test(part) && part !== '-') ||
    (isHosted && parts.length > 2)
  ) {
    throw new FailureError('InvalidSpec', {
      message: `The source's URL has the path "/${parts.join('/')}", which is not that of a repository on ${kind}.`,
      hint: `Use the URL that ${kind} shows for cloning, which ends in OWNER/REPOSITORY.git.`,
    });
  }
  // An SSH path that is longer than OWNER/REPOSITORY names a folder on the server, which is no part of the web address.
  const root = [origin.origin, ...(isSsh ? [] : parts.slice(0, subPathLength))].join('/');
  const derived = isHosted ? `https://api.${origin.hostname}` : root + API_PATHS[kind];
  return { kind, apiUrl: given ?? derived, repository: path.join('/') };
}

/**
 * Returns a repository's URL for git. It is worked out from the API's address, and not read from the forge, so that the
 * token goes only to the host that the user named. A forge reports its public address, which may not be reachable.
 */
export function cloneUrlOf({ apiUrl, repository }: ForgeLocation): string {
  return `${webRootOf(apiUrl)}/${repository}.git`;
}

function webRootOf(apiUrl: string): string {
  const { hostname, origin } = new URL(apiUrl);
  const site = hostname.replace(/^api\./, '');
  if (HOSTED_GITHUB.test(site)) return `https://${site}`;
  return API_PATH.test(apiUrl) ? apiUrl.replace(API_PATH, '') : origin;
}

function parseGitUrl(gitUrl: string): { origin: URL; parts: string[]; isSsh: boolean } {
  const address = parseAddress(gitUrl);
  const scheme = address?.ssh ? 'https' : /^(https?):\/\//i.exec(gitUrl)?.[1];
  const host = address && (ALIASES.get(address.hostname) ?? (address.ssh ? address.hostname : address.host));
  const origin = `${scheme ?? ''}://${host ?? ''}`;
  if (!address || !URL.canParse(origin)) {
    throw new FailureError('InvalidSpec', {
      message: "The source's URL is not an HTTPS, HTTP or SSH address, so it names no forge.",
      hint: 'Use a URL such as https://git.example.com/acme/infra.git or git@git.example.com:acme/infra.git.',
    });
  }
  return { origin: new URL(origin), parts: partsOf(address.path), isSsh: address.ssh };
}

function parseApiUrl(apiUrl: string, kind: ForgeKind): string {
  if (!/^https?:\/\//i.test(apiUrl) || !URL.canParse(apiUrl)) {
    throw new FailureError('InvalidSpec', {
      message: 'spec.previews.apiUrl is not an HTTPS or HTTP address.',
      hint: `Set it to the root of the API, such as https://git.example.com${API_PATHS[kind]}, or leave it out.`,
    });
  }
  const { origin, pathname } = new URL(apiUrl);
  return [origin, ...partsOf(pathname)].join('/');
}

function partsOf(path: string): string[] {
  return path.split('/').filter(Boolean);
}
