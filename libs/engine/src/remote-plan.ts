import { readFile, stat } from 'node:fs/promises';

/** It holds only a run's id and a host. */
const MAX_BOOKMARK_BYTES = 4096;

/** Whether the plan was made by a `cloud` workspace that executes remotely. Its file then only points at a run there. */
export async function isRemotePlan(planFile: string): Promise<boolean> {
  if ((await stat(planFile)).size > MAX_BOOKMARK_BYTES) return false;
  return /^\s*\{.*"remote_plan_format"/s.test(await readFile(planFile, 'utf8'));
}
