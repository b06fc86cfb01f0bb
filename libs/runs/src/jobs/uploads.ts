import { stackOf, type Run, type RunStatus } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { refuseNewer, unlessNamespaceGone, type Limits } from '@terrapulse/platform';
import type { JobSettings } from '@terrapulse/protocol';
import type { UploadSlot, UploadSlots } from '@terrapulse/runners';
import { Applies, hasMoreValuesThan, keepStateBeforeEdit, type States, type StateWriter } from '@terrapulse/state';
import { bytesOf, contentOf, type Content, type RunFiles } from '@terrapulse/storage';
import { MASK } from '@terrapulse/text';
import { parseResourceList } from '../progress/resource-list';

export interface UploadResources {
  files: RunFiles;
  states: States;
  limits: Limits;
}

/**
 * Everything that is needed to store an apply's state. These fields are signed into the delivery token, which the
 * runner presents when it uploads the state. A token can outlive an upgrade, so later releases must be able to read
 * these fields.
 */
export interface DeliveryClaims extends StateWriter {
  /** True if Terrapulse stores the state, and false if the module's own backend does. */
  managed: boolean;
}

/**
 * The control plane refuses to parse an upload with more JSON values than this, because a parsed value takes far more
 * memory than its text.
 */
const MAX_PARSED_VALUES = 1_000_000;
/**
 * The size limit of outputs, as a share of the limit `planBytes`. The share is small because outputs need a parser that
 * does not round numbers, and that parser takes 35 bytes of heap for each byte of a string.
 */
const OUTPUTS_SHARE_OF_PLAN = 1 / 16;
/** The memory that parsing needs for each byte of JSON, counting the bytes, the decoded text and the parsed value. */
export const PARSED_BYTES_PER_BYTE = 6;

/** Returns the slots to which a plan uploads its results. A slot is a named upload, with a function that stores it. */
export function planSlots(run: Run, settings: JobSettings, resources: UploadResources): UploadSlots {
  const { files, limits } = resources;
  const maxBytes = limits.planBytes;
  const storeJson = (content: Content): Promise<void> => unlessNamespaceGone(files.putKept(run, 'json-plan', content));
  return {
    plan: { maxBytes, store: (content) => files.snapshots.putPlan(run.metadata, content) },
    ...(settings.keepJsonPlan && { jsonPlan: { maxBytes, store: storeJson } }),
    ...resultSlots(run, settings, resources),
  };
}

export function policyInputSlot(run: Run, { files, limits }: UploadResources): UploadSlot {
  return { maxBytes: limits.planBytes, store: (packed) => files.snapshots.putPolicyInput(run.metadata, packed) };
}

/**
 * Returns the slot for the plan's text. The agent has masked the secrets that it knows. `withheld` lists secrets that
 * the state may contain but that the runner was not told, so they are masked here.
 */
export function readablePlanSlot(run: Run, withheld: string[], { files, limits }: UploadResources): UploadSlot {
  const store = (content: Content): Promise<void> => files.readable.putPlan(run, content);
  if (withheld.length === 0) return { maxBytes: limits.planBytes, store };
  const forms = withheld.flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
  return inMemory(limits.planBytes, async (text) => {
    const masked = forms.reduce((rest, secret) => rest.replaceAll(secret, MASK), text.toString());
    await store(await contentOf(Buffer.from(masked)));
  });
}

/** Returns the slots for outputs and the inventory, which both a plan and an apply may upload. */
export function resultSlots(run: Run, settings: JobSettings, resources: UploadResources): UploadSlots {
  const { files, limits } = resources;
  // A drift check passes no start time, so that outputs which have not changed are not written again.
  const startedAt = run.status?.trigger === 'Drift' ? undefined : run.status?.startedAt;
  const outputs = inMemory(maxOutputsBytes(limits), (json) =>
    unlessNamespaceGone(files.putOutputs(stackOf(run), parseable(json, 'outputs'), startedAt)),
  );
  const inventory = inMemory(limits.planBytes, async (json) =>
    unlessNamespaceGone(files.putKept(run, 'inventory', await contentOf(parseable(json, 'inventory')))),
  );
  return { outputs, ...(settings.keepInventory && { inventory }) };
}

export function maxOutputsBytes({ planBytes }: Limits): number {
  return Math.ceil(planBytes * OUTPUTS_SHARE_OF_PLAN);
}

/** Returns the slot for the full list of an apply's resources. */
export function resourceListSlot(run: Run, status: RunStatus, { files, limits }: UploadResources): UploadSlots {
  const assignedAt = Date.parse(status.job?.assignedAt ?? status.startedAt);
  const store = (json: Buffer): Promise<void> =>
    unlessNamespaceGone(files.readable.putResources(run, parseResourceList(parseable(json, 'resources'), assignedAt)));
  return { resources: { ...inMemory(limits.planBytes, store), neverWaits: true } };
}

/** Returns a slot that reads the whole upload into memory before it calls `store`. */
export function inMemory(maxBytes: number, store: (content: Buffer) => Promise<void>): UploadSlot {
  return { maxBytes, memoryPerByte: PARSED_BYTES_PER_BYTE, store: async (content) => store(await bytesOf(content)) };
}

/**
 * Returns the slot for a late upload, which is an apply's state that arrives when the control plane no longer has the
 * apply's job in memory. `delivery` is the `DeliveryClaims` from the runner's token, as JSON. A late upload is checked
 * like any other write of the state, and is refused if the apply has already been recorded as ended.
 */
export function lateUploads(states: States, delivery: string): UploadSlots {
  const { format, ...claims } = JSON.parse(delivery) as DeliveryClaims & { format?: number };
  refuseNewer('delivery', format, 'The delivery token');
  return stateSlots(states, claims);
}

/**
 * Returns the slot for an apply's state. If Terrapulse stores the state, the slot is `state`. If the module's own
 * backend does, the slot is `rescuedState`, which receives a state that the engine failed to write to that backend.
 */
export function stateSlots(states: States, { managed, ...writer }: DeliveryClaims): UploadSlots {
  const applies = new Applies(states);
  if (managed) return { state: { store: (content, sequence) => applies.write(writer, content, sequence) } };
  const why = "The engine could not write it to the module's backend.";
  return {
    rescuedState: { store: (content, sequence) => applies.saveUnwritten(writer, content, { sequence, why, managed }) },
  };
}

export function stateBeforeEditSlot(states: States, writer: StateWriter): UploadSlots {
  return { stateBeforeEdit: { store: (content) => keepStateBeforeEdit(states, writer, content) } };
}

export function parseable(json: Buffer, what: string): Buffer {
  if (!hasMoreValuesThan(json, MAX_PARSED_VALUES)) return json;
  throw new FailureError('LimitExceeded', {
    stage: 'outputs',
    message: `There are more than ${MAX_PARSED_VALUES.toLocaleString('en')} JSON values in the ${what}.`,
    hint: 'Give the module smaller outputs, or split it.',
  });
}
