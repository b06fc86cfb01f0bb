import { spawn } from 'node:child_process';
import {
  credentialUsedFor,
  describeStatus,
  parseAddress,
  refusalIn,
  SSH_REFUSAL,
  type AddressGuard,
  type Credential,
} from '@terrapulse/credentials';
import { FailureError, type FailureReason } from '@terrapulse/failures';
import { codeOf, formatBytes, formatDuration, MIB, withoutCredentials } from '@terrapulse/text';
import type { Piece } from '../source/pieces';
import { tooManyBytes } from '../source/size';
import type { SourceEntry } from '../source/version';
import { blobsIn, parseSettings } from './output';

export interface GitContext {
  url: string;
  /** The path of the bare repository that serves as the cache. */
  gitDir: string;
  /** Whether git may use this machine's own git settings and credentials. */
  trustsHost: boolean;
  /** Whether `url` may name a repository on this machine's file system. */
  mayReadFiles: boolean;
  guard: AddressGuard;
  credentials: Credential[];
  /** The environment variables that make git use `credentials` and the configured proxy and CAs. */
  env: Record<string, string>;
  /** The size limit, in bytes, for the files of a Stack's source. */
  maxBytes: number;
  /** Called with a user-facing description when a call to the remote starts, and with `undefined` when it ends. */
  onWait?: (wait: string | undefined) => void;
}

export interface GitCall {
  args: string[];
  input?: string | Buffer;
  /** Environment variables that override all others. */
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** An exit code other than 0 that is an answer, and not a failure. */
  alsoSucceedsWith?: number;
  /** What the command waits for from the remote, for messages. Undefined for a command that runs only locally. */
  awaits?: 'an answer' | 'the download';
}

const DEFAULT_TIMEOUT_MS = 300_000;
const MAX_TEXT_BYTES = 16 * MIB;
/**
 * The lowest value for GIT_ALLOC_LIMIT, which caps the size of each memory allocation in git. The cap normally follows
 * the limit on a source's size, but git needs this much for its own tables even if that limit is low.
 */
const MIN_ALLOCATION_BYTES = 64 * MIB;
/**
 * Settings that keep git's memory use low, because git shares the control plane's memory limit. They make git stream
 * large files, use small caches, and keep a download as a pack instead of unpacking it.
 */
const LOW_MEMORY_SETTINGS = [
  'core.bigFileThreshold=4m',
  'core.packedGitWindowSize=8m',
  'core.packedGitLimit=32m',
  'core.deltaBaseCacheLimit=32m',
  'pack.windowMemory=32m',
  'pack.threads=1',
  'fetch.unpackLimit=1',
].flatMap((setting) => ['-c', setting]);
const NO_HOOKS = ['-c', 'core.hooksPath=/dev/null', '-c', 'core.fsmonitor='];

const OTHER_HASH = /mismatched algorithms|support this repository's object format/;

/**
 * Maps git's English error messages to failure reasons, because git has no error codes. Tests check each pattern
 * against a real server.
 */
const CAUSES: [RegExp, FailureReason][] = [
  [/transport '.*' not allowed|protocol '.*' is not supported|invalid path '/, 'InvalidSpec'],
  [OTHER_HASH, 'SourceNotFound'],
  [SSH_REFUSAL, 'SourceAuthFailed'],
  [
    /not found|not appear to be a git repo|couldn't find remote ref|not our ref|unadvertised object|not valid: is this/i,
    'SourceNotFound',
  ],
];

const HINTS: [RegExp, string][] = [
  [/not allowed|is not supported/, 'Use an http, https or ssh URL.'],
  [
    /Host key verification/,
    "Put the host's key in `known_hosts` of spec.source.git.secretRef; `ssh-keyscan` prints it.",
  ],
  [OTHER_HASH, 'A commit id has 40 digits in a SHA-1 repository, and 64 in a SHA-256 one.'],
  [/certificate/i, "Put the host's CA in `ca.crt` of spec.source.git.secretRef, or in the chart's network.caBundle."],
  [/error: 30[1278]/, 'A bearer token does not follow a redirect. Use the address that the host redirects to.'],
];

/** Runs git and returns its output as text. Throws if the output exceeds `MAX_TEXT_BYTES`. */
export async function git(context: GitContext, call: GitCall): Promise<string> {
  const output: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of gitOutput(context, call)) {
    output.push(chunk);
    if ((bytes += chunk.length) <= MAX_TEXT_BYTES) continue;
    const message = `For ${withoutCredentials(context.url)}, git ${call.args[0] ?? ''} printed more than ${formatBytes(MAX_TEXT_BYTES)}.`;
    throw new FailureError('LimitExceeded', { stage: 'source', message });
  }
  return Buffer.concat(output).toString();
}

/**
 * Runs git and streams its output. git is killed if the caller stops reading. If git fails, throws a FailureError that
 * names the repository and quotes git's error.
 */
