import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { locateProgram } from '@terrapulse/engine';
import { FailureError } from '@terrapulse/failures';
import { messageOf } from '@terrapulse/text';

/**
 * Returns a function that finds `opa` on PATH. `npm start` also sets TERRAPULSE_INSTALL_OPA to a Node script that
 * fetches OPA and prints its path, so that only those who write Rego wait for the download.
 */
export function opaLocator(env: NodeJS.ProcessEnv): () => Promise<string | undefined> {
  const installer = env['TERRAPULSE_INSTALL_OPA'];
  let installing: Promise<string> | undefined;
  const install = async (script: string): Promise<string> => {
    try {
      return (await promisify(execFile)(process.execPath, [script, 'install-opa'])).stdout.trim();
    } catch (cause) {
      installing = undefined;
      throw new FailureError('PolicyFailed', {
        message: `Rego needs the program opa, which could not be fetched. ${messageOf(cause)}`,
        hint: 'Install OPA 1.0 or later, and put it on PATH.',
      });
    }
  };
  return async () =>
    locateProgram('opa', env['PATH']).path ?? (installer && (await (installing ??= install(installer))));
}
