import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { FailureError, hclValue, messageOf } from '@terrapulse/api/reasons';
import { hostnameOf, installCredentials, tokenOf } from '@terrapulse/credentials';
import { IGNORED_VARIABLES, varFileName } from '@terrapulse/engine';
import type { File, Inputs } from '@terrapulse/protocol';
import { mirrorHome } from './home';
import type { Task } from './task';

/** Gives the engine its environment, home, credentials and CLI configuration. A download of its module needs them. */
export async function provideEnvironment(task: Task, inputs: Inputs): Promise<void> {
  const { engine, workspace, progress } = task;
  const extend = (env: Record<string, string>): void => {
    engine.setup = { ...engine.setup, env: { ...engine.setup.env, ...env } };
  };
  for (const warning of inputs.warnings) progress.warn(warning);
  for (const name of IGNORED_VARIABLES) {
    if (process.env[name] ?? inputs.env[name]) progress.warn(`${name} is set for the runner, and is ignored.`);
  }
  extend(inputs.env);
  const inHome = inputs.files.filter((file) => file.inHome);
  if (inHome.length > 0 && !task.ownsHome) {
    const home = join(workspace.root, 'home');
    await mirrorHome(
      engine.env['HOME'],
      home,
      inHome.map(({ path }) => path),
    );
    extend({ HOME: home });
  }
  await writeFiles(engine.env['HOME'] ?? '', inHome);
  const { credentials, caBundle } = inputs;
  extend(
    await installCredentials({ dir: join(workspace.root, 'credentials'), credentials, caBundle, env: engine.env }),
  );
  // A prompt would fail all the same, but with a message that names no address.
  extend({ GIT_TERMINAL_PROMPT: '0', ...(await writeCliConfig(task, inputs)) });
}

/** Writes what belongs in the source, once that is in place, and the variable files. */
export async function provideFiles({ engine, workspace }: Task, inputs: Inputs): Promise<void> {
  await writeFiles(
    workspace.sourceDir,
    inputs.files.filter((file) => !file.inHome),
  );
  const varFiles: string[] = [];
  for (const [index, { entry, content, optional }] of inputs.varFiles.entries()) {
    if (!content) continue;
    const { $case: form, value } = content;
    const file =
      form === 'path' ? join(workspace.sourceDir, value) : join(workspace.root, varFileName(entry, index, form));
    if (form !== 'path') await writeFile(file, value, { mode: 0o600 });
    if (existsSync(file)) varFiles.push(file);
    else if (!optional) {
      throw new FailureError('InputMissing', {
        message: `The source has no ${value}, which spec.varsFrom[${entry}] names.`,
        terminal: true,
      });
    }
  }
  engine.setup = { ...engine.setup, varFiles: [...varFiles, workspace.varFile] };
}

async function writeFiles(root: string, files: File[]): Promise<void> {
  for (const { path, content, inHome } of files) {
    const file = join(root, path);
    try {
      await mkdir(dirname(file), { recursive: true, mode: 0o700 });
      // What is there may be a symlink, or readable by others.
      await rm(file, { force: true });
      await writeFile(file, content, { mode: 0o600, flag: 'wx' });
    } catch (cause) {
      const message = `Could not write ${path} of spec.files in ${inHome ? "the engine's home" : 'the source'}: ${messageOf(cause)}`;
      throw new FailureError(
        'InvalidSpec',
        { stage: 'init', message, hint: 'Choose a path that is not a folder, and can be written.' },
        { cause },
      );
    }
  }
}

/** An engine reads one such file, so tokens are added to a copy of the one that it would have read. */
async function writeCliConfig({ assign, engine, workspace }: Task, inputs: Inputs): Promise<Record<string, string>> {
  const tokens = new Map<string, string>();
  for (const credential of inputs.credentials) {
    const token = tokenOf(credential);
    if (token === undefined) continue;
    tokens.set(credential.host, token);
    // Terragrunt looks a registry up without its port.
    if (assign.terragrunt && !tokens.has(hostnameOf(credential.host))) tokens.set(hostnameOf(credential.host), token);
  }
  if (tokens.size === 0 && !inputs.cliConfig) return {};
  const { TF_CLI_CONFIG_FILE: named, HOME: home = '' } = engine.env;
  const own = named ?? ['.tofurc', '.terraformrc'].map((name) => join(home, name)).find((file) => existsSync(file));
  const base = inputs.cliConfig?.text ?? (await readFile(own ?? '', 'utf8').catch(() => ''));
  const file = join(workspace.root, 'cli.tfrc');
  await writeFile(file, withTokens(base, tokens), { mode: 0o600 });
  return { TF_CLI_CONFIG_FILE: file };
}

function withTokens(config: string, tokens: Map<string, string>): string {
  if (tokens.size === 0) return config;
  if (!config.trimStart().startsWith('{')) {
    return [
      config,
      ...[...tokens].map(([host, token]) => `credentials ${hclValue(host)} {\n  token = ${JSON.stringify(token)}\n}\n`),
    ].join('\n');
  }
  try {
    const { credentials, ...rest } = JSON.parse(config) as { credentials?: object };
    const added = Object.fromEntries([...tokens].map(([host, token]) => [host, { token }]));
    return JSON.stringify({ ...rest, credentials: { ...credentials, ...added } });
  } catch {
    // The parser's own message quotes the text.
    throw new FailureError('InputInvalid', { message: "The engine's CLI configuration starts as JSON, and is not." });
  }
}
