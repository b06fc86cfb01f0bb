import { API_VERSION } from '@terrapulse/api';
import { nameSome } from '@terrapulse/text';
import { sanitize } from '../io/terminal';
import { commentedYaml } from '../manifests/commented-yaml';
import type { ManifestFile } from '../manifests/read-files';
import { readItems } from '../manifests/yaml/documents';
import { hasAtlantisName, looksLikeAtlantis } from './config';
import { convertConfig, type AtlantisFlags } from './convert';
import { MIGRATED_LABELS } from './policy';
import type { Converted } from './remarks';

interface MigrateFileOptions {
  flags: AtlantisFlags & { namespace?: string };
  problems: string[];
  /** The place of each object that has been printed so far, by its kind and name. This call adds its own. */
  printed: Map<string, string>;
}

const HELD_BACK = {
  Stack: 'The Stack is suspended until you have seen to that',
  StackSet: 'The StackSet is a dry run until you have seen to that',
};

export function isAtlantisFile({ path, bytes, label }: ManifestFile): boolean {
  if (hasAtlantisName(path)) return true;
  const [first] = readItems(bytes, label, { problems: [], ambiguous: 'as-text' });
  return looksLikeAtlantis(first?.value);
}

/** Returns a YAML document for each object that an atlantis.yaml converts to. Writes the remarks to standard error. */
export async function migrateAtlantisFile(
  { path, bytes, label }: ManifestFile,
  { flags, problems, printed }: MigrateFileOptions,
): Promise<string[]> {
  const unread: string[] = [];
  const [item, second] = [...readItems(bytes, label, { problems: unread, ambiguous: 'as-text' })];
  if (second) unread.push(`${second.placeOf([])}: a second document starts here, and Atlantis reads only the first`);
  if (!item && unread.length === 0) unread.push(`${label}: is empty`);
  problems.push(...unread);
  if (!item || unread.length > 0) return [];

  const conversion = await convertConfig(item, { path, flags, problems });
  const objects = conversion.objects.filter(({ kind, name, place }) => {
    const earlier = printed.get(`${kind} ${name}`);
    if (earlier === undefined) printed.set(`${kind} ${name}`, place);
    else problems.push(`${place}: ${kind} ${name} would replace the one from ${earlier}; give it another name`);
    return earlier === undefined;
  });
  if (objects.length === 0) return [];
  for (const line of [...conversion.notes.map((note) => `${label}: ${note}`), ...groupedRemarks(objects)])
    console.error(sanitize(`${line}.`));
  return objects.map((object, index) => {
    const { kind, name, spec } = object;
    const metadata = { name, namespace: flags.namespace, labels: MIGRATED_LABELS };
    const remarks = [...(index === 0 ? conversion.notes : []), ...remarksOn(object)];
    return commentedYaml(remarks, { apiVersion: API_VERSION, kind, metadata, spec });
  });
}

function remarksOn({ kind, blockers, notes }: Converted): string[] {
  return blockers.length > 0 ? [...blockers, HELD_BACK[kind], ...notes] : notes;
}

/** Hundreds of projects may share one workflow, so each remark is written once, with the objects that it is about. */
function groupedRemarks(objects: Converted[]): string[] {
  const groups = new Map<string, { first: Converted; names: string[] }>();
  const add = (remarksOf: (object: Converted) => string[]): void => {
    for (const object of objects) {
      for (const remark of remarksOf(object)) {
        const group = groups.get(remark) ?? { first: object, names: [] };
        group.names.push(object.name);
        groups.set(remark, group);
      }
    }
  };
  add(({ notes }) => notes);
  add(({ blockers }) => blockers);
  add(({ kind, blockers }) => (blockers.length > 0 ? [HELD_BACK[kind]] : []));
  return [...groups].map(
    ([remark, { first, names }]) =>
      `${first.place}: ${first.kind}${names.length > 1 ? 's' : ''} ${nameSome(names)}: ${remark}`,
  );
}
