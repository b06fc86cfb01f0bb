// `review` remembers which plans each group had. If one of them is replaced later, the group's id can no longer be
// worked out from the store, but `approve --group` can still approve the others.

import { mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { planRef, type PlanRef } from '@terrapulse/api';
import { groupIdOf, type PlanGroup } from '@terrapulse/plan-groups';

const KEPT_MS = 30 * 86_400_000;

const folder = (): string => join(process.env['XDG_CACHE_HOME'] || join(homedir(), '.cache'), 'terrapulse', 'reviews');

/** Stores the names and plan ids of each group, and removes old listings. */
export async function rememberGroups(groups: PlanGroup[]): Promise<void> {
  await mkdir(folder(), { recursive: true, mode: 0o700 });
  for (const { id, plans } of groups) await writeFile(join(folder(), `${id}.json`), JSON.stringify(plans));
  for (const file of (await readdir(folder())).map((name) => join(folder(), name)))
    if ((await stat(file)).mtimeMs < Date.now() - KEPT_MS) await rm(file, { force: true });
}

/** Returns the plans that were listed under `id`, or undefined if no stored listing has exactly that hash. */
export async function recallGroup(id: string): Promise<PlanRef[] | undefined> {
  try {
    const plans = planRef.array().parse(JSON.parse(await readFile(join(folder(), `${id}.json`), 'utf8')));
    return groupIdOf(plans) === id ? plans : undefined;
  } catch {
    return undefined;
  }
}
