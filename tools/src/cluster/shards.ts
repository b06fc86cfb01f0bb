import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../shell';

const SUITE = 'test/cluster';

/** Roughly how many seconds each of the slower test files takes in CI. A wrong figure only makes the shards less even. */
const SECONDS: Record<string, number> = {
  deletion: 300,
  'terraform-objects': 220,
  takeover: 180,
  survival: 180,
  faults: 165,
  previews: 150,
  pools: 140,
  ports: 135,
  policies: 100,
  state: 75,
  downloads: 70,
  network: 70,
  flux: 60,
  estate: 55,
  kills: 50,
  'main-job': 40,
  approvers: 35,
  storage: 35,
  aws: 35,
  manual: 30,
  'stack-sets': 30,
  quota: 25,
};
const USUAL_SECONDS = 15;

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
