import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { hasScanned, STACK_SETS, STACKS, type StackSetSpecInput } from '@terrapulse/api';
import { range, scaled, secondsSince, until, verify, type Findings, type Settings } from '../figure';
import type { LocalTestbed } from '../testbeds/local';

const MODULES = 50;
const MAX_SCAN_SECONDS = 10;
/** A heartbeat that is a second late is still far within the default timeout of 15 s. */
const MAX_PAUSE_MS = 1000;
const PROBE_INTERVAL_MS = 10;

/** Times a StackSet's first scan of a git repository with 2,000 roots, and the longest pause of the control plane. */
export async function scanTime(testbed: LocalTestbed, settings: Settings): Promise<Findings> {
  const roots = scaled(2000, settings);
  const scans: Sample[] = [];
  for (const round of range(settings.samples ?? 5)) {
    const url = await createRepository(testbed, roots, round);
    scans.push(await timeSet(testbed, roots, { source: { git: { url } }, dryRun: true }));
  }
  const url = await createRepository(testbed, roots, -1);
  const whole = await timeSet(testbed, roots, { source: { git: { url } }, template: { spec: { suspend: true } } });
  const pause = { unit: 'ms', target: { type: 'always-under', limit: MAX_PAUSE_MS } } as const;
  return {
    figures: [
      {
        name: `Fetch and scan ${roots} roots (local)`,
        unit: 's',
        samples: scans.map(({ seconds }) => seconds),
        target: { type: 'under', limit: MAX_SCAN_SECONDS },
      },
      { name: 'Longest pause of the control plane in a scan', samples: scans.map(({ pauseMs }) => pauseMs), ...pause },
      { name: `The same, and create ${roots} suspended Stacks`, unit: 's', samples: [whole.seconds] },
      { name: 'Longest pause while it creates them', samples: [whole.pauseMs], ...pause },
    ],
    details: [],
  };
}

interface Sample {
  seconds: number;
  pauseMs: number;
}

/** Heartbeats and HTTP share the control plane's event loop, so the slowest reply to a probe bounds a heartbeat's delay. */
async function timeSet(testbed: LocalTestbed, roots: number, spec: StackSetSpecInput): Promise<Sample> {
  const { store, webhook } = testbed;
  const metadata = { namespace: await testbed.newNamespace('scan'), name: 'set' };
  const done = new AbortController();
  let pauseMs = 0;
  const probing = (async () => {
    while (!done.signal.aborted) {
      const sentAt = performance.now();
      await (await fetch(new URL('/healthz', webhook.url))).text();
      pauseMs = Math.max(pauseMs, performance.now() - sentAt);
      await delay(PROBE_INTERVAL_MS);
    }
  })();
  const startedAt = performance.now();
  await store.create(STACK_SETS, { metadata, spec });
  const { status } = await until('the scan', async () => {
    const set = await store.get(STACK_SETS, metadata);
    return set && hasScanned(set) && set;
  }).finally(() => done.abort());
  const seconds = secondsSince(startedAt);
  await probing;
  const watched = status?.changes?.[0]?.watchPaths ?? (await store.list(STACKS, metadata))[0]?.spec.watchPaths;
  verify(status?.stacks === roots && watched?.length === 2, 'the set finds every root, and the modules that it calls');
  await store.delete(STACK_SETS, metadata);
  return { seconds, pauseMs };
}

/** Every file that has to be parsed differs between roots and rounds, so that no cached result is used. */
async function createRepository(testbed: LocalTestbed, roots: number, round: number): Promise<string> {
  const dir = join(testbed.home, `monorepo${round}`);
  const call = (source: string, name: string): string =>
    `module "app" {\n  source = "${source}"\n  name   = "${name}-${round}"\n  size   = var.size\n  tags   = { team = "a", env = "b" }\n}\n`;
  const variables = 'variable "size" {\n  type    = number\n  default = 1\n}\n';
  const files: [string, string][] = [
    ['shared/base/main.tf', variables],
    ...range(MODULES).map((index): [string, string] => [`shared/m${index}/main.tf`, call('../base', `m${index}`)]),
    ...range(roots).flatMap((index): [string, string][] => {
      const root = `envs/team${index % 40}/app${index}`;
      return [
        [`${root}/main.tf`, call(`../../../shared/m${index % MODULES}`, root)],
        [`${root}/outputs.tf`, `output "id${index}_${round + 1}" {\n  value = module.app.id\n}\n`],
        [`${root}/variables.tf`, variables],
        [`${root}/terraform.tfvars`, `size = ${index}\n`],
      ];
    }),
  ];
  for (const [path, text] of files) {
    await mkdir(dirname(join(dir, path)), { recursive: true });
    await writeFile(join(dir, path), text);
  }
  const commit = 'git -c user.name=bench -c user.email=bench@example.com -c gc.auto=0 commit -qm roots';
  await testbed.shell(`cd ${dir} && git init -q -b main && git add . && ${commit}`);
  return dir;
}
