import { posix } from 'node:path';
import { FailureError } from '@terrapulse/api';
import { versionOf, type SourceVersion } from './source';

export function inlineVersion(inline: Record<string, string>): SourceVersion {
  const paths = new Set<string>();
  const refuse = (name: string, problem: string): never => {
    throw new FailureError('InvalidSpec', { message: `spec.source.inline: "${name}" ${problem}.` });
  };
  const files = Object.entries(inline).map(([name, text]) => {
    const path = posix.normalize(name);
    if (/^\/|\/$|\0|^\.$/.test(path) || name.split('/').includes('..')) {
      refuse(name, "must be a file's path relative to the source's root, without '..'");
    }
    if (paths.has(path)) refuse(name, 'is given twice');
    paths.add(path);
    return { path, kind: 'file' as const, content: Buffer.from(text) };
  });
  for (const path of paths) {
    for (let folder = posix.dirname(path); folder !== '.'; folder = posix.dirname(folder)) {
      if (paths.has(folder)) refuse(folder, `is both a file and the folder of "${path}"`);
    }
  }
  return versionOf(files);
}
