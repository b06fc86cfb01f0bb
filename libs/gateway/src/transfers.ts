import { Readable, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { status, type ServerReadableStream, type ServerWritableStream } from '@grpc/grpc-js';
import { failure, FailureError, formatBytes, messageOf, type Failure } from '@terrapulse/api';
import { concatInSlices } from '@terrapulse/platform';
import {
  FrameAssembler,
  Slot,
  toFrames,
  TransferError,
  type AppendRequest,
  type AppendResponse,
  type DownloadRequest,
  type DownloadResponse,
  type UploadRequest,
  type UploadResponse,
} from '@terrapulse/protocol';
import type { AgentLink } from './agent-link';
import { encodeDoubts, encodeInputs } from './assignment';
import type { Job, SlotName, UploadSlot, UploadSlots } from './job';
import { Refusal } from './refusal';

const SLOT_NAMES: Partial<Record<Slot, SlotName>> = {
  [Slot.SOURCE]: 'source',
  [Slot.VARIABLES]: 'variables',
  [Slot.INPUTS]: 'inputs',
  [Slot.STATE]: 'state',
  [Slot.PLAN]: 'plan',
  [Slot.READABLE_PLAN]: 'readablePlan',
  [Slot.OUTPUTS]: 'outputs',
  [Slot.RESCUED_STATE]: 'rescuedState',
  [Slot.REPAIRS]: 'repairs',
  [Slot.JSON_PLAN]: 'jsonPlan',
  [Slot.INVENTORY]: 'inventory',
  [Slot.MASKS]: 'masks',
  [Slot.DOUBTS]: 'doubts',
  [Slot.RESOURCES]: 'resources',
};

export async function download(
  link: AgentLink,
  call: ServerWritableStream<DownloadRequest, DownloadResponse>,
): Promise<void> {
  const { jobId, slot, lineage = '' } = call.request;
  const job = jobOf(link, jobId);
  const slots = {
    ...job.downloads,
    inputs: () => Promise.resolve(encodeInputs(job)),
    ...(job.doubts && { doubts: () => encodeDoubts(job) }),
  };
  const read = granted<(lineage: string) => Promise<Buffer | undefined>>(slots, slot);
  const content = await throughStore(link, () => read(lineage));
  await pipeline(Readable.from(responsesOf(content)), call as Writable);
}

/** One at a time, because each frame is hashed as it is cut. */
function* responsesOf(content: Buffer | undefined): Generator<DownloadResponse> {
  for (const frame of toFrames(content)) yield { frame };
}

/** Where an upload goes. */
export interface Receiver {
  /** Unset for an apply that no Run is following, or none yet. */
  link?: AgentLink;
  /** Throws a Refusal unless that is the caller's job. */
  slotsOf(jobId: string): UploadSlots;
}

export function linkReceiver(link: AgentLink): Receiver {
  return { link, slotsOf: (jobId) => jobOf(link, jobId).uploads };
}

export function lateReceiver(slots: UploadSlots): Receiver {
  return { slotsOf: () => slots };
}

type UploadCall = ServerReadableStream<UploadRequest, UploadResponse>;

interface Received {
  jobId: string;
  sequence: number;
  slot: UploadSlot;
  frames: FrameAssembler;
}

/** `memoryBytes` bounds a slot that has no limit of its own. */
export async function upload(receiver: Receiver, call: UploadCall, memoryBytes: number): Promise<UploadResponse> {
  const { link } = receiver;
  const received = await receive(receiver, call, memoryBytes);
  const pieces = received?.frames.finishInPieces();
  if (!received || !pieces) throw new Refusal(status.INVALID_ARGUMENT, 'the upload holds nothing');
  const { jobId, sequence, slot } = received;
  const store = async (): Promise<void> => {
    // Emptied, so that the content is in memory only once while it is stored.
    const content = await concatInSlices(pieces.splice(0));
    // The job may have been released, or the agent may have moved on to newer content, while this waited.
    receiver.slotsOf(jobId);
    if (call.cancelled) throw new Refusal(status.CANCELLED, 'the agent gave this upload up');
    await slot.store(content, sequence).catch(retryIfStoreFailed);
  };
  await (link ? link.inTurn(() => throughStore(link, store)) : throughStore(undefined, store));
  return {};
}

async function receive(receiver: Receiver, call: UploadCall, memoryBytes: number): Promise<Received | undefined> {
  const requests = call.iterator({ destroyOnReturn: false }) as AsyncIterable<UploadRequest>;
  let received: Received | undefined;
  try {
    for await (const { jobId, slot: wanted, sequence, frame } of requests) {
      if (!received) {
        const slot = granted(receiver.slotsOf(jobId), wanted);
        received = { jobId, sequence, slot, frames: new FrameAssembler(slot.maxBytes ?? memoryBytes) };
      }
      received.frames.add(frame);
    }
    return received;
  } catch (error) {
    if (!(error instanceof TransferError) || error.kind !== 'too-large') throw error;
    const limit = received?.slot.maxBytes;
    if (limit === undefined) throw noRoomForState(receiver.link, memoryBytes);
    const message = `The plan or the outputs are larger than the limit of ${formatBytes(limit)}.`;
    const evidence = ['That is the limit planBytes, or for outputs a sixteenth of it.'];
    const hint = 'Keep large values out of resources and outputs, split the Stack, or raise the limit planBytes.';
    const stage = receiver.link?.job?.kind === 'Apply' ? 'apply' : 'plan';
    throw refusedForGood(failure('LimitExceeded', { stage, message, evidence, hint }));
  }
}

/** State that an apply wrote is never refused for good: its agent keeps it, and tries again. */
function noRoomForState(link: AgentLink | undefined, memoryBytes: number): Refusal {
  const message = `The apply's state is larger than the ${formatBytes(memoryBytes)} that the control plane has memory for. Its runner keeps it, and goes on trying.`;
  const hint = "Raise the control plane's memory limit to four times the size of the state. Do not delete the runner.";
  link?.noteTransfer(failure('LimitExceeded', { stage: 'state', message, hint, terminal: false }));
  return new Refusal(status.RESOURCE_EXHAUSTED, message);
}

/** A ledger that is damaged, or anything that a newer release wrote, can be mended, so the agent must keep what it has. */
function retryIfStoreFailed(error: unknown): never {
  if (!(error instanceof FailureError) || error.failure.reason !== 'StoreFailed') throw error;
  throw new Error(`${error.message} ${error.failure.hint}`, { cause: error });
}

export async function append(
  link: AgentLink,
  { jobId, offset, data, journal }: AppendRequest,
): Promise<AppendResponse> {
  return { size: await jobOf(link, jobId).append(journal ? 'journal' : 'log', offset, data) };
}

function refusedForGood(why: Failure): Refusal {
  return new Refusal(status.FAILED_PRECONDITION, JSON.stringify(why));
}

function jobOf({ job }: AgentLink, jobId: string): Job {
  if (job?.id === jobId) return job;
  throw new Refusal(status.PERMISSION_DENIED, "that is not this runner's current job");
}

function granted<T>(slots: Partial<Record<SlotName, T>>, slot: Slot): T {
  const name = SLOT_NAMES[slot];
  const found = name && slots[name];
  if (found) return found;
  throw new Refusal(status.PERMISSION_DENIED, `this job may not use ${slot} in that way`);
}

/** The agent retries in silence, so trouble with the store is put on the link, where its Run shows it. */
async function throughStore<T>(link: AgentLink | undefined, operation: () => Promise<T>): Promise<T> {
  try {
    const result = await operation();
    link?.noteTransfer(undefined);
    return result;
  } catch (error) {
    if (error instanceof FailureError) throw refusedForGood(error.failure);
    if (!(error instanceof Refusal)) link?.noteTransfer(failure('StoreFailed', { message: messageOf(error) }));
    throw error;
  }
}
