import {
  canonicalJson,
  failure,
  fitName,
  keyOf,
  OUTPUTS_LABEL,
  ownerReferenceTo,
  parseOutputs,
  type Failure,
  type Stack,
} from '@terrapulse/api';
import { SECRETS, type RunFiles, type Secret, type Store } from '@terrapulse/platform';

export function secretData(document: string): Record<string, string> {
  const entries = parseOutputs(document).flatMap(({ name, type, json, text }): [string, string][] =>
    text === undefined
      ? [
          [name, json],
          [`${name}__type`, type],
        ]
      : [[name, text]],
  );
  return Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value).toString('base64')]));
}

/**
 * Makes the Secret `name` hold the Stack's outputs, and removes the one that held them before.
 * It touches no Secret that this Stack did not create, or writing a Stack would mean overwriting any.
 */
export async function syncOutputsSecret(
  store: Store,
  files: RunFiles,
  stack: Stack,
  name: string | undefined,
): Promise<Failure | undefined> {
  const { namespace } = stack.metadata;
  const owner = fitName(stack.metadata.name);
  const isOurs = (secret: Secret): boolean => secret.metadata.labels?.[OUTPUTS_LABEL] === owner;
  if (name !== undefined) {
    const [document, existing] = await Promise.all([
      files.getOutputs(stack.metadata),
      store.get(SECRETS, { namespace, name }),
    ]);
    if (existing && !isOurs(existing)) {
      return failure('InvalidSpec', {
        stage: 'outputs',
        message: `Secret ${keyOf(existing.metadata)} already exists and was not made by this Stack, so the outputs were not written to it.`,
        hint: `Choose another spec.outputs.secret.name, or hand the Secret over with the label ${OUTPUTS_LABEL}=${owner}.`,
      });
    }
    if (document === undefined) {
      const message = "The stored copy of the Stack's outputs has been deleted.";
      return failure('StoreFailed', {
        stage: 'outputs',
        message,
        hint: 'The next Run stores it again.',
        terminal: true,
      });
    }
    const data = secretData(document);
    const ownerReferences = [ownerReferenceTo(stack)];
    if (!existing) {
      await store.create(SECRETS, {
        metadata: { namespace, name, labels: { [OUTPUTS_LABEL]: owner }, ownerReferences },
        data,
      });
    } else if (
      canonicalJson([existing.data ?? {}, existing.metadata.ownerReferences]) !== canonicalJson([data, ownerReferences])
    ) {
      await store.update(SECRETS, { ...existing, metadata: { ...existing.metadata, ownerReferences }, data });
    }
  }
  const oldName = stack.status?.outputsSecret;
  const old = oldName !== undefined && oldName !== name && (await store.get(SECRETS, { namespace, name: oldName }));
  if (old && isOurs(old)) await store.delete(SECRETS, old.metadata);
  return undefined;
}
