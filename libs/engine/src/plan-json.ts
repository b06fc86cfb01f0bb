import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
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

  /** Which of the root module's variables have their default, and which another value. A plan holds no ephemeral one. */
  async variableUse(): Promise<{ set: string[]; defaulted: string[] }> {
    const wanted = [['variables'], ['configuration', 'root_module', 'variables']];
    const found = this.scan((path) => {
      const match = wanted.find((place) => path.every((step, at) => place[at] === step));
      return !match ? 'skip' : path.length === match.length ? 'take' : 'enter';
    });
    const parts: Record<string, Record<string, { value?: unknown; default?: unknown } | undefined>> = {};
    for await (const { path, text } of found) parts[String(path[0])] = JSON.parse(text) as (typeof parts)[string];
    const { variables: given = {}, configuration: declared = {} } = parts;
    const isDefault = (name: string): boolean => {
      const [value, fallback] = [given[name]?.value, declared[name]?.default];
      // A null gives way to the default of a variable that is not nullable.
      return fallback !== undefined && (value === null || isDeepStrictEqual(value, fallback));
    };
    const names = Object.keys(declared).filter((name) => Object.hasOwn(given, name));
    return { set: names.filter((name) => !isDefault(name)), defaulted: names.filter(isDefault) };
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
