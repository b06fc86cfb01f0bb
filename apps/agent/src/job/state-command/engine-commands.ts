// Runs the engine's commands on the state. Their output is never logged, because it may quote any value in the state.
import { join } from 'node:path';
import { describeDiagnostic, type Captured } from '@terrapulse/engine';
import { FailureError } from '@terrapulse/failures';
import type { StateCommand } from '@terrapulse/protocol';
import type { JobContext } from '../job-context';
import { learnShown } from '../secrets/learn-secrets';

/** Matches a line that is an address. The engine may print warnings too, for example about its backend's settings. */
const ADDRESS_LINE = /^[^\s.]+\.[^\s[]+(?:\[.*\]\S*)?$/gm;

export function refusal(message: string): FailureError {
  return new FailureError('StateCommandFailed', { message });
}

/** Returns the addresses in the state, one on each line. Throws if one of `addresses` matches nothing. */
export async function listResources(context: JobContext, addresses: string[]): Promise<string> {
  const output = await run(context, ['state', 'list', '-no-color', ...addresses], addresses);
  return (output.match(ADDRESS_LINE) ?? []).map((address) => `${context.maskAddress(address)}\n`).join('');
}

/** Returns the attributes of a resource instance as the engine prints them, with secrets masked. */
export async function showResource(context: JobContext, address: string): Promise<string> {
  const output = await run(context, ['state', 'show', '-no-color', address], [address]);
  // The engine hides a sensitive attribute, but not a copy of its value elsewhere. The state file need not mark what
  // only the provider's schema calls sensitive, so ask the engine for those values.
  if (!(await learnShown(context)))
    throw refusal('The engine could not say which values in the state are sensitive, so none is shown.');
  return context.secrets.maskResource(output.slice(Math.max(0, output.search(/^# /m))), context.mask);
}

/** Carries out `mv`, `rm` or `import` on the engine's current state, which must be a local copy. */
export async function editResources(context: JobContext, { name, addresses, id }: StateCommand): Promise<void> {
  // By default the engine would leave a backup beside the module's files, which are saved with the plan.
  const flags = ['-no-color', `-backup=${join(context.workspace.root, 'edit.backup')}`];
  // `state rm` ignores an address that matches nothing, as long as another one matches. `state list` refuses it.
  if (name === 'rm') await listResources(context, addresses);
  const args =
    name === 'import'
      ? ['import', '-input=false', ...flags, ...addresses, id]
      : ['state', name, ...flags, ...addresses];
  await run(context, args, addresses);
}

async function run(context: JobContext, args: string[], addresses: string[]): Promise<string> {
  const result = await context.engine.capture(args);
  if (result.code === 0) return result.output;
  const subject = addresses.length > 0 ? addresses.join(', ') : 'the state';
  throw refusal(`The engine failed on ${subject}, and nothing was changed: ${causeOf(result)}`);
}

/** Some errors of these commands, such as an address that `state show` does not find, are plain text. */
function causeOf({ errors, output, signal }: Captured): string {
  if (errors.length > 0) return errors.map(describeDiagnostic).join(' ');
  if (signal) return `It was killed by ${signal}.`;
  return output.trim().split('\n\n', 1).join('').replace(/\s+/g, ' ');
}
