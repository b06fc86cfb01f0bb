import { join } from 'node:path';
import { condaEnvironment } from './conda';

/** moto stands in for AWS. Resolves to a folder that holds `moto_server`, and a `python` that has boto3. */
export async function installMoto(): Promise<string> {
  return join(await condaEnvironment('moto', ['moto=5.1.22']), 'bin');
}

/** The real AWS provider, of 1.3 GB. Resolves to what a filesystem mirror holds under the name of a registry. */
export async function installAwsProvider(): Promise<string> {
  const prefix = await condaEnvironment('aws-provider', ['terraform-provider-aws=6.46.0']);
  return join(prefix, 'plugins/registry.terraform.io');
}
