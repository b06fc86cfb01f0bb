export interface StateIdentity {
  lineage: string;
  serial: number;
}

/** Reads a state's lineage and serial. Undefined if it has none, and so is no state. */
export function identityOf(state: Buffer): StateIdentity | undefined {
  // Engines write both before any nested value, which spares parsing a large state.
  const opening = /^\s*(\{[^{[]*),\s*"\w+"\s*:\s*[{[]/.exec(state.subarray(0, 1024).toString())?.[1];
  return (opening === undefined ? undefined : parseIdentity(`${opening}}`)) ?? parseIdentity(state.toString());
}

/** Whether all of it is JSON, with the version that an engine looks for first. */
export function isState(content: Buffer): boolean {
  try {
    const { version, encryption_version: encrypted } = JSON.parse(content.toString()) as Record<string, unknown>;
    return typeof version === 'number' || typeof encrypted === 'string';
  } catch {
    return false;
  }
}

function parseIdentity(text: string): StateIdentity | undefined {
  try {
    const { lineage, serial } = JSON.parse(text) as Record<string, unknown>;
    return typeof lineage === 'string' && lineage !== '' && typeof serial === 'number'
      ? { lineage, serial }
      : undefined;
  } catch {
    return undefined;
  }
}

/** Whether it plainly has neither resources nor outputs, as after a destroy. An encrypted one does not. */
export function isEmptyState(state: Buffer): boolean {
  try {
    const { resources, outputs = {} } = JSON.parse(state.toString()) as { resources?: unknown[]; outputs?: object };
    return resources?.length === 0 && Object.keys(outputs).length === 0;
  } catch {
    return false;
  }
}
