import { spawn } from 'node:child_process';
import { codeOf, FailureError, formatDuration, type FailureReason } from '@terrapulse/api';

export interface GitContext {
  url: string;
  /** A bare repository that serves as the cache. */
  gitDir: string;
  /** Whether this machine's repositories, git settings and credentials may be used. */
  trustsHost: boolean;
}

export interface GitCall {
  args: string[];
  input?: string;
  signal?: AbortSignal;
  timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 300_000;

/** git has no error codes, so these go by its English messages. Tests provoke each from a real server. */
const CAUSES: [RegExp, FailureReason][] = [
  [/transport '.*' not allowed|protocol '.*' is not supported/, 'InvalidSpec'],
  [
    /could not read (Username|Password)|Authentication failed|Permission denied|error: 40[13]|Host key verif/,
    'SourceAuthFailed',
  ],
  [
    /not found|not appear to be a git repo|couldn't find remote ref|not our ref|unadvertised object|not valid: is this/i,
    'SourceNotFound',
  ],
];

/** Hides the user name and password in any URL within `text`. */
export function withoutCredentials(text: string): string {
  return text.replace(/\b(https?:\/\/)[^\s/]*@/g, '$1***@').replace(/\b(ssh:\/\/[^\s/:@]*):[^\s/]*@/g, '$1:***@');
}

/** Runs git and returns its output. A failure names the repository, and what git said. */
export function git(context: GitContext, call: GitCall): Promise<Buffer> {
  const { args, input, signal, timeoutMs = DEFAULT_TIMEOUT_MS } = call;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    // A session of its own has no terminal for ssh to prompt on, and can be ended together with git's helpers.
    const child = spawn('git', ['--git-dir', context.gitDir, ...args], { env: environment(context), detached: true });
    const output: Buffer[] = [];
    let errors = '';
    const kill = (): void => {
      try {
        if (child.pid !== undefined) process.kill(-child.pid, 'SIGTERM');
      } catch {
        // It has just ended by itself.
      }
    };
    const deadline = setTimeout(() => {
      errors = `no answer in ${formatDuration(timeoutMs)}`;
      kill();
    }, timeoutMs);
    signal?.addEventListener('abort', kill);
    child.stdout.on('data', (piece: Buffer) => output.push(piece));
    child.stderr.on('data', (piece: Buffer) => (errors = (errors + piece.toString()).slice(-4000)));
    child.stdin.on('error', () => undefined).end(input);
    child.on('error', (error) => (errors = codeOf(error) === 'ENOENT' ? 'git is not installed' : error.message));
    child.on('close', (code) => {
      clearTimeout(deadline);
      signal?.removeEventListener('abort', kill);
      if (code === 0) resolve(Buffer.concat(output));
      else reject(explain(context, args, errors));
    });
  });
}

function environment({ trustsHost }: GitContext): NodeJS.ProcessEnv {
  return {
    ...process.env,
    LC_ALL: 'C',
    GIT_TERMINAL_PROMPT: '0',
    // Leaves out `ext::`, which runs a command, and on a cluster `file://`, which could read another tenant's cache.
    GIT_ALLOW_PROTOCOL: trustsHost ? 'http:https:ssh:git:file' : 'http:https:ssh:git',
    GIT_HTTP_LOW_SPEED_LIMIT: '1',
    GIT_HTTP_LOW_SPEED_TIME: '30',
    ...(trustsHost ? {} : { GIT_CONFIG_NOSYSTEM: '1', GIT_CONFIG_GLOBAL: '/dev/null' }),
  };
}

function explain({ url, trustsHost }: GitContext, args: string[], errors: string): FailureError {
  const said = withoutCredentials(errors)
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
  const reason = CAUSES.find(([pattern]) => pattern.test(errors))?.[1] ?? 'SourceUnreachable';
  const main = (said.find((line) => !/^(remote|warning|hint):/i.test(line)) ?? 'git failed').replace(/^fatal: /, '');
  const ambient = trustsHost ? "with this machine's git credentials" : 'without credentials';
  const identity = withoutCredentials(url) === url ? ambient : 'with the credentials in its URL';
  return new FailureError(reason, {
    stage: 'source',
    message: `Could not fetch ${withoutCredentials(url)} ${identity}: ${main}`,
    hint: reason === 'InvalidSpec' ? 'Use an http, https or ssh URL in spec.source.git.url.' : undefined,
    evidence: said.map((line) => `git ${args[0] ?? ''}: ${line}`),
  });
}
