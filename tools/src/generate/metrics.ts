import { MirrorMetrics } from '@terrapulse/mirror';
import { Metrics } from '@terrapulse/server';
import { MemoryBudget } from '@terrapulse/storage';
import { code, page, table } from './markdown';

export function metricsReference(): string {
  const metrics = new Metrics({ version: '', leader: () => undefined, memory: new MemoryBudget() }).describe();
  return page('Metrics', [
    "The control plane serves these metrics at `/metrics`. It also serves Node.js's standard metrics, whose names begin with `terrapulse_process_` or `terrapulse_nodejs_`. No label contains the name of an object.",
    tableOf(metrics),
    '## The mirror',
    'The [mirror](../downloads.md#the-mirror) serves these metrics on its own port 8080. Under `terrapulse serve`, they are at `/metrics` with the others.',
    tableOf(new MirrorMetrics().registry.getMetricsAsArray() as unknown as Description[]),
  ]);
}

type Description = ReturnType<Metrics['describe']>[number];

function tableOf(metrics: Description[]): string {
  return table(
    ['Name', 'Type', 'Labels', 'Meaning'],
    metrics.map(({ name, type, labelNames, help }) => [code(name), type, labelNames.join(', '), help]),
  );
}
