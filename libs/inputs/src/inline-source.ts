import { posix } from 'node:path';
import { versionOf, type SourceVersion } from './source';

export function inlineVersion(inline: Record<string, string>): SourceVersion {
  return versionOf(
    Object.entries(inline).map(([name, text]) => ({
      path: posix.normalize(name),
      kind: 'file',
      content: Buffer.from(text),
    })),
  );
}
