import { cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { cached, condaEnvironment } from './conda';

export const TOFU = 'opentofu=1.11.5';
const TERRAFORM = 'terraform=1.15.5';
/** The last release under an open licence, and one without `init -json`. */
const OLD_TERRAFORM = 'terraform=1.5.7';
const TERRAGRUNT = 'terragrunt=1.0.6';
const PROVIDERS = ['terraform-provider-random=3.9.0', 'terraform-provider-local=2.9.0'];

/**
 * For the Go programs that tests run. Collecting garbage less often saves a third of an engine's time, and much of a
 * cluster's. Many run at once, so a second thread in each would only look for work.
 */
export const THRIFTY_GO = { GOGC: '400', GOMAXPROCS: '1' };

export interface TestEngines {
  /** Holds `tofu`, `terraform` and `terragrunt`. */
  bin: string;
  oldTerraformBin: string;
  /** An unpacked provider mirror, with one folder for each engine's registry. */
  mirror: string;
  /** A CLI configuration that allows only that mirror, so that no test reaches a registry. */
  cliConfig: string;
}

const REGISTRIES = ['registry.terraform.io', 'registry.opentofu.org'];

export function mirrorConfig(path: string): string {
  return `provider_installation {\n  filesystem_mirror {\n    path = ${JSON.stringify(path)}\n  }\n}\n`;
}

/** The engines that tests run: always these versions, whatever is on PATH. */
export async function installTestEngines(): Promise<TestEngines> {
  const prefix = await condaEnvironment('engines', [TOFU, TERRAFORM, TERRAGRUNT, ...PROVIDERS]);
  const old = await condaEnvironment('old-terraform', [OLD_TERRAFORM]);
  const dir = await cached('mirror', prefix, async (target) => {
    // To tofu, `hashicorp/random` lives in another registry than it does to Terraform.
    for (const registry of REGISTRIES) {
      await cp(join(prefix, 'plugins/registry.terraform.io'), join(target, 'providers', registry), { recursive: true });
    }
    await writeFile(join(target, 'cli.tfrc'), mirrorConfig(join(target, 'providers')));
  });
  return {
    bin: join(prefix, 'bin'),
    oldTerraformBin: join(old, 'bin'),
    mirror: join(dir, 'providers'),
    cliConfig: join(dir, 'cli.tfrc'),
  };
}