export async function* gitOutput(context: GitContext, call: GitCall): AsyncGenerator<Buffer> {
  const { args, input, signal, timeoutMs = DEFAULT_TIMEOUT_MS, awaits } = call;
  signal?.throwIfAborted();
  // `detached` starts git in a new session and process group. ssh then has no terminal to prompt on, and one signal can
  // kill git together with its child processes.
  const options = { env: { ...environment(context), ...call.env }, detached: true };
  const child = spawn('git', ['--git-dir', context.gitDir, ...LOW_MEMORY_SETTINGS, ...NO_HOOKS, ...args], options);
  const closed = new Promise<number | null>((resolve) => child.on('close', resolve));
  let errors = '';
  const kill = (): void => {
    try {
      if (child.pid !== undefined) process.kill(-child.pid, 'SIGTERM');
    } catch {
      // The process has already exited.
    }
  };
  const wait = awaits && `${awaits} from ${hostOf(context.url)}`;
  if (wait) context.onWait?.(`Waiting for ${wait}, for up to ${formatDuration(timeoutMs)}.`);
  const deadline = setTimeout(() => {
    errors = `waited ${formatDuration(timeoutMs)} for ${wait ?? `git ${args[0] ?? ''}`}.`;
    kill();
  }, timeoutMs);
  signal?.addEventListener('abort', kill);
  child.stderr.on('data', (piece: Buffer) => (errors = (errors + piece.toString()).slice(-4000)));
  child.stdin.on('error', () => undefined).end(input);
  child.on('error', (error) => (errors = codeOf(error) === 'ENOENT' ? 'git is not installed' : error.message));
  try {
    yield* child.stdout as AsyncIterable<Buffer>;
    if (![0, call.alsoSucceedsWith].includes((await closed) ?? -1)) throw toFailure(context, args, errors);
  } finally {
    if (child.exitCode === null && child.signalCode === null) kill();
    await closed;
    clearTimeout(deadline);
    if (wait) context.onWait?.(undefined);
    signal?.removeEventListener('abort', kill);
  }
}

export async function* readBlobs(context: GitContext, entries: SourceEntry[]): AsyncGenerator<Piece> {
  if (entries.length === 0) return;
  const input = entries.map(({ id }) => `${id}\n`).join('');
  yield* blobsIn(gitOutput(context, { args: ['cat-file', '--batch=%(objectsize)', '--buffer'], input }), entries);
}

export function tooLarge({ url, maxBytes }: GitContext): FailureError {
  return tooManyBytes(withoutCredentials(url), maxBytes);
}

export function environment({ trustsHost, mayReadFiles, env, maxBytes }: GitContext): NodeJS.ProcessEnv {
  return {
    ...process.env,
    GIT_WORK_TREE: undefined,
    ...env,
    LC_ALL: 'C',
    GIT_TERMINAL_PROMPT: '0',
    // Never allow `ext::` URLs, which run a command. On a cluster, do not allow `file://` URLs either, because they
    // could read another tenant's cache.
    GIT_ALLOW_PROTOCOL: mayReadFiles ? 'http:https:ssh:git:file' : 'http:https:ssh:git',
    // Limit git's allocations. git rebuilds a delta-compressed file in memory, and a delta of a few bytes can request
    // gigabytes.
    GIT_ALLOC_LIMIT: String(Math.max(maxBytes + 1, MIN_ALLOCATION_BYTES)),
    GIT_HTTP_LOW_SPEED_LIMIT: '1',
    GIT_HTTP_LOW_SPEED_TIME: '30',
    ...(trustsHost ? {} : { GIT_CONFIG_NOSYSTEM: '1', GIT_CONFIG_GLOBAL: '/dev/null' }),
  };
}

function hostOf(url: string): string {
  return (isLocal(url) ? undefined : parseAddress(url)?.host) ?? withoutCredentials(url);
}

export function isLocal(url: string): boolean {
  return !parseAddress(url) || !url.includes(':');
}

/**
 * Whether an address found in the repository, such as a submodule's URL, may be a local path. This is allowed only if
 * the repository itself is local, so that a remote repository cannot read this machine's files.
 */
export function mayNameFiles({ mayReadFiles, url }: GitContext): boolean {
  return mayReadFiles && isLocal(url);
}

/** Describes, for messages, the credential that git uses for `url`. Returns undefined if git uses none. */
export function credentialFor({ credentials, trustsHost }: GitContext, url: string): string | undefined {
  return credentialUsedFor(url, credentials) ?? (trustsHost ? "this machine's git credentials" : undefined);
}

/**
 * Reads a blob in git's configuration format, such as `.gitmodules`, and ignores its includes. git lowercases the
 * section and the name in each key.
 */
export async function settingsIn(context: GitContext, blob: string): Promise<Map<string, string>> {
  return parseSettings(await git(context, { args: ['config', '--no-includes', '--blob', blob, '--list', '-z'] }));
}

function toFailure(context: GitContext, args: string[], errors: string): FailureError {
  if (/attempting to allocate \d+ over limit/.test(errors)) return tooLarge(context);
  const { url, credentials } = context;
  const errorLines = withoutCredentials(errors)
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
  const status = refusalIn(errors);
  const byStatus = status && (status === 404 ? 'SourceNotFound' : 'SourceAuthFailed');
  const reason = byStatus ?? CAUSES.find(([pattern]) => pattern.test(errors))?.[1] ?? 'SourceUnreachable';
  const first =
    errorLines.find((line) => SSH_REFUSAL.test(line)) ??
    errorLines.find((line) => !/^(remote|warning|hint):/i.test(line));
  const main = status
    ? `the host answered ${describeStatus(status)}.`
    : (first ?? 'git failed').replace(/^fatal: /, '');
  const used = credentialFor(context, url);
  const unused = used?.includes('Secret')
    ? []
    : credentials.map(({ origin }) => `${origin} has nothing for this host and protocol.`);
  return new FailureError(reason, {
    stage: 'source',
    message: `Could not fetch ${withoutCredentials(url)} ${used ? `with ${used}` : 'without credentials'}: ${main}`,
    hint: HINTS.find(([pattern]) => pattern.test(errors))?.[1],
    evidence: [...unused, ...errorLines.map((line) => `git ${args[0] ?? ''}: ${line}`)],
  });
}
