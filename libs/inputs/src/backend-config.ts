import { FailureError, nameSome, type BackendSpec, type ConfigSource } from '@terrapulse/api';
import type { Snapshot } from '@terrapulse/platform';
import type { ReadReference } from './references';

export type ResolvedBackend = Pick<Snapshot, 'backend' | 'masks'>;

/** Masking "true" or "443" would hide nothing, and garble the log. */
const MIN_MASKED_LENGTH = 6;

/** Gathers the backend's settings. Later ones win. */
export async function resolveBackend(spec: BackendSpec, read: ReadReference): Promise<ResolvedBackend> {
  const { mode, type, configFiles, configFrom = [], stateName } = spec;
  const settings: Record<string, unknown> = {};
  const masks: string[] = [];
  for (const source of configFrom) {
    const values = await valuesOf(source, read);
    Object.assign(settings, values);
    if (source.secretRef) masks.push(...Object.values(values).map((value) => value.trim()));
  }
  const config = { ...settings, ...spec.config };
  const configured =
    type !== undefined || configFiles !== undefined || spec.config !== undefined || configFrom.length > 0;
  // Settings that only one kind of backend has say which kind is meant, so none is ever ignored.
  const meant = configured ? 'Module' : stateName === undefined ? mode : 'Managed';
  return {
    backend: { mode: meant, type, configFiles, config },
    masks: masks.filter(({ length }) => length >= MIN_MASKED_LENGTH),
  };
}

async function valuesOf(source: ConfigSource, read: ReadReference): Promise<Record<string, string>> {
  const [kind, name = ''] = source.secretRef
    ? (['Secret', source.secretRef.name] as const)
    : (['ConfigMap', source.configMapRef?.name] as const);
  const found = await read(kind, name);
  const present = Object.keys(found ?? {});
  const { keys = present, optional } = source;
  const missing = keys.filter((key) => !present.includes(key));
  if (!optional && (!found || missing.length > 0)) {
    throw new FailureError('InputMissing', {
      message: `${kind} ${name}, which spec.backend.configFrom names, ${found ? `has no key ${nameSome(missing)}` : 'does not exist'}.`,
      evidence: found ? [`Its keys: ${nameSome(present) || 'none'}`] : [],
    });
  }
  return Object.fromEntries(Object.entries(found ?? {}).filter(([key]) => keys.includes(key)));
}
