/** The object that an engine printed, after any warnings about its CLI's configuration. */
export function printedJson(output: string): string | undefined {
  const start = output.startsWith('{') ? 0 : output.indexOf('\n{') + 1;
  return output[start] === '{' ? output.slice(start, output.lastIndexOf('}') + 2) : undefined;
}

/** The same as bytes, which is how a state is passed around. */
export function printedBytes(output: string): Buffer | undefined {
  const json = printedJson(output);
  return json === undefined ? undefined : Buffer.from(json);
}

/** Undefined if there is no such object, or it is not JSON. */
export function parsePrinted(output: string): unknown {
  try {
    return JSON.parse(printedJson(output) ?? '');
  } catch {
    return undefined;
  }
}
