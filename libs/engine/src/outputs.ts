import { parse, stringify } from 'lossless-json';

type Outputs = Record<string, { sensitive?: boolean; type: unknown; value: unknown }>;

/**
 * What `output -json` would print, without the cost of starting the engine again.
 * Undefined if the state does not show them, as when it is encrypted.
 */
export function outputsInState(state: Buffer): string | undefined {
  const outputs = outputsBeforeResources(state) ?? outputsOf(state.toString());
  if (!outputs) return undefined;
  const entries = Object.entries(outputs).map(([name, { sensitive = false, type, value }]) => [
    name,
    { sensitive, type, value },
  ]);
  return `${stringify(Object.fromEntries(entries), null, 2) ?? '{}'}\n`;
}

/** An exact parse of a large state takes long enough to cost heartbeats, and engines write the outputs first. */
function outputsBeforeResources(state: Buffer): Outputs | undefined {
  const end = state.indexOf('"resources":');
  try {
    return end < 0 ? undefined : outputsOf(`${state.subarray(0, end).toString()}"resources":[]}`);
  } catch {
    // That was a key inside an output.
    return undefined;
  }
}

function outputsOf(text: string): Outputs | undefined {
  return (parse(text) as { outputs?: Outputs }).outputs;
}
