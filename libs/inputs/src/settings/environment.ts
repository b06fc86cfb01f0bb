import type { GitSpec, StackSpec } from '@terrapulse/api';
import { parseAddress, readCredential, secretsOf, type Credential } from '@terrapulse/credentials';
import { FailureError } from '@terrapulse/failures';
import type { JobInputs } from '@terrapulse/storage';
import { nameSome } from '@terrapulse/text';
import { asText, targetOf, type ObjectReference, type ReferenceReader } from '../references/reader';
import { normalPath } from '../source/paths';

/**
 * A binary file from a Secret is hidden in logs only if it has at most this many bytes, which is enough for a keystore.
 * Larger files are not hidden, because the total size of all hidden values is limited. The text that is hidden is the
 * file's base64 encoding, because a module reads binary files as base64.
 */
const MAX_MASKED_BINARY = 256 * 1024;
/** Matches `$$` or `$(NAME)` in a value of `spec.env`, and captures the name. */
export const ENV_SUBSTITUTION = /\$\$|\$\(([^()]{0,253})\)/g;

/**
 * Resolves the Stack's environment variables, extra files, credentials and CLI configuration. Terraform variables are
 * resolved elsewhere. `parent` is where the user wrote `env` and `envFrom`, for messages.
 */
export async function resolveEnvironment(
  spec: StackSpec,
  reader: ReferenceReader,
  parent: 'spec' | 'spec.planAs',
): Promise<Omit<JobInputs, 'varFiles' | 'warnings'>> {
  const credentials: Credential[] = [];
  for (const [index, entry] of (spec.credentials ?? []).entries()) {
    credentials.push(await credentialIn(`spec.credentials[${index}]`, entry.host, entry, reader));
  }
  return {
    ...(await variablesOf(spec, reader, parent)),
    files: await filesOf(spec, reader, parent),
    credentials,
    cliConfig: spec.cliConfigSecretRef && (await cliConfigIn({ secretRef: spec.cliConfigSecretRef }, reader)),
  };
}

/** Returns the credential with which a git source is fetched, or undefined if the source names none. */
export async function sourceCredentialOf(git: GitSpec, reader: ReferenceReader): Promise<Credential | undefined> {
  const host = parseAddress(git.url)?.host ?? 'localhost';
  return git.secretRef && credentialIn('spec.source.git.secretRef', host, git, reader);
}

export async function credentialIn(
  field: string,
  host: string,
  reference: ObjectReference,
  reader: ReferenceReader,
): Promise<Credential> {
  const found = [...(await reader.bytes(field, reference))].map(([key, bytes]): [string, string] => [
    key,
    bytes.toString(),
  ]);
  const credential = readCredential(host, reader.originOf(reference), Object.fromEntries(found));
  for (const value of Object.values(credential.data)) reader.countTowardsLimit(value);
  for (const secret of secretsOf(credential)) reader.mask(secret);
  return credential;
}

async function variablesOf(
  spec: StackSpec,
  reader: ReferenceReader,
  parent: string,
): Promise<Pick<JobInputs, 'env' | 'envSecrets'>> {
  const env = new Map<string, string>();
  const secrets = new Set<string>();
  for (const [index, source] of (spec.envFrom ?? []).entries()) {
    const found = await reader.text(`${parent}.envFrom[${index}]`, source);
    for (const [key, value] of found) env.set((source.prefix ?? '') + key, reader.countTowardsLimit(value));
    if (source.secretRef && found.size > 0) secrets.add(reader.originOf(source));
  }
  for (const [index, { name, value = '', valueFrom }] of (spec.env ?? []).entries()) {
    const reference = valueFrom && { secretRef: valueFrom.secretKeyRef, configMapRef: valueFrom.configMapKeyRef };
    const found = reference
      ? await reader.textOfKey(`${parent}.env[${index}]`, reference)
      : expanded(value, env, reader);
    if (found === undefined) continue;
    env.set(name, reference ? reader.countTowardsLimit(found) : found);
    if (reference?.secretRef) secrets.add(reader.originOf(reference));
  }
  return { env: Object.fromEntries(env), envSecrets: [...secrets] };
}

/** Expands `$(NAME)` as Kubernetes does: `$$` becomes `$`, and a reference to an undefined name is left unchanged. */
function expanded(value: string, env: Map<string, string>, reader: ReferenceReader): string {
  return value.replace(ENV_SUBSTITUTION, (whole, name?: string) =>
    name === undefined ? '$' : reader.countTowardsLimit(env.get(name) ?? whole),
  );
}

async function filesOf(spec: StackSpec, reader: ReferenceReader, parent: string): Promise<JobInputs['files']> {
  const files: JobInputs['files'] = [];
  for (const [index, file] of (spec.files ?? []).entries()) {
    const { key } = targetOf(file);
    // A plan's list mixes `spec.files` with `spec.planAs.files`, so its indexes would mean nothing to the user.
    const field = parent === 'spec' ? `spec.files[${index}]` : `${file.location === 'Home' ? parent : 'spec'}.files`;
    const bytes = (await reader.bytes(field, file, { keys: [key] })).get(key);
    if (!bytes) continue;
    const base64 = bytes.toString('base64');
    if (file.secretRef) reader.mask(asText(bytes) ?? (bytes.length > MAX_MASKED_BINARY ? '' : base64));
    files.push({
      path: normalPath(file.path),
      inHome: file.location === 'Home',
      base64: reader.countTowardsLimit(base64),
    });
  }
  return files;
}

async function cliConfigIn(reference: ObjectReference, reader: ReferenceReader): Promise<JobInputs['cliConfig']> {
  const origin = reader.originOf(reference);
  const found = [...(await reader.bytes('spec.cliConfigSecretRef', reference))];
  const [only, ...others] = found.length === 1 ? found : found.filter(([key]) => key.endsWith('.tfrc'));
  if (!only || others.length > 0) {
    throw new FailureError('InputInvalid', {
      message: `${origin}, which spec.cliConfigSecretRef names, must have one key, or one that ends in .tfrc.`,
      evidence: [`Its keys: ${nameSome(found.map(([key]) => key)) || 'none'}`],
    });
  }
  // Do not hide the whole text in logs, because errors must be able to show the addresses and paths in it. The runner
  // hides only the tokens in the text.
  return { origin, text: only[1].toString() };
}
