import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../shell';

const SUITE = 'test/cluster';

/** Roughly how many seconds the longer files take. A wrong figure only makes the shares less even. */
const SECONDS: Record<string, number> = {
  survival: 265,
  state: 240,
  deletion: 235,
  'terraform-objects': 135,
  pools: 130,
  faults: 125,
  ports: 110,
  takeover: 105,
  kills: 75,
  split: 50,
  estate: 50,
  manual: 45,
  network: 40,
  'main-job': 40,
  flux: 30,
};
const USUAL_SECONDS = 10;

/** Deals the suite's files out to `count` clusters, so that they finish at about the same time. */
export function shares(count: number): string[][] {
  const secondsOf = (file: string): number => SECONDS[file.replace('.test.ts', '')] ?? USUAL_SECONDS;
  const files = readdirSync(join(ROOT, SUITE)).filter((file) => file.endsWith('.test.ts'));
  const dealt = Array.from({ length: count }, () => ({ seconds: 0, files: [] as string[] }));
  for (const file of files.sort((a, b) => secondsOf(b) - secondsOf(a))) {
    const lightest = dealt.reduce((a, b) => (b.seconds < a.seconds ? b : a));
    lightest.seconds += secondsOf(file);
    lightest.files.push(`${SUITE}/${file}`);
  }
  return dealt.map((share) => share.files);
}
