import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { codeOf } from '@terrapulse/api';

/** A process id with its start time, because ids are reused. */
export interface ProcessHandle {
  pid: number;
  started: string;
}

export function handleOf(pid: number): ProcessHandle | undefined {
  const started = process.platform === 'linux' ? startFromProc(pid) : startFromPs(pid);
  return started === undefined ? undefined : { pid, started };
}

export function isAlive(handle: ProcessHandle): boolean {
  return handleOf(handle.pid)?.started === handle.started;
}

export function signalProcess(handle: ProcessHandle, signal: NodeJS.Signals): void {
  try {
    if (isAlive(handle)) process.kill(handle.pid, signal);
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
  }
}

function startFromProc(pid: number): string | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    // The fields after the command's name, which may itself hold spaces and brackets. See proc_pid_stat(5).
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return fields[0] === 'Z' ? undefined : fields[19];
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return undefined;
    throw error;
  }
}

function startFromPs(pid: number): string | undefined {
  try {
    const env = { PATH: process.env['PATH'], LC_ALL: 'C', TZ: 'UTC' };
    return execFileSync('ps', ['-o', 'lstart=', '-p', String(pid)], { encoding: 'utf8', env }).trim();
  } catch (error) {
    // `ps` exits with 1 when there is no such process. An error with a code means that it could not be run.
    if (codeOf(error) === undefined) return undefined;
    throw error;
  }
}
