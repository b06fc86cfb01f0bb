import { join } from 'node:path';
import { installCredentials } from '@terrapulse/credentials';
import { IGNORED_VARIABLES } from '@terrapulse/engine';
import { FailureError } from '@terrapulse/failures';
import type { Inputs, Mirror } from '@terrapulse/protocol';
import { credentialsOfInputs } from '../../masking/job-credentials';
import { connectToMirror } from '../downloads/mirror';
import type { JobContext } from '../job-context';
import { withAppTokens } from './app-tokens';
import { writeCliConfig } from './cli-config';
import { mirrorHome } from './home';
import { writeFiles } from './input-files';

/**
 * Gives the engine its environment variables, home folder, credentials and CLI configuration. Call this before
 * downloading a module, because the download may need those settings. Resolves to Terrapulse's mirror, a server from
 * which runners download engines and providers, or to undefined if no mirror is configured or it does not answer.
 */
export async function setUpEnvironment(context: JobContext, inputs: Inputs): Promise<Mirror | undefined> {
  const { engine, workspace, progress } = context;
  for (const warning of inputs.warnings) progress.warn(warning);
  refuseOtherWorkspace(context, inputs);
  for (const name of IGNORED_VARIABLES) {
    if (process.env[name] ?? inputs.env[name]) progress.warn(`${name} is set for the runner, and is ignored.`);
  }
  engine.extendEnv(inputs.env);
  engine.noteSecrets(credentialsOfInputs(inputs, engine.env));
  const inHome = inputs.files.filter((file) => file.inHome);
  if ((inHome.length > 0 || context.reused) && !context.ownsHome) {
    const home = join(workspace.root, 'home');
    await mirrorHome(
      engine.env['HOME'],
      home,
      inHome.map(({ path }) => path),
    );
    engine.extendEnv({ HOME: home });
  }
  await writeFiles(engine.env['HOME'] ?? '', inHome);
  const mirror = await connectToMirror(context);
  const caBundle = [inputs.caBundle, mirror?.certificate].filter(Boolean).join('\n');
  const credentials = await withAppTokens(context, inputs);
  engine.extendEnv(
    await installCredentials({ dir: join(workspace.root, 'credentials'), credentials, caBundle, env: engine.env }),
  );
  // Turn off git's password prompt. The prompt would fail anyway, and its error would not name the repository.
  engine.extendEnv({ GIT_TERMINAL_PROMPT: '0', ...(await writeCliConfig(context, inputs)) });
  return mirror;
}

/**
 * Throws if the Stack sets TF_WORKSPACE to a workspace other than `spec.workspace`. Terrapulse ignores TF_WORKSPACE,
 * but an engine that is run by hand obeys it, so the user would expect a different state to be used.
 */
function refuseOtherWorkspace({ assign }: JobContext, { env }: Inputs): void {
  const [asked, own] = [env['TF_WORKSPACE'], assign.workspace || 'default'];
  if (!asked || asked === own) return;
  throw new FailureError('InvalidSpec', {
    stage: 'init',
    message: `The Stack's environment sets TF_WORKSPACE to "${asked}", but its workspace is "${own}".`,
    hint: 'Take TF_WORKSPACE out of spec.env and spec.envFrom, and name the workspace in spec.workspace.',
  });
}
