import { readdir } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import { API_VERSION, fitName, GROUP, stackSpec } from '@terrapulse/api';
import { MODULE_FILE } from '@terrapulse/text';
import { isFolder } from '../io/files';
import { parseManifests, type InputManifest, type StackManifest } from './parse';
import { candidatesIn, readFiles, type ManifestFile } from './read-files';
import { readItems } from './yaml/documents';

export interface FoundManifest {
  manifest: StackManifest | InputManifest;
  /** The file or folder that the manifest came from, for messages. */
  origin: string;
  /** The folder that `source.directory` is relative to. */
  base: string;
  /**
   * True if this Stack was generated for a folder that has .tf files and no manifest. A generated Stack is named after
   * its folder.
   */
  implicit: boolean;
}

/** Returns the manifests for one `-f PATH`, which may be a file, a folder of manifests, or a module's folder. */
export async function findManifests(path: string, problems: string[]): Promise<FoundManifest[]> {
  const parse = (file: ManifestFile): FoundManifest[] => {
    const parsed = parseManifests(file.bytes, file.label);
    problems.push(...parsed.problems);
    const from = { origin: file.label, base: dirname(file.path), implicit: false };
    return [...parsed.inputs, ...parsed.stacks].map((manifest) => ({ manifest, ...from }));
  };
  if (!(await isFolder(path))) {
    if (/\.(tf|tofu)$/.test(path)) throw new Error('is a module file; give its folder instead');
    return (await readFiles([path], { problems })).flatMap(parse);
  }
  const isModule = (await readdir(path)).some((name) => MODULE_FILE.test(name));
  // In a folder with .tf files, skip a file that has only Secrets or ConfigMaps. That file is probably data for the
  // Terraform module, and not meant for Terrapulse.
  const wanted = (text: string): boolean => mentionsOurKinds(text) || (!isModule && containsInputs(text));
  const files = await readFiles(await candidatesIn(path, { recursive: false }), { problems, wanted });
  return isModule && files.length === 0 ? [stackForFolder(path)] : files.flatMap(parse);
}

/**
 * Whether the text looks like a Terrapulse manifest. The text is not parsed here, so a manifest with a syntax error
 * still matches, and its error is reported later.
 */
function mentionsOurKinds(text: string): boolean {
  return /^[\s{"-]*kind"?:\s*["']?Stack(Set)?\b/im.test(text) || text.toLowerCase().includes(`${GROUP}/v1`);
}

function containsInputs(text: string): boolean {
  if (/^kind:\s*["']?(Secret|ConfigMap)\b/m.test(text)) return true;
  if (!/Secret|ConfigMap/.test(text)) return false;
  // The word "Secret" or "ConfigMap" appears, but not in a top-level YAML `kind:` line. It may be the kind of an object
  // in JSON or in a List, or it may be a mere reference. Parse the text to find out.
  const items = [...readItems(Buffer.from(text), '', { problems: [], ambiguous: 'refuse' })];
  return items.some(({ value }) => ['Secret', 'ConfigMap'].includes(String((value as { kind?: string }).kind)));
}

function stackForFolder(path: string): FoundManifest {
  // The name is also that of the state, so it must not change from one release to the next.
  const slug = basename(resolve(path))
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-|-$/g, '');
  const metadata = { name: fitName(slug || 'stack') };
  const spec = stackSpec.parse({ source: { directory: '.' } });
  const manifest = { apiVersion: API_VERSION, kind: 'Stack', metadata, spec } as const;
  return { manifest, origin: path, base: path, implicit: true };
}
