import { expect } from 'vitest';
import type { Finished } from './cli';
import type { Machine } from './machine';
import { until } from './wait';

/** Returns the name of the Run that a command says it has created. */
export const createdRun = ({ stdout }: Pick<Finished, 'stdout'>) => /^Created Run default\/(\S+)/m.exec(stdout)![1]!;

/** Runs `terrapulse state` with these arguments, and expects this exit code. */
export async function state(machine: Machine, code: number, ...args: string[]): Promise<Finished> {
  const result = await machine.cli('state', ...args);
  expect(result.code, result.stdout + result.stderr).toBe(code);
  return result;
}

/** Waits until a Run has ended and been cleaned up, and returns its status. */
export const ended = (machine: Machine, run: string) =>
  until(async () => {
    const { status, metadata } = await machine.run(run);
    return status.finishedAt && !metadata.finalizers?.length && status;
  });

/** Waits until a plan of the Stack's own is held because of `run`, and returns it. */
export const heldAfter = (machine: Machine, run: string) =>
  until(async () => {
    const { pendingPlan } = (await machine.stack('app')).status;
    return pendingPlan?.hold?.includes(run) && pendingPlan;
  });

export async function historyOf(machine: Machine): Promise<any[]> {
  return JSON.parse((await machine.cli('history', 'app', '-o', 'json')).stdout);
}

/** Kills a Run's agent and its engine at once, as a power cut would. */
export async function killRunner(machine: Machine, run: string): Promise<void> {
  const runner = `.terrapulse/runners/default_${(await machine.run(run)).status.runner.name}`;
  const agent = JSON.parse(machine.read(`${runner}/runner.json`)).process.pid;
  const engine = Number(machine.read(`${runner}/engine.pid`));
  expect(engine).toBeGreaterThan(1);
  for (const pid of [agent, -engine]) process.kill(pid, 'SIGKILL');
}
