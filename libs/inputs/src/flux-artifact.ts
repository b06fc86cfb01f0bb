import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import * as http from 'node:http';
import * as https from 'node:https';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { FailureError, formatDuration, messageOf } from '@terrapulse/api';
import { formatBytes, type Limits } from '@terrapulse/platform';
import { Parser, type ReadEntry } from 'tar';
import {
  entryOf,
  isOutside,
  normalPath,
  sizeCheck,
  versionOf,
  type SourceEntry,
  type SourceFile,
  type SourceVersion,
} from './source';

export interface Artifact {
  url: string;
  revision: string;
  /** `<algorithm>:<hex>`. */
  digest?: string;
}

interface ArtifactOptions {
  what: string;
  dir: string;
  limits: Limits;
  signal: AbortSignal;
}

const SILENCE_MS = 30_000;

/** Downloads an artifact, and opens it only once its digest is right. It stays on disk, and not in memory. */
export async function fetchArtifact(artifact: Artifact, options: ArtifactOptions): Promise<SourceVersion> {
  const { dir, limits } = options;
  const what = `${options.what} at ${artifact.revision}`;
  const [, algorithm, expected] = /^(sha1|sha256|sha384|sha512):([0-9a-f]+)$/.exec(artifact.digest ?? '') ?? [];
  if (algorithm === undefined || expected === undefined) {
    throw new FailureError('DigestMismatch', {
      message: `The artifact of ${what} cannot be verified: its digest is ${artifact.digest ?? 'missing'}.`,
      hint: "Run Flux's source controller with --artifact-digest-algo=sha256, sha384 or sha512.",
    });
  }
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const earlier = (await readdir(dir)).sort();
  // The one before may still be being packed.
  for (const name of earlier.slice(0, -1)) await rm(join(dir, name));
  const file = join(dir, `${Date.now()}.tgz`);
  const actual = await download(artifact.url, { ...options, what, file, algorithm });
  if (actual !== expected) {
    throw new FailureError('DigestMismatch', {
      message: `What ${artifact.url} sent is not the artifact of ${what}, so it was not used.`,
      evidence: [`Expected: ${algorithm}:${expected}`, `Received: ${algorithm}:${actual}`],
    });
  }
  const entries = new Map<string, SourceEntry>();
  await unpack(file, { what, limits }, (found) => entries.set(found.path, entryOf(found)));
  const read = async (wanted: SourceEntry[]): Promise<SourceFile[]> => {
    const files = new Map<string, SourceFile | undefined>(wanted.map(({ path }) => [path, undefined]));
    if (files.size > 0)
      await unpack(file, { what, limits }, (found) => files.has(found.path) && files.set(found.path, found));
    return [...files.values()].filter((found) => found !== undefined);
  };
  return versionOf({ what, revision: artifact.revision, entries: [...entries.values()], read });
}

/** Resolves to the digest. It uses no proxy, because the source controller is in the cluster. */
async function download(url: string, options: ArtifactOptions & { file: string; algorithm: string }): Promise<string> {
  const { what, file, limits, signal } = options;
  const hash = createHash(options.algorithm);
  try {
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const request = (url.startsWith('https:') ? https : http).get(url, { signal, timeout: SILENCE_MS }, resolve);
      request
        .on('error', reject)
        .on('timeout', () => request.destroy(new Error(`no answer in ${formatDuration(SILENCE_MS)}`)));
    });
    if (response.statusCode !== 200)
      throw new Error(`${response.destroy().statusCode ?? 0} ${response.statusMessage ?? ''}`);
    let bytes = 0;
    const measured = async function* (pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      for await (const piece of pieces) {
        if ((bytes += piece.length) > limits.sourceBytes) {
          throw new FailureError('LimitExceeded', {
            stage: 'source',
            message: `${what} holds more than ${formatBytes(limits.sourceBytes)}.`,
          });
        }
        hash.update(piece);
        yield piece;
      }
    };
    await pipeline(response, measured, createWriteStream(file, { mode: 0o600 }));
    return hash.digest('hex');
  } catch (cause) {
    if (cause instanceof FailureError) throw cause;
    const message = `Could not download the artifact of ${what} from ${url}, which takes no credentials: ${messageOf(cause)}`;
    const hint =
      "Check that Flux's source controller is ready. Flux's default NetworkPolicies keep other namespaces out, so let the control plane's pods in on its port 9090.";
    throw new FailureError('SourceUnreachable', { message, hint }, { cause });
  }
}

/** Nothing is written to disk, and each entry is counted before it is read. */
function unpack(
  file: string,
  { what, limits }: Pick<ArtifactOptions, 'what' | 'limits'>,
  onFile: (file: SourceFile) => unknown,
): Promise<void> {
  const count = sizeCheck(what, limits);
  const invalid = (problem: string): FailureError =>
    new FailureError('InvalidSpec', {
      stage: 'source',
      message: `The artifact of ${what} ${problem}.`,
      hint: 'Publish it again without that.',
    });
  const take = (entry: ReadEntry): void => {
    const { type, size, linkpath = '', mode = 0 } = entry;
    const path = normalPath(entry.path);
    count(size);
    if (isOutside(path)) throw invalid(`has the entry ${entry.path}, which is outside its root`);
    if (type === 'SymbolicLink') onFile({ path, kind: 'symlink', content: Buffer.from(linkpath) });
    else if (type !== 'File' && type !== 'Directory') throw invalid(`has the entry ${path}, which is a ${type}`);
    const pieces: Buffer[] = [];
    entry.on('data', (piece: Buffer) => pieces.push(piece));
    if (type === 'File')
      entry.on('end', () =>
        onFile({ path, kind: mode & 0o100 ? 'executable' : 'file', content: Buffer.concat(pieces) }),
      );
  };
  return new Promise((resolve, reject) => {
    const input = createReadStream(file);
    const fail = (error: unknown): void => {
      input.destroy();
      reject(error instanceof Error ? error : new Error(messageOf(error)));
    };
    const parser = new Parser({ strict: true, maxDecompressionRatio: Infinity });
    parser.on('entry', (entry: ReadEntry) => {
      try {
        take(entry);
      } catch (error) {
        fail(error);
      }
    });
    parser.on('error', (error: unknown) => fail(invalid(`is not a gzipped tar: ${messageOf(error)}`)));
    input.on('error', fail).pipe(parser.on('end', resolve));
  });
}
