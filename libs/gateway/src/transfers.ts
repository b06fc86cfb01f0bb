import { Readable, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { status, type ServerReadableStream, type ServerWritableStream } from '@grpc/grpc-js';
import { failure, FailureError, messageOf, type Failure } from '@terrapulse/api';
import { concatInSlices, formatBytes } from '@terrapulse/platform';
import {
  FrameAssembler,
  toFrames,
  TransferError,
  type AppendRequest,
  type AppendResponse,
  type DownloadRequest,
  type DownloadResponse,
  type Slot,
  type UploadRequest,
  type UploadResponse,
} from '@terrapulse/protocol';
import type { AgentLink } from './agent-link';
import { encodeInputs } from './assignment';
import type { Job, SlotName, UploadSlot, UploadSlots } from './job';
import { SLOT_NAMES } from './messages';
import { Refusal } from './refusal';

export async function download(
  link: AgentLink,
  call: ServerWritableStream<DownloadRequest, DownloadResponse>,
): Promise<void> {
  const { jobId, slot } = call.request;
  const job = jobOf(link, jobId);
  const slots = { ...job.downloads, inputs: () => Promise.resolve(encodeInputs(job)) };
  const content = await throughStore(link, granted(slots, slot));
  await pipeline(Readable.from(responsesOf(content)), call as Writable);
}

/** One at a time, because each frame is hashed as it is cut. */
function* responsesOf(content: Buffer | undefined): Generator<DownloadResponse> {
  for (const frame of toFrames(content)) yield { frame };
}

/** Where an upload goes. */
export interface Receiver {
  /** Throws a Refusal unless that is the caller's job. */
  slotsOf(jobId: string): UploadSlots;
  store(write: () => Promise<void>): Promise<void>;
}

export function linkReceiver(link: AgentLink): Receiver {
  return {
    slotsOf: (jobId) => jobOf(link, jobId).uploads,
    store: (write) => link.inTurn(() => throughStore(link, write)),
  };
}

/** For state from an apply that no Run is following, or none yet. */
export function lateReceiver(slots: UploadSlots): Receiver {
  return { slotsOf: () => slots, store: (write) => throughStore(undefined, write) };
}

export async function upload(
  receiver: Receiver,
  call: ServerReadableStream<UploadRequest, UploadResponse>,
): Promise<UploadResponse> {
  let target: { jobId: string; sequence: number; slot: UploadSlot; frames: FrameAssembler } | undefined;
  try {
    for await (const { jobId, slot, sequence, frame } of call.iterator({
      destroyOnReturn: false,
    }) as AsyncIterable<UploadRequest>) {
      if (!target) {
        const found = granted(receiver.slotsOf(jobId), slot);
        target = { jobId, sequence, slot: found, frames: new FrameAssembler(found.maxBytes) };
      }
      target.frames.add(frame);
    }
  } catch (error) {
    if (!(error instanceof TransferError) || error.kind !== 'too-large') throw error;
    const message = `The plan or the outputs are larger than the limit of ${formatBytes(target?.slot.maxBytes ?? 0)}.`;
    throw refusedForGood(failure('LimitExceeded', { stage: 'plan', message }));
  }
  const pieces = target?.frames.finishInPieces();
  if (!target || !pieces) throw new Refusal(status.INVALID_ARGUMENT, 'the upload holds nothing');
  const { jobId, sequence, slot } = target;
  await receiver.store(async () => {
    // Within its turn, so that a small upload cannot overtake a large one.
    const content = await concatInSlices(pieces);
    // The job may have been released, or the agent may have moved on to newer content, while this waited.
    receiver.slotsOf(jobId);
    if (call.cancelled) throw new Refusal(status.CANCELLED, 'the agent gave this upload up');
    await slot.store(content, sequence);
  });
  return {};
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
