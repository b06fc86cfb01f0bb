import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';

export type ProcessTable = Map<number, { parent: number; started: string }>;

const KILL_TIMEOUT_MS = 2000;

/** The live processes. Empty where there is no /proc. */
export function listProcesses(): ProcessTable {
  const table: ProcessTable = new Map();
  for (const pid of pids()) {
    const stat = readOf(pid, 'stat');
    // The fields after the command's name, which may itself hold spaces and brackets. See proc_pid_stat(5).
    const [state, parent, ...rest] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (state && state !== 'Z') table.set(pid, { parent: Number(parent), started: rest[17] ?? '' });
  }
  return table;
}

/** The processes below `root` that are not in `before`, and that neither it nor the agent had running then. */
export function startedBelow(root: number, before: ProcessTable): number[] {
  const now = listProcesses();
  const isStray = (pid: number): boolean => {
    const found = now.get(pid);
    if (!found || found.started === before.get(pid)?.started) return false;
    return found.parent === root || found.parent === process.pid || isStray(found.parent);
  };
  return [...now.keys()].filter(isStray);
}

/** The processes that were started with this `NAME=value`. */
export function markedWith(variable: string): number[] {
  return pids().filter((pid) => readOf(pid, 'environ').split('\0').includes(variable));
}

/** Looks again after each round, because a process may have started another meanwhile. */
export async function killAll(find: () => number[]): Promise<void> {
  const deadline = Date.now() + KILL_TIMEOUT_MS;
  for (let left = find(); left.length > 0; left = find()) {
    if (Date.now() > deadline) throw new Error(`process ${left.join(', ')} would not end`);
    for (const pid of left) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch {
        // It has ended, or it shows again in the next round.
      }
    }
    await delay(5);
  }
}

function pids(): number[] {
  return existsSync('/proc/self') ? readdirSync('/proc').map(Number).filter(Number.isInteger) : [];
}

/** Empty for a process that has ended, or that is someone else's. */
function readOf(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1');
  } catch {
    return '';
  }
}
