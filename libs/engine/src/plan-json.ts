import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { scanJson, type Choice, type Found, type JsonPath } from './json-scan';

/** What `show -json` printed of a plan. It holds secrets, and stays in its file because it may be very large. */
export class PlanJson {
  readonly file: string;

  constructor(file: string) {
    this.file = file;
  }

  scan(choose: (path: JsonPath) => Choice): AsyncGenerator<Found> {
    return scanJson(this.chunks(), choose);
  }

  /** Those that the root module declares. The plan's top-level `variables` also lists undeclared ones. */
  async variables(): Promise<Map<string, { ephemeral: boolean }>> {
    const place = ['configuration', 'root_module', 'variables'];
    const found = this.scan((path) =>
      path.length > place.length ? 'take' : path.at(-1) === place[path.length - 1] ? 'enter' : 'skip',
    );
    const variables = new Map<string, { ephemeral: boolean }>();
    for await (const { path, text } of found) {
      const { ephemeral = false } = JSON.parse(text) as { ephemeral?: boolean };
      variables.set(String(path.at(-1)), { ephemeral });
    }
    return variables;
  }

  /** All of it, for those who asked to be given it. */
  async read(): Promise<Buffer> {
    const bytes = await buffer(this.chunks());
    return bytes.subarray(0, bytes.lastIndexOf('}') + 2);
  }

  /** From the first line that opens an object. Warnings about the CLI's configuration may come before it. */
  private async *chunks(): AsyncGenerator<Buffer> {
    let before: Buffer | undefined = Buffer.from('\n');
    for await (const chunk of createReadStream(this.file, { highWaterMark: 1 << 20 }) as AsyncIterable<Buffer>) {
      if (!before) {
        yield chunk;
        continue;
      }
      const joined: Buffer = Buffer.concat([before, chunk]);
      const start = joined.indexOf('\n{');
      before = start < 0 ? joined.subarray(-1) : undefined;
      if (start >= 0) yield joined.subarray(start + 1);
    }
  }
}
