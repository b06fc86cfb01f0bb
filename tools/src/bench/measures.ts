import { messageOf } from '@terrapulse/api';
import type { ClusterSite } from './cluster-site';
import { secondsSince, type Findings, type Outcome, type Settings } from './figure';
import { idleAgent } from './idle-agent';
import { withLocalSite } from './local-site';
import { manyAgents } from './many-agents';
import { burst, chain } from './many-stacks';
import { freshPod, warmPool } from './one-change';
import { runCost } from './run-cost';
import { settled } from './settled';
import type { Site } from './site';
import { sizes } from './sizes';

const locally =
  (measure: (site: Site, settings: Settings) => Promise<Findings>) =>
  (settings: Settings): Promise<Findings> =>
    withLocalSite((site) => measure(site, settings));

export const LOCAL_MEASURES: Record<string, (settings: Settings) => Promise<Findings>> = {
  'warm-local': locally(warmPool),
  'burst-local': locally(burst),
  'chain-local': locally(chain),
  'idle-local': locally(idleAgent),
  agents: manyAgents,
  sizes,
};

/** In the order in which they run. `settled` is last, because it leaves its Stacks behind. */
export const CLUSTER_MEASURES: Record<string, (site: ClusterSite, settings: Settings) => Promise<Findings>> = {
  'warm-cluster': warmPool,
  fresh: freshPod,
  'burst-cluster': burst,
  'chain-cluster': chain,
  'idle-cluster': idleAgent,
  writes: runCost,
  settled,
};

/** Too slow for every run, so they run only when they are named. */
export const ON_REQUEST = ['burst-cluster', 'chain-cluster'];

/** One measure's failure does not cost the others their figures. */
export async function attempt(measure: string, take: () => Promise<Findings>): Promise<Outcome> {
  console.error(`Measuring ${measure}…`);
  const startedAt = performance.now();
  try {
    const findings = await take();
    return { measure, seconds: secondsSince(startedAt), state: 'measured', ...findings };
  } catch (error) {
    console.error(messageOf(error));
    return { measure, seconds: secondsSince(startedAt), state: 'FAILED', why: messageOf(error) };
  }
}
