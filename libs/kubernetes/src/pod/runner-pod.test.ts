import fc from 'fast-check';
import { expect, it } from 'vitest';
import { selects } from '@terrapulse/api';
import { overlay } from './overlay';
import { runnerPod } from './runner-pod';

const SEEDED = { seed: 9, numRuns: 200 };
const word = fc.constantFrom('a', 'b', 'c');
const OWNERS = [
  { kind: 'Run', name: 'app-1', stack: 'app' },
  { kind: 'RunnerPool', name: 'default' },
] as const;

function podOf(owner: (typeof OWNERS)[number], ofStack?: any, ofPool?: any, poolSpec: object = {}) {
  const pool: any = { podTemplate: ofPool, maxRunsPerRunner: 1, ...poolSpec };
  const request = { namespace: 'team-a', name: 'mine', templateHash: 'hash', handshakeTimeoutMs: 1000 };
  const connection = { addresses: ['gateway:9090'], port: 9090, caPem: 'ca' };
  return runnerPod({ ...request, owner, pool, spec: { podTemplate: ofStack } }, { image: 'agent' }, connection);
}

it.each(OWNERS)("lets no template change the namespace, owner or identity of a $kind's pod", (owner) => {
  const ours = OWNERS.map((each) => podOf(each).metadata).flatMap(({ labels, annotations }) =>
    Object.keys({ ...labels, ...annotations }).filter((key) => /^(terrapulse\.dev|app\.kubernetes\.io)\//.test(key)),
  );
  const other = fc.constant('other');
  const claims = (keys: string[]) => fc.dictionary(fc.constantFrom(...keys), other);
  const metadata = fc.record({
    labels: claims(ours.filter((key) => !/gateway|template/.test(key))),
    annotations: claims(ours.filter((key) => key.startsWith('terrapulse.dev/'))),
    ...{ namespace: other, name: other, generateName: other, ownerReferences: fc.constant([{ name: 'other' }]) },
  });
  const template = fc.record({ metadata, spec: claims(['hostname', 'hostnameOverride']) });
  const property = fc.property(template, template, (ofStack, ofPool) => {
    expect(podOf(owner, ofStack, ofPool)).toEqual(podOf(owner));
  });
  fc.assert(property, SEEDED);
  expect(podOf(owner, { metadata: { labels: { team: 'a' } } }).metadata.labels).toMatchObject({ team: 'a' });
});

it('overlays a template on a pod: overrides items by name, keeps the rest, and mutates neither input', () => {
  const named = <T>(item: Record<string, fc.Arbitrary<T>>) =>
    fc.uniqueArray(fc.record({ name: word, ...item }), { selector: ({ name }) => name });
  const spec = fc.record({
    containers: named({ env: named({ value: word }) }),
    nodeSelector: fc.dictionary(word, word),
  });
  const flat = ({ containers, nodeSelector }: any) => ({
    ...nodeSelector,
    ...Object.fromEntries(containers.flatMap((c: any) => c.env.map((v: any) => [`${c.name}.${v.name}`, v.value]))),
  });
  const property = fc.property(spec, spec, (base, patch) => {
    const before = JSON.stringify([base, patch]);
    const merged = overlay(base, patch);
    expect(flat(merged)).toEqual({ ...flat(base), ...flat(patch) });
    expect(overlay(merged, patch)).toEqual(merged);
    expect(JSON.stringify([base, patch])).toBe(before);
  });
  fc.assert(property, SEEDED);
});

it('matches a selector operator exactly when the opposite operator does not match', () => {
  const property = fc.property(fc.dictionary(word, word), word, word, (labels, key, value) => {
    const by = (operator: string) => selects({ matchExpressions: [{ key, operator, values: [value] }] }, labels);
    const [equal, present] = [labels[key] === value, key in labels];
    expect(['In', 'NotIn', 'Exists', 'DoesNotExist'].map(by)).toEqual([equal, !equal, present, !present]);
    expect(selects({ matchLabels: { [key]: value } }, labels)).toBe(equal);
  });
  fc.assert(property, SEEDED);
});

const runnerWith = (resources: object) => ({ spec: { containers: [{ name: 'runner', resources }] } });

it.each([
  { given: {}, requests: { memory: '768Mi', 'ephemeral-storage': '2Gi' } },
  { given: { limits: { memory: '2Gi', cpu: '50m' } }, requests: { memory: '768Mi', cpu: '50m' } },
  {
    given: { limits: { memory: '0.5Gi', 'ephemeral-storage': 1e9 } },
    requests: { memory: '0.5Gi', 'ephemeral-storage': 1e9 },
  },
  { given: { limits: { memory: '512M' }, requests: { memory: '64Mi' } }, requests: { memory: '64Mi', cpu: '100m' } },
])("requests enough for a large provider, but never more than a template's limit: $given", ({ given, requests }) => {
  expect(podOf(OWNERS[0], runnerWith(given)).spec.containers[0]!.resources?.requests).toMatchObject(requests);
});

it("bypasses a mesh on the control plane's port, as well as on the ports that a template lists", () => {
  const own = { 'traffic.sidecar.istio.io/excludeOutboundPorts': '5432', 'sidecar.istio.io/nativeSidecar': 'false' };
  expect(podOf(OWNERS[0]).metadata.annotations).toMatchObject({
    'traffic.sidecar.istio.io/excludeOutboundPorts': '9090',
    'config.linkerd.io/skip-outbound-ports': '9090',
    'sidecar.istio.io/nativeSidecar': 'true',
  });
  expect(podOf(OWNERS[0], { metadata: { annotations: own } }).metadata.annotations).toMatchObject({
    ...own,
    'traffic.sidecar.istio.io/excludeOutboundPorts': '5432,9090',
  });
});

it.each([null, { requests: null }])('requests nothing if a template sets resources to %j', (resources: any) => {
  expect(podOf(OWNERS[0], runnerWith(resources)).spec.containers[0]!.resources?.requests ?? {}).toEqual({});
});

it.each([
  { providerCache: undefined, disk: '5Gi', cacheGibibytes: 3 },
  { providerCache: { maxSize: '6Gi' }, disk: '8Gi', cacheGibibytes: 6 },
  { providerCache: { volume: { persistentVolumeClaim: { claimName: 'a' } } }, disk: '2Gi', cacheGibibytes: 10 },
])("requests disk for a reused runner's cache only if it is on the node: $providerCache", (expected) => {
  const pod = podOf(OWNERS[1], undefined, undefined, { maxRunsPerRunner: 5, providerCache: expected.providerCache });
  const { resources, env } = pod.spec.containers[0]!;
  expect(resources?.requests?.['ephemeral-storage']).toBe(expected.disk);
  expect(env).toContainEqual({ name: 'TERRAPULSE_CACHE_BYTES', value: String(expected.cacheGibibytes * 2 ** 30) });
});
