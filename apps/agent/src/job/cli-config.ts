import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { FailureError, hclValue } from '@terrapulse/api/reasons';
import { hostnameOf, tokenOf } from '@terrapulse/credentials';
import type { Inputs } from '@terrapulse/protocol';
import type { Task } from './task';

/** An engine reads one such file, so tokens are added to a copy of the one that it would have read. */
export async function writeCliConfig(
  { assign, engine, workspace }: Task,
  inputs: Inputs,
): Promise<Record<string, string>> {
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
