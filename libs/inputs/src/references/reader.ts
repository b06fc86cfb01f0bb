import type { KeyReference } from '@terrapulse/api';
import { FailureError } from '@terrapulse/failures';
import { formatBytes, MIB, MIN_MASKED_WORD_LENGTH, nameSome } from '@terrapulse/text';
import { isLosslessNumber, parse } from 'lossless-json';
import type { ReferenceKind } from '@terrapulse/platform';
import type { ReadReference } from './tracker';

interface Named {
  name: string;
  optional?: boolean;
}

/** A reference from a Stack's spec to a Secret or a ConfigMap. Exactly one of the two fields is set. */
export interface ObjectReference<T extends Named = Named> {
  secretRef?: T;
  configMapRef?: T;
}

const MAX_GIVEN_BYTES = 8 * MIB;

/**
 * Reads the Secrets and ConfigMaps that one Stack refers to, and throws if a required one is missing. Also collects in
 * `masks` the secret values that must be hidden in logs.
 */
export class ReferenceReader {
  readonly masks = new Set<string>();
  private givenBytes = 0;
  private readonly namespace: string;
  private readonly read: ReadReference;

  constructor(namespace: string, read: ReadReference) {
    this.namespace = namespace;
    this.read = read;
  }

  /** Names the referenced object for messages: "Secret team-a/db". */
  originOf(reference: ObjectReference): string {
    const { kind, name } = targetOf(reference);
    return `${kind} ${this.namespace}/${name}`;
  }

  /**
   * Returns the object's values: all of them, or only those of `wanted.keys`. Throws if the object or a key is missing
   * and not optional. `field` names the spec field that has the reference, and is used in error messages. Unlike
   * `text`, this method does not add the values to `masks`, so they are not hidden in logs.
   */
  async bytes(
    field: string,
    reference: ObjectReference,
    wanted: { keys?: string[]; optional?: boolean } = {},
  ): Promise<Map<string, Buffer>> {
    const { kind, name, optional = wanted.optional } = targetOf(reference);
    const found = await this.read(kind, name);
    const present = [...(found?.keys() ?? [])];
    const { keys = present } = wanted;
    const missing = keys.filter((key) => !found?.has(key));
    if (!optional && (!found || missing.length > 0)) {
      throw new FailureError('InputMissing', {
        message: `${kind} ${name}, which ${field} names, ${found ? `has no key ${nameSome(missing)}` : 'does not exist'}.`,
        evidence: found ? [`Its keys: ${nameSome(present) || 'none'}`] : [],
      });
    }
    const chosen = new Set(keys);
    return new Map([...(found ?? [])].filter(([key]) => chosen.has(key)));
  }

  /**
   * Like `bytes`, but throws if a value is not text. Values from a Secret are added to `masks`, to be hidden in logs.
   */
  async text(
    field: string,
    reference: ObjectReference,
    wanted?: { keys?: string[]; optional?: boolean },
  ): Promise<Map<string, string>> {
    const texts = new Map<string, string>();
    for (const [key, bytes] of await this.bytes(field, reference, wanted)) {
      const text = asText(bytes);
      if (text === undefined) {
        throw new FailureError('InputInvalid', {
          message: `Key ${key} of ${this.originOf(reference)}, which ${field} names, is not text.`,
          hint: 'Store it as base64, leave that key out, or pass it in spec.files.',
        });
      }
      texts.set(key, text);
      if (reference.secretRef) this.mask(text);
    }
    return texts;
  }

  /** Returns the text of one key, or undefined if the reference is optional and the key is missing. */
  async textOfKey(field: string, reference: ObjectReference<KeyReference>): Promise<string | undefined> {
    const { key } = targetOf(reference);
    return (await this.text(field, reference, { keys: [key] })).get(key);
  }

  /**
   * Adds a value's length to the total size of the Stack's variables, environment and files, and returns the value.
   * Throws once the total exceeds the limit. The limit is needed because a short spec can refer to one large value
   * thousands of times.
   */
  countTowardsLimit(value: string): string {
    if ((this.givenBytes += value.length) <= MAX_GIVEN_BYTES) return value;
    throw new FailureError('LimitExceeded', {
      stage: 'inputs',
      message: `The Stack's variables, environment and files hold more than ${formatBytes(MAX_GIVEN_BYTES)}.`,
      hint: 'Put large files in the source, or mount them through spec.runner.podTemplate.',
    });
  }

  mask(value: string): void {
    if (value.trim().length >= MIN_MASKED_WORD_LENGTH) this.masks.add(value.trim());
  }

  /** Masks every string and number within `value`, which is JSON as parsed by lossless-json. */
  maskLeaves(value: unknown): void {
    if (typeof value === 'string' || isLosslessNumber(value)) this.mask(value.toString());
    else if (typeof value === 'object' && value !== null)
      for (const item of Object.values(value)) this.maskLeaves(item);
  }
}

export function targetOf<T extends Named>({
  secretRef,
  configMapRef,
}: ObjectReference<T>): T & { kind: ReferenceKind } {
  if (secretRef) return { ...secretRef, kind: 'Secret' };
  if (configMapRef) return { ...configMapRef, kind: 'ConfigMap' };
  throw new Error('A valid spec names a Secret or a ConfigMap here');
}

export function asText(bytes: Buffer): string | undefined {
  const text = bytes.toString();
  return !text.includes('\0') && Buffer.from(text).equals(bytes) ? text : undefined;
}

export function checkedJson(field: string, key: string, text: string): string {
  try {
    parse(text);
    return text.trim();
  } catch {
    // The parser's error is dropped, because it would quote the value, which may be secret.
    throw new FailureError('InputInvalid', {
      message: `Key ${key} of what ${field} names is not JSON.`,
      hint: 'Correct the value, or give the item another `format`.',
    });
  }
}
