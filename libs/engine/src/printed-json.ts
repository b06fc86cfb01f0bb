/** Parses the object that an engine printed, after any warnings about its CLI's configuration. Throws if there is none. */
export function parsePrinted(output: string): unknown {
  return JSON.parse(output.slice(output.search(/^\{/m), output.lastIndexOf('}') + 1));
}
