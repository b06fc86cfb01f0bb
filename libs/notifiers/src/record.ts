import { randomUUID } from 'node:crypto';
import { fitName, GROUP, keyOf, ownerReferenceTo, type Notifier, type Ref } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { CONFIG_MAPS, isStoreError, refusingNewer, type ConfigMap, type Store } from '@terrapulse/platform';
import { compress, decompress } from '@terrapulse/storage';
import { MIB } from '@terrapulse/text';
import { z } from 'zod';
import { outboxState } from './delivery/outbox';
import { noticed } from './events/tracker';

const notifierRecord = z.object({ noticed, outbox: outboxState });
/** All that a Notifier must remember across a restart. */
export type NotifierRecord = z.infer<typeof notifierRecord>;

export const NOTIFIER_RECORD_LABEL = `${GROUP}/notifier-record`;
const WRITER_ANNOTATION = `${GROUP}/writer`;
const KEY = 'record';
const MAX_UNPACKED_BYTES = 8 * MIB;

function recordRefOf({ namespace, name }: Ref): Ref {
  return { namespace, name: `terrapulse-${fitName(name)}-notifier` };
}

const isOurs = ({ metadata }: ConfigMap): boolean => metadata.labels?.[NOTIFIER_RECORD_LABEL] !== undefined;

export async function deleteRecord(store: Store, notifier: Ref): Promise<void> {
  const found = await store.get(CONFIG_MAPS, recordRefOf(notifier));
  if (found && isOurs(found)) await store.delete(CONFIG_MAPS, found.metadata);
}

/** Thrown when another control plane has written the record. What this one remembers is then out of date. */
export class RecordTakenError extends Error {}

/** Keeps one Notifier's record, compressed, in a ConfigMap that the Notifier owns. */
export class RecordFile {
  private readonly store: Store;
  private readonly notifier: Notifier;
  private readonly writer = randomUUID();
  private stored: ConfigMap['metadata'] | undefined;

  constructor(store: Store, notifier: Notifier) {
    this.store = refusingNewer(store);
    this.notifier = notifier;
  }

  /** Returns undefined if there is no record, or only a damaged one or that of an earlier Notifier with this name. */
  async read(): Promise<NotifierRecord | undefined> {
    const found = await this.store.get(CONFIG_MAPS, recordRefOf(this.notifier.metadata));
    if (found && !isOurs(found))
      throw new FailureError('InputInvalid', {
        stage: 'notify',
        message: `The Notifier needs the name of ConfigMap ${keyOf(found.metadata)}, which Terrapulse did not make.`,
        hint: 'Rename the Notifier or the ConfigMap.',
      });
    this.stored = found?.metadata;
    if (found?.metadata.ownerReferences?.[0]?.uid !== this.notifier.metadata.uid) return undefined;
    try {
      const json = await decompress(Buffer.from(found.binaryData?.[KEY] ?? '', 'base64'), MAX_UNPACKED_BYTES);
      return notifierRecord.parse(JSON.parse(json.toString()));
    } catch {
      return undefined;
    }
  }

  /** Stores the record as it is at the call, unless another control plane has written one since `read`. */
  async write(record: NotifierRecord): Promise<void> {
    const packed = await compress(Buffer.from(JSON.stringify(record)));
    try {
      await this.put(packed);
    } catch (error) {
      if (!isStoreError(error, 'Conflict', 'AlreadyExists', 'NotFound')) throw error;
      // The other write may be our own, if it took effect although its answer was lost.
      const found = await this.store.get(CONFIG_MAPS, recordRefOf(this.notifier.metadata));
      if (found && found.metadata.annotations?.[WRITER_ANNOTATION] !== this.writer)
        throw new RecordTakenError(`Another control plane has written ConfigMap ${keyOf(found.metadata)}.`);
      this.stored = found?.metadata;
      await this.put(packed);
    }
  }

  private async put(packed: Buffer): Promise<void> {
    const { store, stored, notifier } = this;
    const ours = {
      ...recordRefOf(notifier.metadata),
      labels: { [NOTIFIER_RECORD_LABEL]: 'true' },
      annotations: { [WRITER_ANNOTATION]: this.writer },
      ownerReferences: [ownerReferenceTo(notifier)],
    };
    const binaryData = { [KEY]: packed.toString('base64') };
    const { metadata } = stored
      ? await store.update(CONFIG_MAPS, {
          apiVersion: 'v1',
          kind: 'ConfigMap',
          metadata: { ...stored, ...ours },
          binaryData,
        })
      : await store.create(CONFIG_MAPS, { metadata: ours, binaryData });
    this.stored = metadata;
  }
}
