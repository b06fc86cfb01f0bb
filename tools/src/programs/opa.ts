import { join } from 'node:path';
import { condaEnvironment } from './conda';

/** Installs Open Policy Agent, in the version that the control plane's image has, and resolves to the program's path. */
export async function installOpa(): Promise<string> {
  return join(await condaEnvironment('opa', ['opa=1.17.0']), 'bin/opa');
}

/** Installs conftest, with which tests compare the verdicts of Policies, and resolves to the program's path. */
export async function installConftest(): Promise<string> {
  return join(await condaEnvironment('conftest', ['conftest=0.68.0']), 'bin/conftest');
}
