import type { Content } from './artifacts';

/** Returns the first line of the content, including its line feed. */
export async function firstLineOf(content: Pick<Content, 'stream'>): Promise<Buffer> {
  const pieces: Buffer[] = [];
  for await (const piece of content.stream()) {
    const end = piece.indexOf('\n');
    pieces.push(end < 0 ? piece : piece.subarray(0, end + 1));
    if (end >= 0) break;
  }
  return Buffer.concat(pieces);
}

/** Streams what follows `line`, which `firstLineOf` returned. */
export async function* afterFirstLine(line: Buffer, content: Pick<Content, 'stream'>): AsyncGenerator<Buffer> {
  let skip = line.length;
  for await (const piece of content.stream()) {
    if (piece.length > skip) yield piece.subarray(skip);
    skip = Math.max(0, skip - piece.length);
  }
}
