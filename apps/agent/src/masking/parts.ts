import { unescape } from 'node:querystring';
import { credentialsInUrls, stringsIn } from '@terrapulse/api/reasons';
import type { Assign, Inputs } from '@terrapulse/protocol';

/** How the name of a variable or a setting ends if its value is a credential. */
const CREDENTIAL = '(?:password|passwd|passphrase|secret|token|(?:access|account|api|private|secret)_?key)';
const CREDENTIAL_NAME = new RegExp(`${CREDENTIAL}$|^TF_TOKEN_`, 'i');
const QUOTED = /"((?:[^"\\\n]|\\.)*)"/g;
/** As in HCL, JSON, YAML, an INI file or a connection string. */
const CREDENTIAL_SETTING = new RegExp(
  `${CREDENTIAL}"?[ \\t]*[=:][ \\t]*(?:${QUOTED.source}|'([^'\\n]*)'|([^\\s;]+))`,
  'gi',
);

/** A secret, and what may be printed without the rest of it: its lines, its strings, and the credentials in it. */
export function partsOf(secret: string): string[] {
  const strings = stringsInJson(secret) ?? [...secret.matchAll(QUOTED)].map(([, literal = '']) => unquoted(literal));
  const texts = [secret, ...strings];
  return [...texts, ...texts.flatMap(credentialsIn), ...texts.flatMap((text) => text.split(/[\r\n]+/))];
}

/** The credentials that come in no Secret, so that the control plane cannot name them. */
export function credentialsOfJob({ module, backend, webhooks, healthChecks }: Assign): string[] {
  const urls = [module?.source ?? '', ...webhooks.map(({ url }) => url), ...healthChecks.map(({ http }) => http)];
  return [...urls.flatMap(passwordsInUrls), ...[backend?.hcl ?? '', backend?.configJson ?? ''].flatMap(credentialsIn)];
}

/** `env` is all that the engine gets, with what the runner's pod or machine has of its own. */
export function credentialsOfInputs({ cliConfig }: Inputs, env: NodeJS.ProcessEnv): string[] {
  return [
    ...Object.entries(env).flatMap(([name, value = '']) =>
      CREDENTIAL_NAME.test(name) ? value : passwordsInUrls(value),
    ),
    ...credentialsIn(cliConfig?.text ?? ''),
  ];
}

function credentialsIn(text: string): string[] {
  const settings = [...text.matchAll(CREDENTIAL_SETTING)].map(([, double, single, bare = '']) =>
    double === undefined ? (single ?? bare) : unquoted(double),
  );
  return [...settings, ...passwordsInUrls(text)];
}

/** As they are written, and as they are sent. */
function passwordsInUrls(text: string): string[] {
  return credentialsInUrls(text).flatMap((written) => [written, unescape(written)]);
}

function unquoted(literal: string): string {
  return (stringsInJson(`"${literal}"`)?.[0] ?? literal).replace(/([$%])\1\{/g, '$1{');
}

function stringsInJson(text: string): string[] | undefined {
  try {
    return stringsIn(JSON.parse(text));
  } catch {
    // Most secrets are not JSON.
    return undefined;
  }
}
