import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { CrdSchema } from '@terrapulse/api';
import { parse } from 'yaml';
import { breaksInSchema, type Break } from './schemas';

interface CrdVersion {
  name: string;
  served: boolean;
  subresources?: Record<string, unknown>;
  schema: { openAPIV3Schema: CrdSchema };
}

export interface Crd {
  metadata: { name: string };
  spec: { scope: string; names: { kind: string } & Record<string, string | string[]>; versions: CrdVersion[] };
}

export async function readCrds(dir: string): Promise<Crd[]> {
  const files = (await readdir(dir, { recursive: true })).filter((file) => file.endsWith('.yaml')).sort();
  const texts = await Promise.all(files.map((file) => readFile(join(dir, file), 'utf8')));
  return texts.map((text) => parse(text) as Crd);
}

export function breaksInCrds(released: Crd[], current: Crd[]): Break[] {
  return released.flatMap(({ metadata, spec: before }) => {
    const { kind } = before.names;
    const after = current.find((crd) => crd.metadata.name === metadata.name)?.spec;
    if (!after) return [{ message: `${kind} was removed` }];
    const lostNames = Object.entries(before.names).flatMap(([field, names]) =>
      [names].flat().filter((name) => ![after.names[field]].flat().includes(name)),
    );
    return [
      ...lostNames.map((name) => ({ message: `${kind} is no longer called ${name}` })),
      ...(before.scope === after.scope ? [] : [{ message: `${kind} changed scope to ${after.scope}` }]),
      ...before.versions
        .filter(({ served }) => served)
        .flatMap((version) => breaksInVersion(`${kind}/${version.name}`, version, after.versions)),
    ];
  });
}

function breaksInVersion(path: string, before: CrdVersion, current: CrdVersion[]): Break[] {
  const after = current.find(({ name, served }) => name === before.name && served);
  if (!after) return [{ message: `${path} is no longer served` }];
  const lost = Object.keys(before.subresources ?? {}).filter((name) => !(name in (after.subresources ?? {})));
  return [
    ...lost.map((name) => ({ message: `${path} lost its ${name} subresource` })),
    ...breaksInSchema(before.schema.openAPIV3Schema, after.schema.openAPIV3Schema, path),
  ];
}
