import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { scanJson, type Choice, type Found, type JsonPath } from '../output/json-scan';

/**
 * The output of `show -json` for a plan. It contains secrets, and is streamed from its file because it may be very
 * large.
 */
export class PlanJson {
  readonly file: string;

  constructor(file: string) {
    this.file = file;
  }

  scan(choose: (path: JsonPath) => Choice): AsyncGenerator<Found> {
    return scanJson(this.stream(), choose);
  }

  /**
   * Returns the variables that the root module declares. They are read from the plan's `configuration`, because its
   * top-level `variables` also lists undeclared ones.
   */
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

  /**
   * Sorts the root module's variables into those that have their default value (`defaulted`) and those that have any
   * other value (`set`). Ephemeral variables are in neither list, because a plan does not contain them.
   */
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
      // A variable that is not nullable takes its default when it is given null.
      return fallback !== undefined && (value === null || isDeepStrictEqual(value, fallback));
    };
    const names = Object.keys(declared).filter((name) => Object.hasOwn(given, name));
    return { set: names.filter((name) => !isDefault(name)), defaulted: names.filter(isDefault) };
  }

  /**
   * Loads the whole JSON into memory. This is needed only if the Stack stores its plan's JSON or sends it to a webhook.
   */
  async read(): Promise<Buffer> {
    const bytes = await buffer(this.stream());
    return bytes.subarray(0, bytes.lastIndexOf('}') + 2);
  }

  /**
   * Streams the file, starting at the first line that begins with `{`. This skips any warnings that the engine printed
   * about its CLI configuration.
   */
  async *stream(): AsyncGenerator<Buffer> {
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
