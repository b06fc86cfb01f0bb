import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../shell';

const SUITE = 'test/cluster';

/** Roughly how many seconds each of the slower test files takes in CI. A wrong figure only makes the shards less even. */
const SECONDS: Record<string, number> = {
  deletion: 230,
  takeover: 170,
  'terraform-objects': 170,
  survival: 145,
  faults: 130,
  previews: 115,
  network: 90,
  policies: 100,
  pools: 90,
  downloads: 85,
  'shared-dashboard': 60,
  state: 70,
  ports: 70,
  estate: 55,
  kills: 50,
  monitoring: 45,
  approvers: 45,
  'main-job': 45,
  aws: 40,
  storage: 40,
  flux: 40,
  'user-ids': 40,
  dashboard: 30,
  review: 30,
  manual: 30,
  quota: 25,
};
const USUAL_SECONDS = 10;

/**
 * Splits the cluster suite's files into `count` shards, one for each cluster. The shards take about the same time to
 * run.
 */
export function shardFiles(count: number): string[][] {
  const secondsOf = (file: string): number => SECONDS[file.replace('.test.ts', '')] ?? USUAL_SECONDS;
  const files = readdirSync(join(ROOT, SUITE)).filter((file) => file.endsWith('.test.ts'));
  const shards = Array.from({ length: count }, () => ({ seconds: 0, files: [] as string[] }));
  for (const file of files.sort((a, b) => secondsOf(b) - secondsOf(a))) {
    const lightest = shards.reduce((a, b) => (b.seconds < a.seconds ? b : a));
    lightest.seconds += secondsOf(file);
    lightest.files.push(`${SUITE}/${file}`);
  }
  return shards.map((shard) => shard.files);
}
