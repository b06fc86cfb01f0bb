import type { Forge, ForgeOptions } from './forge';
import { Gitea } from './gitea/gitea';
import { GitHub } from './github/github';
import { GitLab } from './gitlab/gitlab';
import { Connection } from './http/connection';

const CLIENTS = { GitHub, GitLab, Gitea };

/**
 * Returns a client for one repository, without sending a request. Keep the client for as long as the options hold,
 * because it caches replies and a GitHub App's token.
 */
export function openForge(options: ForgeOptions): Forge {
  return new CLIENTS[options.kind](new Connection(options));
}
