// Counts the downloads from the registry when twenty fresh pods need the AWS provider at once, with the mirror and no
// provider cache. Then stops the registry, and runs twenty more.
import { findCondition, STACKS, type Stack } from '@terrapulse/api';
import { range, scaled, secondsSince, until, type Findings, type Settings } from '../figure';
import type { ClusterTestbed } from '../testbeds/cluster';
import { inNamespace } from '../testbeds/testbed';
import { AwsByHand } from './by-hand';
import { awsStack, withFakeAws } from './workload';

/** A module that calls AWS through the provider, and changes nothing. */
const MODULE = 'variable "round" {}\ndata "aws_caller_identity" "current" {}\n';
/** With the default CPU request, a node with two cores has room for only 15 runners. */
const RUNNER = { podTemplate: { spec: { containers: [{ name: 'runner', resources: { requests: { cpu: '50m' } } }] } } };

interface Burst {
  seconds: number;
  /** The most runner pods that were running at one time. */
  mostAtOnce: number;
  /** The failure of each Stack whose first Run did not succeed. */
  failures: string[];
}

export function awsPods(testbed: ClusterTestbed, settings: Settings): Promise<Findings> {
  const count = scaled(20, settings);
  return withFakeAws(testbed, async (aws) => {
    const { lockFile } = await AwsByHand.prepare(testbed, aws);
    await aws.configure({ mirror: true });
    const burst = (): Promise<Burst> =>
      inNamespace(testbed, { prefix: 'aws-pods' }, async (namespace) => {
        const drafts = range(count).map((n) =>
          awsStack({ namespace, name: `s${n}` }, aws, { module: MODULE, lockFile }),
        );
        const startedAt = performance.now();
        await Promise.all(
          drafts.map((draft) => testbed.store.create(STACKS, { ...draft, spec: { ...draft.spec, runner: RUNNER } })),
        );
        return { ...(await waitForPlans(testbed, namespace)), seconds: secondsSince(startedAt) };
      });
    const before = aws.origin.downloads.length;
    const withOrigin = await burst();
    const downloads = aws.origin.downloads.length - before;
    if (downloads === 0) throw new Error('The registry saw no download, so the pods got their provider elsewhere.');
    aws.origin.stop();
    const bursts = { 'registry up': withOrigin, 'registry down': await burst() };
    return {
      figures: [
        {
          name: `Downloads from the registry for ${count} fresh pods with the AWS provider`,
          unit: '',
          samples: [downloads],
          target: { type: 'at-most', limit: 1 },
        },
        ...Object.entries(bursts).map(([name, { failures }]) => ({
          name: `Failed plans, ${name}`,
          unit: '' as const,
          samples: [failures.length],
          target: { type: 'never' as const },
        })),
      ],
      details: Object.entries(bursts).map(([title, { seconds, mostAtOnce, failures }]) => ({
        title: `${count} fresh pods, ${title}`,
        text: [`${mostAtOnce} pods ran at once, and all ended within ${Math.round(seconds)} s.`, ...failures].join(' '),
      })),
    };
  });
}

/** Waits until every Stack in the namespace has planned or failed. */
async function waitForPlans(testbed: ClusterTestbed, namespace: string): Promise<Omit<Burst, 'seconds'>> {
  const failures = new Map<string, string>();
  let mostAtOnce = 0;
  const hasEnded = ({ metadata, status }: Stack): boolean => {
    if (status?.retry ?? status?.failure?.terminal) failures.set(metadata.name, status.failure?.message ?? '');
    return failures.has(metadata.name) || findCondition(status, 'Ready')?.status === 'True';
  };
  const haveAllEnded = async (): Promise<boolean> => {
    const running = (await testbed.pods({ namespace })).filter(({ status }) => status?.phase === 'Running');
    mostAtOnce = Math.max(mostAtOnce, running.length);
    return (await testbed.store.list(STACKS, { namespace })).map(hasEnded).every(Boolean);
  };
  await until('every Stack to plan', haveAllEnded, 2000);
  return { mostAtOnce, failures: [...failures.values()] };
}
