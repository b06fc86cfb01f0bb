import { MIB } from '@terrapulse/text';
import { nextPage, type Reply } from './reply';

const MAX_BYTES = 8 * MIB;
const MAX_ENTRIES = 500;

/**
 * The most recently used replies that have an ETag. GitHub does not count a request against the rate limit if it can
 * answer that the reply has not changed.
 */
export class ReplyCache {
  private readonly entries = new Map<string, { reply: Reply; bytes: number }>();
  private bytes = 0;

  get(url: URL): Reply | undefined {
    const entry = this.entries.get(url.href);
    if (entry && this.entries.delete(url.href)) this.entries.set(url.href, entry);
    return entry?.reply;
  }

  set(url: URL, reply: Reply): void {
    this.delete(url.href);
    if (reply.status !== 200 || !reply.headers.etag || reply.json === undefined || isFullLastPage(url, reply)) return;
    const bytes = JSON.stringify(reply.json).length;
    if (bytes > MAX_BYTES) return;
    this.entries.set(url.href, { reply, bytes });
    this.bytes += bytes;
    for (const oldest of this.entries.keys()) {
      if (this.bytes <= MAX_BYTES && this.entries.size <= MAX_ENTRIES) break;
      this.delete(oldest);
    }
  }

  private delete(key: string): void {
    this.bytes -= this.entries.get(key)?.bytes ?? 0;
    this.entries.delete(key);
  }
}

/** An ETag covers only the body. A full last page keeps its ETag when a page is added, and would hide that page. */
function isFullLastPage(url: URL, reply: Reply): boolean {
  const pageSize = Number(url.searchParams.get('per_page'));
  return Array.isArray(reply.json) && reply.json.length >= pageSize && !nextPage(url, reply);
}
