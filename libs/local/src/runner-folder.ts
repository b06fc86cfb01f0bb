import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { codeOf, type Failure, type Ref } from '@terrapulse/api';
import { readFinding, type RunnerIdentity } from '@terrapulse/platform';
import { handleOf, type ProcessHandle } from './processes';

export interface RunnerRecord extends RunnerIdentity {
  run: string;
  tokenHash: string;
  process?: ProcessHandle;
}

/** One runner's files. They let a later `serve` find an agent that an earlier one started. */
export class RunnerFolder {
  readonly path: string;
  readonly tokenFile: string;
  readonly findingFile: string;
  readonly logFile: string;
  readonly enginePidFile: string;

  constructor(path: string) {
    this.path = path;
    this.tokenFile = join(path, 'token');
    this.findingFile = join(path, 'finding.json');
    this.enginePidFile = join(path, 'engine.pid');
    this.logFile = join(path, 'agent.log');
  }

  static of(root: string, { namespace, name }: Ref): RunnerFolder {
    return new RunnerFolder(join(root, `${namespace}_${name}`));
  }

  save(record: RunnerRecord): void {
    writeWhole(join(this.path, 'runner.json'), JSON.stringify(record));
  }

  load(): RunnerRecord | undefined {
    const text = readIfPresent(join(this.path, 'runner.json'));
    return text === '' ? undefined : (JSON.parse(text) as RunnerRecord);
  }

  /** What the agent has found out about why it cannot connect. */
  finding(): Failure | undefined {
    return readFinding(readIfPresent(this.findingFile));
  }

  /** The process id of the engine that the agent last said was running, if there is still such a process. */
  liveEngine(): number | undefined {
    const pid = Number(readIfPresent(this.enginePidFile));
    return pid > 0 ? handleOf(pid)?.pid : undefined;
  }

  lastOutput(): string[] {
    return readIfPresent(this.logFile).split('\n').filter(Boolean).slice(-10);
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true });
  }
}

/** Writes a private file so that a reader never sees half of it. */
export function writeWhole(file: string, content: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.new`, content, { mode: 0o600 });
  renameSync(`${file}.new`, file);
}

function readIfPresent(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return '';
    throw error;
  }
}
