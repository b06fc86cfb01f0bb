import { parse, stringify } from 'lossless-json';

type Outputs = Record<string, { sensitive?: boolean; type: unknown; value: unknown }>;

/**
 * What `output -json` would print, without the cost of starting the engine again.
 * Undefined if the state does not show them, as when it is encrypted.
 */
export function outputsInState(state: Buffer): string | undefined {
  const { outputs } = parse(state.toString()) as { outputs?: Outputs };
  if (!outputs) return undefined;
  const entries = Object.entries(outputs).map(([name, { sensitive = false, type, value }]) => [
    name,
    { sensitive, type, value },
  ]);
  return `${stringify(Object.fromEntries(entries), null, 2) ?? '{}'}\n`;
}
