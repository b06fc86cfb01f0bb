import { Readable, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { status, type ServerReadableStream, type ServerWritableStream } from '@grpc/grpc-js';
import { failure, FailureError, messageOf, type Failure } from '@terrapulse/api';
import { formatBytes } from '@terrapulse/platform';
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
import type { Job, SlotName, UploadSlot } from './job';
import { SLOT_NAMES } from './messages';
import { Refusal } from './refusal';

export async function download(
  link: AgentLink,
  call: ServerWritableStream<DownloadRequest, DownloadResponse>,
): Promise<void> {
  const { jobId, slot } = call.request;
  const content = await throughStore(link, granted(jobOf(link, jobId).downloads, slot));
  await pipeline(Readable.from([...toFrames(content)].map((frame) => ({ frame }))), call as Writable);
}

export async function upload(
  link: AgentLink,
  call: ServerReadableStream<UploadRequest, UploadResponse>,
): Promise<UploadResponse> {
  let target: { jobId: string; slot: UploadSlot; frames: FrameAssembler } | undefined;
  try {
    for await (const { jobId, slot, frame } of call.iterator({
      destroyOnReturn: false,
    }) as AsyncIterable<UploadRequest>) {
      if (!target) {
        const found = granted(jobOf(link, jobId).uploads, slot);
        target = { jobId, slot: found, frames: new FrameAssembler(found.maxBytes) };
      }
      target.frames.add(frame);
    }
  } catch (error) {
    if (!(error instanceof TransferError) || error.kind !== 'too-large') throw error;
    const message = `The plan or the outputs are larger than the limit of ${formatBytes(target?.slot.maxBytes ?? 0)}.`;
    throw refusedForGood(failure('LimitExceeded', { stage: 'plan', message }));
  }
  const content = target?.frames.finish();
  if (!target || !content) throw new Refusal(status.INVALID_ARGUMENT, 'the upload holds nothing');
  const { jobId, slot } = target;
  await link.inTurn(async () => {
    // The job may have been released, or the agent may have moved on to newer content, while this waited.
    jobOf(link, jobId);
    if (call.cancelled) throw new Refusal(status.CANCELLED, 'the agent gave this upload up');
    await throughStore(link, () => slot.store(content));
  });
  return {};
}

export async function append(link: AgentLink, { jobId, offset, data }: AppendRequest): Promise<AppendResponse> {
  return { size: await jobOf(link, jobId).appendLog(offset, data) };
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
async function throughStore<T>(link: AgentLink, operation: () => Promise<T>): Promise<T> {
  try {
    const result = await operation();
    link.noteTransfer(undefined);
    return result;
  } catch (error) {
    if (error instanceof FailureError) throw refusedForGood(error.failure);
    link.noteTransfer(failure('StoreFailed', { message: messageOf(error) }));
    throw error;
  }
}
