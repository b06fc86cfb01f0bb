import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { bundle, CLI } from '../bundle';
import { condaEnvironment, findMicromamba, isCached, MICROMAMBA_GUIDE } from '../programs/conda';
import { TOFU } from '../programs/engines';
import { foreground, pathWith, ROOT, TaskError, which } from '../shell';

async function pathWithAnEngine(): Promise<string | undefined> {
  if (which('tofu')) return process.env['PATH'];
  // A Stack keeps the engine that it first ran with. If an earlier `npm start` downloaded tofu, existing Stacks still
  // need tofu, so it is used even if terraform is now on PATH.
  const fetchedBefore = existsSync(join(ROOT, '.terrapulse')) && isCached('tofu', [TOFU]);
  if (which('terraform') && !fetchedBefore) return process.env['PATH'];
  try {
    return pathWith(join(await condaEnvironment('tofu', [TOFU]), 'bin'));
  } catch (error) {
    if (findMicromamba()) throw error;
    throw new TaskError(
      [
        'Terrapulse needs an engine, and neither tofu nor terraform is on PATH. Install one of these, then run `npm start` again:',
        '  OpenTofu    https://opentofu.org/docs/intro/install/',
        '  Terraform   https://developer.hashicorp.com/terraform/install',
        `  micromamba  ${MICROMAMBA_GUIDE} (OpenTofu is then fetched for you)`,
      ].join('\n'),
    );
  }
}

const PATH = await pathWithAnEngine();
await bundle(['cli', 'agent', 'dashboard']);
const args = process.argv.slice(2);
const hasOwnFiles = args.some((arg) => /^(-f|--filename)/.test(arg));
const serve = [CLI, 'serve', ...(hasOwnFiles ? [] : ['-f', 'docs/examples/quickstart']), ...args];
const env = { ...process.env, PATH, TERRAPULSE_INSTALL_OPA: join(ROOT, 'tools/run.mjs') };
process.exitCode = await foreground(process.execPath, serve, { env });
