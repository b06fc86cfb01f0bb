import { mkdir, readdir } from 'node:fs/promises';
import { capture, oneAtATime, succeeds, which } from './shell';

/** Why this machine cannot make namespaces and images by itself, if it cannot. */
export function hostLimitation(): string | undefined {
  if (process.platform !== 'linux') return `this is ${process.platform}, not Linux`;
  if (process.getuid?.() !== 0) return 'it needs root, to make network and mount namespaces';
  if (process.arch !== 'x64') return `conda-forge has no Kubernetes server or buildah package for ${process.arch}`;
  return undefined;
}

const inTurn = oneAtATime();
let updated: Promise<unknown> | undefined;

async function aptGet(args: string[], cwd?: string): Promise<void> {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  // One unreachable third-party list is no reason to stop. What we need fails by name below.
  await (updated ??= succeeds('apt-get', ['update', '-qq'], { env }));
  await inTurn('apt-get', ['-y', '-qq', ...args], { env, ...(cwd && { cwd }) });
}

/** Installs the Debian packages of those programs that are not on PATH. */
export async function ensurePrograms(packageOf: Record<string, string>): Promise<void> {
  const missing = Object.entries(packageOf).flatMap(([program, name]) => (which(program) ? [] : [name]));
  if (missing.length === 0) return;
  console.error(`Installing ${missing.join(', ')} with apt-get…`);
  await aptGet(['install', '--no-install-recommends', ...missing]);
}

/** Unpacks packages into `dir`/root without installing them, so that the machine gets none of their services. */
export async function unpackDebs(packages: string[], dir: string): Promise<void> {
  await mkdir(dir, { recursive: true });
  await aptGet(['download', ...packages], dir);
  for (const deb of await readdir(dir)) await capture('dpkg', ['--extract', deb, 'root'], { cwd: dir });
}
