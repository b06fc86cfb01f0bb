import { buffer } from 'node:stream/consumers';
import {
  keyOf,
  NOTIFIERS,
  parseStackSpec,
  POLICIES,
  RUNNER_POOLS,
  RUNS,
  sha256,
  STACK_SETS,
  STACKS,
  stateTargetOf,
} from '@terrapulse/api';
import { RecordFile } from '@terrapulse/notifiers';
import { CONFIG_MAPS, LEASES, SECRETS, type Store } from '@terrapulse/platform';
import { Coverage, readPolicyInput } from '@terrapulse/policies';
import { identityOf, layoutOf, openStates, readLock } from '@terrapulse/state';
import { Blobs, bytesOf, RunFiles, type Snapshot } from '@terrapulse/storage';
import { NAMESPACE } from './scenario';

export const BYTE_TYPES = [SECRETS, CONFIG_MAPS, LEASES];
export const OUR_TYPES = [STACKS, RUNS, RUNNER_POOLS, STACK_SETS, POLICIES, NOTIFIERS];
/** Objects in the namespace that belong to the user or to Kubernetes, so Terrapulse need not read them. */
const NOT_OURS = ['Secret release/input', 'Secret release/app-outputs', 'ConfigMap release/kube-root-ca.crt'];

export async function objectsIn(store: Store): Promise<any[]> {
  const lists = [...BYTE_TYPES, ...OUR_TYPES].map((type: any) => store.list(type, { namespace: NAMESPACE }));
  return (await Promise.all(lists)).flat();
}

export const nameOf = ({ kind, metadata }: any) => `${kind} ${keyOf(metadata)}`;

const digest = (content: Buffer | string | undefined) => content && `${content.length} ${sha256(content)}`;

/**
 * Reads everything that is stored for these Stacks and Runs, with the product's own code. In the result, `contents` is
 * the data that was read, and `unread` lists the stored objects that the code never asked for.
 */
export async function openAll(real: Store, objects: any[]) {
  const read = new Set(NOT_OURS);
  const store = new Proxy(real, {
    get: (target: any, verb) => (type: any, ref: any) => {
      if (verb === 'get') read.add(nameOf({ kind: type.kind, metadata: ref }));
      return target[verb](type, ref);
    },
  });
  const contents: Record<string, any> = {};
  for (const object of objects) {
    if (object.kind === 'Stack') contents[nameOf(object)] = await openStack(store, object);
    if (object.kind === 'Run') contents[nameOf(object)] = await openRun(store, object);
    if (object.kind === 'Policy') contents[nameOf(object)] = await openPolicy(store, object);
    if (object.kind === 'Notifier') contents[nameOf(object)] = await openNotifier(store, object);
  }
  const stored = objects.filter(({ kind }) => BYTE_TYPES.some((type) => type.kind === kind)).map(nameOf);
  return { contents: JSON.parse(JSON.stringify(contents)), unread: stored.filter((name) => !read.has(name)) };
}

async function openStack(store: Store, { metadata, spec }: any) {
  const [files, { stored, ledgers, history, record }] = [new RunFiles(store), openStates(store)];
  const id = { namespace: NAMESPACE, ...stateTargetOf(metadata.name) };
  const state = await stored.read(id);
  const versions = [];
  for (const version of await history.list(id))
    versions.push({ ...version, content: digest(await history.read(version)) });
  const applies = [];
  for await (const page of record.read(metadata)) applies.push(...page);
  const lineage = state && identityOf(state).lineage;
  return {
    applies,
    stateMasks: lineage && (await files.masks.ofState(NAMESPACE, lineage, [])),
    validSpec: parseStackSpec(spec).valid,
    ledger: await ledgers.read(metadata),
    state: state && { ...identityOf(state), content: digest(state) },
    lock: (await readLock(store, layoutOf(id))) ?? 'free',
    versions,
    applied: await openSnapshot(await files.snapshots.getKept(metadata)),
    outputs: digest(await files.getOutputs(metadata)),
    masks: digest(
      await new Blobs(store).get({
        namespace: NAMESPACE,
        name: `terrapulse-${metadata.name}-masks`,
        visibility: 'secret',
      }),
    ),
    jsonPlan: digest(await files.getKept(metadata, 'json-plan')),
    inventory: digest(await files.getKept(metadata, 'inventory')),
  };
}

async function openSnapshot(snapshot: Snapshot | undefined) {
  return snapshot && { ...snapshot.header, source: digest(await bytesOf((await snapshot.openSource())!)) };
}

async function openRun(store: Store, run: any) {
  const files = new RunFiles(store);
  const whole = async (log: ReturnType<RunFiles['readable']['log']>) => {
    const pieces = [];
    for await (const { bytes } of log.read()) pieces.push(bytes);
    return digest(Buffer.concat(pieces));
  };
  const plan = await files.snapshots.openPlan(run.metadata);
  const packed = await files.snapshots.openPolicyInput(run.metadata);
  const input = packed && (await readPolicyInput(packed, { maxBytes: Infinity, hasPlan: true }));
  return {
    policyInput: input && { ...input, plan: digest(await buffer(input.plan!())) },
    snapshot: await openSnapshot(await files.snapshots.get(run.metadata)),
    savedPlan: digest(plan && (await bytesOf(plan))),
    readablePlan: digest(await files.readable.getPlan(run)),
    log: await whole(files.readable.log(run)),
    journal: await whole(files.readable.journal(run)),
  };
}

/** Returns which of two Stacks the Policy covers although their labels do not match. Only `app` has ever matched. */
async function openPolicy(store: Store, policy: any) {
  const stacks = ['app', 'never'].map((name) => ({ namespace: NAMESPACE, name, labels: { unprotected: 'true' } }));
  return new Coverage(store, 'terrapulse-system').select(policy, stacks, async () => ({}));
}

/** A restore gives a Notifier a new uid, and it then starts afresh. So the uid that its record names is used here. */
async function openNotifier(store: Store, notifier: any) {
  const { namespace, name } = notifier.metadata;
  const owners = (await store.get(CONFIG_MAPS, { namespace, name: `terrapulse-${name}-notifier` }))?.metadata
    .ownerReferences;
  return new RecordFile(store, { ...notifier, metadata: { namespace, name, uid: owners?.[0]?.uid } }).read();
}
