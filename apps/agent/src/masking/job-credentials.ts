import { credentialsIn, isCredentialName, passwordsInUrls } from '@terrapulse/masking';
import type { Assign, Inputs } from '@terrapulse/protocol';

/**
 * Returns the credentials that are written in the Stack's own URLs and backend settings, and in the installation's CLI
 * configuration. These credentials do not come from a Secret, so they are not
 * among the values that the control plane tells the agent to mask.
 */
export function credentialsOfJob({ module, backend, webhooks, healthChecks, downloads }: Assign): string[] {
  const urls = [module?.source ?? '', ...webhooks.map(({ url }) => url), ...healthChecks.map(({ http }) => http)];
  const settings = [backend?.hcl ?? '', backend?.configJson ?? '', downloads?.cliConfig ?? ''];
  return [...urls.flatMap(passwordsInUrls), ...settings.flatMap(credentialsIn)];
}

/**
 * Returns the credentials in the CLI configuration and in `env`, the engine's whole environment, which includes the
 * variables of the runner's pod or machine.
 */
export function credentialsOfInputs({ cliConfig }: Inputs, env: NodeJS.ProcessEnv): string[] {
  return [
    ...Object.entries(env).flatMap(([name, value = '']) => (isCredentialName(name) ? value : passwordsInUrls(value))),
    ...credentialsIn(cliConfig?.text ?? ''),
  ];
}
