import type { Ref } from '@terrapulse/api';
import { CONFIG_MAPS, SECRETS, type ConfigMap } from './core-types';
import type { Store } from './store';

export type ReferenceKind = 'Secret' | 'ConfigMap';

/** Reads the data of a Secret or a ConfigMap. Resolves to undefined if the object does not exist. */
export async function readReference(
  store: Store,
  kind: ReferenceKind,
  ref: Ref,
): Promise<Map<string, Buffer> | undefined> {
  if (kind === 'Secret') {
    const secret = await store.get(SECRETS, ref);
    return secret && new Map(decoded(secret.data, 'base64'));
  }
  const configMap = await store.get(CONFIG_MAPS, ref);
  return configMap && dataOfConfigMap(configMap);
}

export function dataOfConfigMap({ data, binaryData }: Pick<ConfigMap, 'data' | 'binaryData'>): Map<string, Buffer> {
  return new Map([...decoded(binaryData, 'base64'), ...decoded(data, 'utf8')]);
}

function decoded(data: Record<string, string> | undefined, encoding: BufferEncoding): [string, Buffer][] {
  return Object.entries(data ?? {}).map(([key, value]) => [key, Buffer.from(value, encoding)]);
}
