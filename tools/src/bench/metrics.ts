import { sum, verify } from './figure';

/** Adds up the series of a metric in Prometheus' text format. Each label's pattern must match its whole value. */
export function total(text: string, metric: string, labels: Record<string, string> = {}): number {
  // A metric may have no series yet. One that is not even declared was renamed, and must not pass for zero.
  verify(text.includes(`# TYPE ${metric.replace(/_count$/, '')} `), `there is a metric ${metric}`);
  const patterns = Object.entries(labels).map(([name, value]) => new RegExp(`[{,]${name}="(${value})"`));
  const series = text
    .split('\n')
    .filter((line) => line.startsWith(`${metric}{`) || line.startsWith(`${metric} `))
    .filter((line) => patterns.every((pattern) => pattern.test(line)));
  return sum(series.map((line) => Number(line.slice(line.lastIndexOf(' ')))));
}

export async function scrape(address: string): Promise<string> {
  return (await fetch(`http://${address}/metrics`, { signal: AbortSignal.timeout(30_000) })).text();
}
