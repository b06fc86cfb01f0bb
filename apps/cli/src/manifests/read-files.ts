import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { decode, describeFileError, fileLabel, isFolder, openFile } from '../files';

export interface ManifestFile {
  path: string;
  /** For messages. */
  label: string;
  bytes: Buffer;
}

export interface ReadFilesOptions {
  /** Gets each file that cannot be read. */
  problems: string[];
  /** A folder also holds YAML and JSON that is no manifest, such as a module's data or Helm's templates. */
  wanted?: (text: string) => boolean;
}

export async function readFiles(paths: string[], { problems, wanted }: ReadFilesOptions): Promise<ManifestFile[]> {
  const files: ManifestFile[] = [];
  for (const path of paths) {
    try {
      const bytes = await buffer(openFile(path));
      if (wanted && !wanted(decode(bytes, { fatal: false }))) continue;
      files.push({ path, label: fileLabel(path), bytes });
    } catch (error) {
      problems.push(describeFileError(path, error));
    }
  }
  return files;
}

/** The YAML and JSON files in a folder, by name. A recursive search leaves out what is hidden, such as `.git`. */
export async function candidatesIn(folder: string, { recursive }: { recursive: boolean }): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  const found: string[] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (recursive && entry.name.startsWith('.')) continue;
    if (recursive && entry.isDirectory()) found.push(...(await candidatesIn(path, { recursive })));
    // While Emacs has a file open, it keeps a link to nowhere beside it.
    if (entry.name.startsWith('.#') || !/(?<!\.tf)\.(ya?ml|json)$/i.test(entry.name)) continue;
    if (!(await isFolder(path))) found.push(path);
  }
  return found;
}
