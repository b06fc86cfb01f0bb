import { readdir, readFile } from 'node:fs/promises';
import { median, sum, TICKS_PER_SECOND, verify, type Detail } from './figure';
import { digits } from './report';

/** By command line, on either platform. It takes the machine to run no other installation. */
const PROGRAMS = {
  'control plane': /cli\/main\.js\0serve\0|^node\0.*\/opt\/terrapulse\/main\.js\0$/,
  agents: /apps\/agent\/main\.js\0$|^\/opt\/terrapulse\/lib\/ld\.so\0.*\/main\.js\0$/,
  'API server and etcd': /^[^\0]*\b(kube-apiserver|etcd)\0/,
};
const ENGINES = 'engines';
const MACHINE = 'whole machine';

/** Seconds of CPU, by who used them. */
export type CpuUse = Record<string, number>;

/** The programs must outlive `work`. What an agent's children used counts once they have ended. */
export async function withCpu<T>(work: () => Promise<T>): Promise<{ result: T; cpu: CpuUse }> {
  const before = await usedSoFar();
  const result = await work();
  const after = Object.entries(await usedSoFar());
  return { result, cpu: Object.fromEntries(after.map(([name, seconds]) => [name, seconds - (before[name] ?? 0)])) };
}

export function cpuProfile(title: string, stacks: number, sides: { baseline: CpuUse[]; product: CpuUse[] }): Detail {
  for (const name of [ENGINES, 'agents', 'control plane'])
    verify(
      sides.product.every((use) => (use[name] ?? 0) > 0),
      `the CPU of the ${name} was found`,
    );
  const each = (samples: CpuUse[], name: string): string =>
    digits((median(samples.map((sample) => sample[name] ?? 0)) * 1000) / stacks);
  const names = [ENGINES, ...Object.keys(PROGRAMS), MACHINE].filter((name) => sides.product.some((use) => use[name]));
  const table = [
    [...names, `${MACHINE}, by hand`],
    [...names.map((name) => each(sides.product, name)), each(sides.baseline, MACHINE)],
  ];
  return { title, text: 'Median milliseconds of CPU for each Stack:', table };
}

/** The fields are those of proc_stat(5) and proc_pid_stat(5). */
async function usedSoFar(): Promise<CpuUse> {
  const used: CpuUse = {};
  const add = (name: string, ticks: (string | undefined)[]): void => {
    used[name] = (used[name] ?? 0) + sum(ticks.map(Number)) / TICKS_PER_SECOND;
  };
  const [, user, nice, system, , , irq, softirq] = (await readFile('/proc/stat', 'utf8')).split(/\s+/);
  add(MACHINE, [user, nice, system, irq, softirq]);
  for (const pid of (await readdir('/proc')).filter((name) => /^\d+$/.test(name))) {
    const read = (file: string): Promise<string> => readFile(`/proc/${pid}/${file}`, 'utf8').catch(() => '');
    const [command, stat] = await Promise.all([read('cmdline'), read('stat')]);
    const [name] = Object.entries(PROGRAMS).find(([, pattern]) => pattern.test(command)) ?? [];
    if (!name || !stat) continue;
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    add(name, fields.slice(11, 13));
    if (name === 'agents') add(ENGINES, fields.slice(13, 15));
  }
  return used;
}
