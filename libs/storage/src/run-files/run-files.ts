import {
  fitName,
  GROUP,
  ownerReferenceTo,
  STACK_LABEL,
  stackOf,
  type Ref,
  type Run,
  type Stack,
} from '@terrapulse/api';
import { SECRETS, type Store } from '@terrapulse/platform';
import { Blobs, type BlobRef, type BucketReader, type Content } from '../artifacts';
import { compress, decompress, withCompressed } from '../compression';
import { Masks } from '../masks';
import { fileOf, RUN_STARTED_ANNOTATION, Snapshots } from '../snapshots/snapshots';
import type { StorageBudget } from '../storage-budget';
import { MAX_TEXT_BYTES, ReadableFiles } from './readable-files';

export interface RunFilesOptions {
  /** The bucket, if one is configured. Only the control plane passes a writable bucket. */
  bucket?: BucketReader;
  /** The limit on how much is kept in the Store. Only the control plane passes a budget. */
  budget?: StorageBudget;
}

/**
 * An annotation on a file that is kept after its Run has ended. The value is the uid of the Run that stored the file.
 */
export const RUN_UID_ANNOTATION = `${GROUP}/run-uid`;

const KEPT = ['json-plan', 'inventory'] as const;
type Kept = (typeof KEPT)[number];

const plannedOutputsOf = (run: Ref): BlobRef => fileOf(run, 'planned');

/**
 * The entry point to all files stored for Runs and Stacks: snapshots (frozen copies of a Run's inputs), logs, plans,
 * masks (secret values to hide) and outputs.
 */
export class RunFiles {
  readonly masks: Masks;
  readonly snapshots: Snapshots;
  readonly readable: ReadableFiles;
  private readonly store: Store;
  private readonly blobs: Blobs;

  constructor(store: Store, { bucket, budget }: RunFilesOptions = {}) {
    this.store = store;
    this.blobs = new Blobs(store, bucket);
    this.snapshots = new Snapshots(store, this.blobs, budget);
    this.readable = new ReadableFiles(store, bucket);
    this.masks = new Masks(store);
  }

  /** Stores a Stack's outputs. `document` is the output of `tofu output -json`. */
  async putOutputs(stack: Ref, document: Buffer, runStartedAt?: string): Promise<void> {
    const labels = { [STACK_LABEL]: fitName(stack.name) };
    const annotations = runStartedAt === undefined ? undefined : { [RUN_STARTED_ANNOTATION]: runStartedAt };
    await this.blobs.put(fileOf(stack, 'outputs'), await compress(document), { labels, annotations });
  }

  /**
   * Whether any stored outputs belong to an earlier Stack with the same name. That happens if a Stack is deleted and
   * created again before the control plane notices. The new Stack's first apply replaces those outputs.
   */
  async hasOutputsOfEarlierStack({ metadata, status }: Stack): Promise<boolean> {
    if (status?.lastAppliedRevision !== undefined) return false;
    const runStartedAt = (await this.store.get(SECRETS, fileOf(metadata, 'outputs')))?.metadata.annotations?.[
      RUN_STARTED_ANNOTATION
    ];
    // Release 0.1.0 of Terrapulse stored outputs without their Run's start time. If this Stack has never run an engine,
    // it cannot have produced such outputs, so they belong to an earlier Stack.
    if (runStartedAt === undefined) return status?.engine === undefined;
    return Date.parse(runStartedAt) < Date.parse(metadata.creationTimestamp);
  }

  getOutputs(stack: Ref): Promise<string | undefined> {
    return this.getText(fileOf(stack, 'outputs'));
  }

  /** Stores the outputs that a preview would change. They may be secret, and are kept until the Run is deleted. */
  async putPlannedOutputs(run: Run, document: Buffer): Promise<void> {
    const meta = { ownerReferences: [ownerReferenceTo(run)] };
    await this.blobs.put(plannedOutputsOf(run.metadata), await compress(document), meta);
  }

  getPlannedOutputs(run: Ref): Promise<string | undefined> {
    return this.getText(plannedOutputsOf(run));
  }

  deletePlannedOutputs(run: Ref): Promise<void> {
    return this.blobs.delete(plannedOutputsOf(run));
  }

  /**
   * Stores a JSON plan or an inventory that the Stack's `spec.keep` asks for, replacing the file from the previous Run.
   */
  async putKept(run: Run, what: Kept, content: Content): Promise<void> {
    const stack = stackOf(run);
    const meta = {
      labels: { [STACK_LABEL]: fitName(stack.name) },
      annotations: { [RUN_UID_ANNOTATION]: run.metadata.uid },
    };
    await withCompressed(content, (packed) => this.blobs.put(fileOf(stack, what), packed, meta));
  }

  /** Returns the uid of the Run that stored a `spec.keep` file, or undefined if the file does not exist. */
  async keptBy(stack: Ref, what: Kept): Promise<string | undefined> {
    return (await this.store.get(SECRETS, fileOf(stack, what)))?.metadata.annotations?.[RUN_UID_ANNOTATION];
  }

  getKept(stack: Ref, what: Kept): Promise<string | undefined> {
    return this.getText(fileOf(stack, what));
  }

  /** Deletes a Stack's outputs, and the files that `spec.keep` asked for. */
  async deleteOutputs(stack: Ref): Promise<void> {
    await Promise.all(['outputs', ...KEPT].map((what) => this.blobs.delete(fileOf(stack, what))));
  }

  private async getText(ref: BlobRef): Promise<string | undefined> {
    const content = await this.blobs.get(ref);
    return content && (await decompress(content, MAX_TEXT_BYTES)).toString();
  }
}
