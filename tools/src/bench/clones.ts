import { randomBytes, randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import {
  parseStackSpec,
  runName,
  RUNS,
  STACKS,
  stateTargetOf,
  type Ref,
  type Resource,
  type Stack,
} from '@terrapulse/api';
import { Inputs } from '@terrapulse/inputs';
import { DEFAULT_LIMITS, LEASES, SECRETS, type Secret } from '@terrapulse/platform';
import { stateHash } from '@terrapulse/state';
import type { ClusterSite } from './cluster-site';
import { range, verify } from './figure';
import { atRest, inNamespace, readyAgain } from './site';
import { stackDraft, verifyApplied } from './workload';

/** No other text in a stored object has these in it. */
const [NAME, NAMESPACE] = ['seedstack', 'seedspace'];
const LEDGER_KEY = 'ledger.json';

/** A Stack that was really applied, and all that is stored for it but its logs, which no control plane keeps in memory. */
export interface Seed {
  stack: Stack;
  objects: Resource[];
}

export function applySeed(site: ClusterSite): Promise<Seed> {
  return inNamespace(site, { stem: NAMESPACE }, async (namespace) => {
    const ref = { namespace, name: NAME };
    const stack = await readyAgain(site, await site.store.create(STACKS, stackDraft(ref)));
    await verifyApplied(site.store, ref, 'first');
    await atRest(site, namespace);
    const objects: Resource[] = [];
    for (const { plural, apiVersion, kind } of [STACKS, RUNS, SECRETS, LEASES]) {
      // Not through the Store, which drops the managedFields that a control plane has to read past.
      const path = `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/namespaces/${namespace}/${plural}`;
      const list = await site.client.json<{ items: Resource[] }>({ method: 'GET', path, operation: `list ${plural}` });
      objects.push(...list.items.map((item) => ({ ...item, apiVersion, kind })));
    }
    return { stack, objects };
  });
}

/** The objects of a Stack named `ref` that has had the seed's Run `history` times. */
export async function cloneOf(site: ClusterSite, seed: Seed, ref: Ref, history: number): Promise<Resource[]> {
  const { metadata, spec, status } = seed.stack;
  const hashOf = ({ namespace, name }: Ref): string => stateHash({ namespace, ...stateTargetOf(name, spec) });
  const renames = [
    [status?.settled?.fingerprint ?? '', await fingerprintOf(site, seed.stack, ref)],
    [hashOf(metadata), hashOf(ref)],
    [`-${hashOf(metadata).slice(0, 6)}-state-`, `-${hashOf(ref).slice(0, 6)}-state-`],
    [metadata.namespace, ref.namespace],
    [NAME, ref.name],
  ] as const;
  const copy = (object: Resource, number: number): Resource => {
    const rename = (text: string): string =>
      renames.reduce(
        (renamed, [from, to]) => renamed.replaceAll(from, to),
        text.replaceAll(runName(NAME, 1), runName(NAME, number)),
      );
    const clone = JSON.parse(rename(JSON.stringify(object))) as Resource & Pick<Secret, 'data'>;
    const ledger = clone.data?.[LEDGER_KEY];
    if (ledger) clone.data = { [LEDGER_KEY]: btoa(rename(atob(ledger))) };
    return { ...clone, metadata: { ...clone.metadata, uid: randomUUID() } };
  };
  // Each apply leaves a Run and a version of the state.
  const isPerRun = ({ kind, metadata: { name } }: Resource): boolean => kind === 'Run' || name.includes('-state-');
  return seed.objects.flatMap((object) => {
    if (!isPerRun(object)) return copy(object, history);
    return range(history).map((index) => {
      const clone = copy(object, index + 1);
      if (clone.kind === 'Secret' && index < history - 1) clone.metadata.name += `-${index}`;
      return clone;
    });
  });
}

/** A fingerprint covers the name of the state, so each clone needs its own. */
async function fingerprintOf({ store }: ClusterSite, { spec }: Stack, stack: Ref): Promise<string> {
  const inputs = new Inputs({
    ...{ store, cacheDir: tmpdir(), excludedPaths: [], limits: DEFAULT_LIMITS, network: {}, trustsHost: false },
    ...{ secretKey: randomBytes(32), onChange: () => undefined, onWatchError: () => undefined },
  });
  const parsed = parseStackSpec(spec);
  const found = parsed.valid && (await inputs.resolve({ stack, spec: parsed.value, requests: [], upstream: [] }));
  verify(found && found.state === 'resolved', "a clone's inputs resolve");
  return found.fingerprint;
}
