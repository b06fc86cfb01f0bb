import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../shell';

const SUITE = 'test/cluster';

/** Roughly how many seconds each of the slower test files takes. A wrong figure only makes the shards less even. */
const SECONDS: Record<string, number> = {
  deletion: 345,
  takeover: 330,
  survival: 280,
  'terraform-objects': 220,
  previews: 200,
  pools: 190,
  ports: 150,
  faults: 140,
  aws: 120,
  state: 105,
  downloads: 80,
  split: 75,
  network: 70,
  'main-job': 70,
  estate: 65,
  kills: 60,
  approvers: 50,
  flux: 50,
  manual: 45,
  storage: 45,
  'user-ids': 30,
  monitoring: 30,
  quota: 30,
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
