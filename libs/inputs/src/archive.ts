import { compress } from '@terrapulse/platform';
import { Header, Pax } from 'tar';
import type { SourceFile } from './source';

const BLOCK_BYTES = 512;
const MODES: Record<SourceFile['kind'], number> = { file: 0o644, executable: 0o755, symlink: 0o777 };
/** One fixed time, so that a zip which a module builds from these files is the same on every runner. */
const MTIME = new Date('2000-01-01T00:00:00Z');

/** Packs files as a gzipped tar. */
export function pack(files: SourceFile[]): Promise<Buffer> {
  const blocks = files.flatMap(({ path, kind, content }) => {
    const isLink = kind === 'symlink';
    const body = isLink ? Buffer.alloc(0) : content;
    const linkpath = isLink ? content.toString() : undefined;
    const type = isLink ? 'SymbolicLink' : 'File';
    const block = Buffer.alloc(BLOCK_BYTES);
    const needsPax = new Header({ path, linkpath, type, size: body.length, mode: MODES[kind], mtime: MTIME }).encode(
      block,
    );
    const padding = Buffer.alloc((BLOCK_BYTES - (body.length % BLOCK_BYTES)) % BLOCK_BYTES);
    return [...(needsPax ? [new Pax({ path, linkpath }).encode()] : []), block, body, padding];
  });
  return compress(Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK_BYTES)]));
}
