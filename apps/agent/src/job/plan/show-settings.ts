// After a plan, the engine's `show` command runs twice, to get the plan as JSON and as text. Each `show` hashes and
// starts every provider again, which takes seconds with the AWS provider. This file makes that cheaper.
import { existsSync } from 'node:fs';
import { stat, writeFile } from 'node:fs/promises';
import { freemem } from 'node:os';
import { join } from 'node:path';
import { installedDirOf, isRemotePlan, pinsIn, readLockFile } from '@terrapulse/engine';
import { MIB } from '@terrapulse/text';
import type { JobContext } from '../job-context';
import { hasDevOverrides } from '../prepare/cli-config';
import { devOverridesBlock } from '../prepare/cli-config-syntax';

/** If a plan took less time than this, its providers must be small. */
const QUICK_PLAN_MS = 1500;
/** Two `show` commands with the AWS provider and a small plan take 1 GiB together. */
const AMPLE_MEMORY_BYTES = 4096 * MIB;
/** The engine's own memory grows with the plan, so a larger saved plan is shown by one command at a time. */
const SMALL_PLAN_BYTES = MIB;

/** Whether the runner has the memory to run both `show` commands at the same time. */
export async function canShowTwiceAtOnce({ workspace }: JobContext, planMs: number): Promise<boolean> {
  if (planMs < QUICK_PLAN_MS) return true;
  // `constrainedMemory` is the container's memory limit. It is 0 or undefined if there is no limit.
  const available = Math.min(process.constrainedMemory() || Infinity, freemem());
  return available >= AMPLE_MEMORY_BYTES && (await stat(workspace.planFile)).size <= SMALL_PLAN_BYTES;
}

/**
 * Returns environment variables that stop `show` from hashing the providers. Call this only after a plan, which has
 * just checked the same files against the dependency lock file. An engine does not hash a provider that `dev_overrides`
 * names: https://opentofu.org/docs/cli/config/config-file/#development-overrides-for-provider-developers
 */
export async function envForShow({ assign, engine, workspace }: JobContext): Promise<Record<string, string>> {
  // In these cases `show` needs the Stack's own CLI configuration, which the file below would replace.
  if (assign.terragrunt || (await hasDevOverrides(engine)) || (await isRemotePlan(workspace.planFile))) return {};
  const pins = pinsIn(await readLockFile(engine.moduleDir)) ?? [];
  const dirs = [...pins]
    .map(([address, { version = '' }]) => [address, installedDirOf(engine.moduleDir, { address, version })] as const)
    .filter(([, dir]) => existsSync(dir));
  if (dirs.length === 0) return {};
  const file = join(workspace.root, 'show.tfrc');
  await writeFile(file, devOverridesBlock(Object.fromEntries(dirs)));
  return { TF_CLI_CONFIG_FILE: file };
}
