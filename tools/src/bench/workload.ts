import { keyOf, parseOutputs, RUNS, STACKS, type Draft, type Ref, type Run, type Stack } from '@terrapulse/api';
import { modify, type Store } from '@terrapulse/platform';
import { RunFiles } from '@terrapulse/storage';
import { verify } from './figure';

export const RESOURCES = 20;

/**
 * The module that the benchmarks apply. Changing the variable `round` replaces every resource. The output `given` shows
 * which round was applied. The output `next` can be passed to a dependent Stack as its `round`.
 */
export const MODULE = `variable "round" {
  type = string
}

resource "random_id" "item" {
  count       = ${RESOURCES}
  byte_length = 8
  keepers     = { round = var.round }
}

output "given" {
  value = random_id.item[${RESOURCES - 1}].keepers.round
}

output "next" {
  value = random_id.item[0].hex
}
`;

export function stackDraft(metadata: Ref, spec: Partial<Stack['spec']> = { vars: { round: 'first' } }): Draft<Stack> {
  return {
    metadata,
    spec: { source: { inline: { 'main.tf': MODULE } }, engine: { name: 'tofu' }, approval: { mode: 'Auto' }, ...spec },
  };
}

export async function changeVars(store: Store, ref: Ref, vars: Record<string, string>): Promise<Stack> {
  const changed = await modify(store, STACKS, ref, (stack) => ({ ...stack, spec: { ...stack.spec, vars } }));
  verify(changed, `Stack ${keyOf(ref)} exists`);
  return changed;
}

/** Checks that the Stack's last Run made every resource for that round. Returns the Run, and the output `next`. */
export async function verifyApplied(store: Store, ref: Ref, round: string): Promise<{ run: Run; next: string }> {
  const name = (await store.get(STACKS, ref))?.status?.settled?.run ?? '';
  const run = await store.get(RUNS, { namespace: ref.namespace, name });
  const { create = 0, replace = 0 } = run?.status?.plan?.changes ?? {};
  verify(run?.status?.phase === 'Succeeded' && create + replace === RESOURCES, `Run ${name} made every resource`);
  const outputs = parseOutputs((await new RunFiles(store).getOutputs(ref)) ?? '{}');
  const output = (wanted: string): string => outputs.find((found) => found.name === wanted)?.text ?? '';
  verify(output('given') === round, `the outputs of Stack ${keyOf(ref)} are those of round ${round}`);
  return { run, next: output('next') };
}

export const SETTINGS = 'export TF_IN_AUTOMATION=1 CHECKPOINT_DISABLE=1';
export const COMMANDS = {
  init: 'tofu init -input=false -no-color >init.log',
  plan: 'tofu plan -input=false -no-color -var "round=$round" -out=plan >plan.log',
  'show -json': 'tofu show -json plan >plan.json',
  apply: 'tofu apply -input=false -no-color plan >apply.log',
};

/**
 * The shell command that runs the engine directly, as the baseline. It applies the module in the current folder for the
 * round in `$round`, with the same engine settings as the agent uses.
 */
export const BY_HAND = [SETTINGS, ...Object.values(COMMANDS)].join(' && ');

export const WRITE_MODULE = `cat >main.tf <<'END'\n${MODULE}END`;

/**
 * Checks the summaries that `apply` printed in `folders` folders. `replaced` is true if the folders started with the
 * state of an earlier round, so that every resource was replaced.
 */
export function verifyByHand(printed: string, { folders, replaced }: { folders: number; replaced: boolean }): void {
  const summary = `Resources: ${RESOURCES} added, 0 changed, ${replaced ? RESOURCES : 0} destroyed`;
  verify(printed.split(summary).length - 1 === folders, `${folders} applies by hand said "${summary}"`);
}
