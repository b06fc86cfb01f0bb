import { join } from 'node:path';
import { condaEnvironment } from './conda';

/** Open Policy Agent, which tests call as a plan webhook. */
export async function installOpa(): Promise<string> {
  return join(await condaEnvironment('opa', ['opa=1.17.0']), 'bin/opa');
}
