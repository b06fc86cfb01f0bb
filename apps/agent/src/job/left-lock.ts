import { explainFailure, lockIdIn, lockInfoIn, type LockInfo } from '@terrapulse/engine';
import type { LeftLock } from '@terrapulse/protocol';
import type { Task } from './task';

/** It takes the lock and changes nothing. The engines have no command that only says who holds it. */
const PROBE = ['untaint', '-no-color', '-allow-missing', 'terrapulse_lock.probe'];

/** Releases the lock on the module's backend if it is provably the one that an ended runner left, or that a person named. */
export async function releaseLeftLock(task: Task): Promise<void> {
  const { assign, engine, progress } = task;
  const left = assign.leftLock;
  if (!left) return;
  const { code, output } = await engine.capture(PROBE);
  if (code === 0) return;
  const holder = lockInfoIn(output);
  const named = left.id !== '' && (holder?.id ?? lockIdIn(output)) === left.id;
  const id = named ? left.id : holder && wasLeftBy(left, holder) ? holder.id : undefined;
  if (id === undefined) {
    if (output.includes('Error acquiring the state lock'))
      progress.warn(
        `The state is locked${holder ? ` by ${holder.who}` : ''}, and not provably by an earlier Run, so the lock stays.`,
      );
    return;
  }
  const result = await engine.capture(['force-unlock', '-force', '-no-color', id]);
  if (result.code !== 0) throw explainFailure('init', result, progress);
  task.log(`Released lock ${id}, which ${named ? 'a person named' : `runner ${left.runner} left behind`}.`);
}

function wasLeftBy({ runner, claim }: LeftLock, { who, operation, createdMs }: LockInfo): boolean {
  const host = who.slice(who.lastIndexOf('@') + 1);
  if (runner !== '' && host === runner) return true;
  // Others may share this host. But our engine started at the first time, and had the lock at the second.
  const inTime = claim !== undefined && createdMs >= claim.notBeforeMs && createdMs <= claim.notAfterMs;
  return inTime && host === claim.host && operation === 'OperationTypeApply';
}
