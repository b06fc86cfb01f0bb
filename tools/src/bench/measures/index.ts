import { messageOf } from '@terrapulse/text';
import type { ClusterTestbed } from '../testbeds/cluster';
import { secondsSince, type Findings, type Outcome, type Settings } from '../figure';
import { awsPods } from '../aws/many-pods';
import { awsRun, WITH_CACHE, WITH_MIRROR, WITH_NEITHER } from '../aws/one-run';
import { dashboard } from './dashboard';
import { idleAgent } from './idle-agent';
import { largeStates } from './large-states';
import { withLocalTestbed } from '../testbeds/local';
import { manyAgents } from './many-agents';
import { burst, chain } from './many-stacks';
import { freshPod, warmPool } from './one-change';
import { previewTime } from './preview';
import { runCost } from './run-cost';
import { scanTime } from './scan';
import { settled, settledWithBucket } from './settled';
import { sharedSource } from './shared-source';
import type { Testbed } from '../testbeds/testbed';
import { sizes } from './sizes';
import { driftWrites, logWrites } from './steady-writes';

const locally =
  (measure: (testbed: Testbed, settings: Settings) => Promise<Findings>) =>
  (settings: Settings): Promise<Findings> =>
    withLocalTestbed((testbed) => measure(testbed, settings));

export const LOCAL_MEASURES: Record<string, (settings: Settings) => Promise<Findings>> = {
  'warm-local': locally(warmPool),
  'burst-local': locally(burst),
  'chain-local': locally(chain),
  'idle-local': locally(idleAgent),
  preview: (settings) => withLocalTestbed((testbed) => previewTime(testbed, settings)),
  scan: (settings) => withLocalTestbed((testbed) => scanTime(testbed, settings)),
  agents: manyAgents,
  sizes,
};

/** The cluster benchmarks, in the order in which they run. */
export const CLUSTER_MEASURES: Record<string, (testbed: ClusterTestbed, settings: Settings) => Promise<Findings>> = {
  'warm-cluster': warmPool,
  fresh: freshPod,
  'burst-cluster': burst,
  'chain-cluster': chain,
  'idle-cluster': idleAgent,
  writes: runCost,
  'writes-drift': driftWrites,
  'writes-log': logWrites,
  'aws-cache': (testbed, settings) => awsRun(WITH_CACHE, testbed, settings),
  'aws-mirror': (testbed, settings) => awsRun(WITH_MIRROR, testbed, settings),
  'aws-direct': (testbed, settings) => awsRun(WITH_NEITHER, testbed, settings),
  'aws-pods': awsPods,
  'shared-source': sharedSource,
  'large-states': largeStates,
  settled,
  'settled-bucket': settledWithBucket,
  dashboard,
};

/** These benchmarks leave etcd full, so each gets a new cluster. */
export const NEEDS_OWN_CLUSTER = ['large-states', 'settled', 'settled-bucket', 'dashboard'];

/** Runs a benchmark. A failure becomes a FAILED outcome, so that the other benchmarks still run. */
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
