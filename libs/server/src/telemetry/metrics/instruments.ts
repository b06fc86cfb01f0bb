import { Counter, Gauge, Histogram, Registry } from 'prom-client';

export const SHORT_BUCKETS = [0.005, 0.025, 0.1, 0.5, 2.5, 15];
export const LONG_BUCKETS = [0.1, 0.5, 1, 2.5, 5, 15, 60, 300, 1800, 7200];

/** Creates metrics in one registry, with names that begin with `terrapulse_`. */
export class Instruments {
  readonly registry = new Registry();

  counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name: `terrapulse_${name}`, help, labelNames, registers: [this.registry] });
  }

  /**
   * Creates a counter that has a series for every combination of the labels' values, each starting at zero. Prometheus's
   * rate() cannot see the increment that creates a series.
   */
  zeroedCounter(name: string, help: string, labels: Record<string, readonly string[]>): Counter {
    const counter = this.counter(name, help, Object.keys(labels));
    let series: Record<string, string>[] = [{}];
    for (const [label, values] of Object.entries(labels))
      series = series.flatMap((others) => values.map((value) => ({ ...others, [label]: value })));
    for (const one of series) counter.inc(one, 0);
    return counter;
  }

  gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `terrapulse_${name}`, help, labelNames, registers: [this.registry] });
  }

  /** Creates a gauge without labels, whose value is read at each scrape. */
  liveGauge(name: string, help: string, read: () => number): void {
    new Gauge({
      name: `terrapulse_${name}`,
      help,
      registers: [this.registry],
      collect() {
        this.set(read());
      },
    });
  }

  /** Creates a gauge whose series are all dropped at each scrape, and then set again by `fill`. */
  labelledGauge(name: string, help: string, labelNames: string[], fill: (gauge: Gauge) => void): void {
    new Gauge({
      name: `terrapulse_${name}`,
      help,
      labelNames,
      registers: [this.registry],
      collect() {
        this.reset();
        fill(this);
      },
    });
  }

  histogram(name: string, help: string, buckets: number[], labelNames: string[] = []): Histogram {
    return new Histogram({ name: `terrapulse_${name}`, help, buckets, labelNames, registers: [this.registry] });
  }
}
