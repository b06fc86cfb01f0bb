import { spawn } from 'node:child_process';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { FailureError } from '@terrapulse/failures';
import { shareOfMemoryLimit } from '@terrapulse/storage';
import { formatBytes, formatDuration, MIB } from '@terrapulse/text';

export interface OpaOptions {
  /** Resolves to the path of the program `opa`, or to undefined if it is not installed. */
  locate: () => Promise<string | undefined>;
  timeoutMs?: number;
  memoryBytes?: number;
}

export interface OpaCall {
  args: string[];
  cwd?: string;
  stdin?: () => AsyncIterable<Buffer>;
  signal: AbortSignal;
}

export interface OpaResult {
  succeeded: boolean;
  stdout: string;
  stderr: string;
}

const TIMEOUT_MS = 30_000;
const MAX_OUTPUT_BYTES = 16 * MIB;
/** Two evaluations may run at once, and together they must leave room for the control plane in its container. */
const SHARE_OF_MEMORY = 1 / 3;
const MEMORY_WITHOUT_LIMIT_BYTES = 4096 * MIB;
/**
 * A limit on the data segment makes OPA fail by itself. If the container's limit were reached instead, the kernel would
 * kill the control plane too. The limit on CPU time ends an OPA whose parent was killed.
 */
const WITH_LIMITS = 'ulimit -d "$1"; ulimit -t "$2"; shift 2; exec "$@"';
const OUT_OF_MEMORY = /^fatal error: .*(memory|allocate)/m;

/** Runs the real OPA with a deadline, a memory limit, and none of this process's environment. */
export class Opa {
  private readonly locate: OpaOptions['locate'];
  private readonly timeoutMs: number;
  private readonly memoryBytes: number;

  constructor({ locate, timeoutMs = TIMEOUT_MS, memoryBytes = memoryForOpa() }: OpaOptions) {
    this.locate = locate;
    this.timeoutMs = timeoutMs;
    this.memoryBytes = memoryBytes;
  }

  /** Throws `PolicyFailed` if OPA is missing, or exceeds a limit. Any other exit of OPA is returned. */
  async run({ args, cwd, stdin, signal }: OpaCall): Promise<OpaResult> {
    const program = await this.locate();
    if (program === undefined) throw notInstalled();
    const { timeoutMs, memoryBytes } = this;
    const limits = [Math.floor(memoryBytes / 1024), Math.ceil(timeoutMs / 1000) + 10].map(String);
    const deadline = AbortSignal.timeout(timeoutMs);
    const child = spawn('/bin/sh', ['-c', WITH_LIMITS, 'sh', ...limits, program, ...args], {
      cwd,
      // Go's garbage collector is told of the limit, and OPA takes one core at most.
      env: { GOMEMLIMIT: String(Math.floor(memoryBytes * 0.7)), GOMAXPROCS: '1' },
      signal: AbortSignal.any([signal, deadline]),
      killSignal: 'SIGKILL',
    });
    const exit = new Promise<number | null>((resolve, reject) => child.once('close', resolve).once('error', reject));
    // OPA may exit before it has read its input, and its own message then says why. Only a failed read matters here.
    const input = Readable.from(stdin?.() ?? []);
    const unreadable = new Promise<never>((_, reject) => input.once('error', reject));
    child.stdin.on('error', () => input.destroy());
    input.pipe(child.stdin);
    try {
      const ended = Promise.all([exit, boundedText(child.stdout), boundedText(child.stderr)]);
      const [code, stdout, stderr] = await Promise.race([ended, unreadable]);
      if (OUT_OF_MEMORY.test(stderr)) throw outOfMemory(memoryBytes);
      return { succeeded: code === 0, stdout, stderr };
    } catch (error) {
      throw deadline.aborted ? timedOut(timeoutMs) : error;
    } finally {
      child.kill('SIGKILL');
      input.destroy();
    }
  }
}

function memoryForOpa(): number {
  return shareOfMemoryLimit(SHARE_OF_MEMORY) ?? MEMORY_WITHOUT_LIMIT_BYTES;
}

async function boundedText(stream: Readable): Promise<string> {
  async function* bounded(): AsyncGenerator<Buffer> {
    let size = 0;
    for await (const piece of stream as AsyncIterable<Buffer>) {
      if ((size += piece.length) > MAX_OUTPUT_BYTES)
        throw new FailureError('PolicyFailed', { message: `OPA printed more than ${formatBytes(MAX_OUTPUT_BYTES)}.` });
      yield piece;
    }
  }
  return (await buffer(bounded())).toString();
}

function notInstalled(): FailureError {
  return new FailureError('PolicyFailed', {
    message: 'Rego needs the program opa, which is not on PATH.',
    hint: 'Install OPA 1.0 or later (https://www.openpolicyagent.org/docs#running-opa), and put it on PATH.',
  });
}

function timedOut(timeoutMs: number): FailureError {
  return new FailureError('PolicyFailed', {
    message: `OPA did not finish within ${formatDuration(timeoutMs)}.`,
    hint: 'Look for a rule that loops over the resources inside another such loop. `opa eval --profile` finds it.',
  });
}

function outOfMemory(memoryBytes: number): FailureError {
  return new FailureError('PolicyFailed', {
    message: `OPA needed more than its ${formatBytes(memoryBytes)} of memory.`,
    hint: "OPA gets a third of the control plane's memory limit, and needs about 20 times the size of the plan's JSON. Raise resources.limits.memory in the chart, or simplify the rules.",
  });
}
