import {
  canonicalJson,
  failure,
  fitName,
  GROUP,
  keyOf,
  nameSome,
  OUTPUTS_LABEL,
  ownerReferenceTo,
  parseOutputs,
  TYPE_SUFFIX,
  type DraftMeta,
  type Failure,
  type Output,
  type OutputsSecretSpec,
  type Stack,
} from '@terrapulse/api';
import { SECRETS, type RunFiles, type Secret, type Store, type Telemetry } from '@terrapulse/platform';

/** The labels and annotations that the spec gave, so that one which it drops is removed, and no other. */
const GIVEN_ANNOTATION = `${GROUP}/given-metadata`;

export interface OutputsOptions {
  store: Store;
  files: RunFiles;
  telemetry: Telemetry;
}

/**
 * Makes the Secret that `wanted` names hold the Stack's outputs, and removes the one that held them before.
 * It touches no Secret that this Stack did not create, or writing a Stack would mean overwriting any.
 */
export async function syncOutputsSecret(
  stack: Stack,
  wanted: OutputsSecretSpec | undefined,
  options: OutputsOptions,
): Promise<Failure | undefined> {
  const { store } = options;
  const problem = wanted && (await write(stack, wanted, options));
  const oldName = stack.status?.outputsSecret;
  if (problem || oldName === undefined || oldName === wanted?.name) return problem;
  const old = await store.get(SECRETS, { namespace: stack.metadata.namespace, name: oldName });
  if (old && isOf(stack, old)) await store.delete(SECRETS, old.metadata);
  return undefined;
}

async function write(
  stack: Stack,
  wanted: OutputsSecretSpec,
  { store, files, telemetry }: OutputsOptions,
): Promise<Failure | undefined> {
  const startedAt = performance.now();
  const document = await files.getOutputs(stack.metadata);
  const existing = await store.get(SECRETS, { namespace: stack.metadata.namespace, name: wanted.name });
  if (existing && !isOf(stack, existing)) {
    return failure('InvalidSpec', {
      stage: 'outputs',
      message: `Secret ${keyOf(existing.metadata)} already exists and was not made by this Stack, so the outputs were not written to it.`,
      hint: `Choose another spec.outputs.secret.name, or hand the Secret over with the label ${OUTPUTS_LABEL}=${fitName(stack.metadata.name)}.`,
    });
  }
  if (document === undefined) {
    if (stack.spec.approval?.mode === 'PlanOnly') return undefined;
    const message = "The stored copy of the Stack's outputs has been deleted.";
    return failure('StoreFailed', { stage: 'outputs', message, hint: 'The next Run stores it again.', terminal: true });
  }
  const outputs = new Map(parseOutputs(document).map((output) => [output.name, output]));
  const items = wanted.items ?? [...outputs.keys()].map((key) => ({ key, as: key }));
  const missing = items.map(({ key }) => key).filter((key) => !outputs.has(key));
  if (missing.length > 0) {
    return failure('InvalidSpec', {
      stage: 'outputs',
      message: `The module has no output ${nameSome(missing)}, which spec.outputs.secret.items names. An output that is null counts as none.`,
      evidence: [`Its outputs: ${nameSome([...outputs.keys()]) || 'none'}`],
    });
  }
  const data = Object.fromEntries(items.flatMap(({ key, as = key }) => entriesFor(as, outputs.get(key))));
  const metadata = metadataFor(stack, wanted, existing);
  if (existing) {
    const updated = { ...existing, metadata: { ...existing.metadata, ...metadata }, data };
    if (contentOf(updated) === contentOf(existing)) return undefined;
    await store.update(SECRETS, updated);
  } else await store.create(SECRETS, { metadata, data });
  telemetry({ type: 'stage', stage: 'outputs', durationMs: performance.now() - startedAt });
  return undefined;
}

function entriesFor(key: string, output: Output | undefined): [string, string][] {
  if (!output) return [];
  const { text, json, type } = output;
  const entries = text === undefined ? { [key]: json, [key + TYPE_SUFFIX]: type } : { [key]: text };
  return Object.entries(entries).map(([name, value]) => [name, Buffer.from(value).toString('base64')]);
}

function metadataFor(
  stack: Stack,
  { name, labels = {}, annotations = {} }: OutputsSecretSpec,
  existing: Secret | undefined,
): DraftMeta {
  const before = existing?.metadata.annotations?.[GIVEN_ANNOTATION]?.split(',') ?? [];
  const others = (field: 'labels' | 'annotations'): Record<string, string> =>
    Object.fromEntries(
      Object.entries(existing?.metadata[field] ?? {}).filter(
        ([key]) => key !== GIVEN_ANNOTATION && !before.includes(`${field}:${key}`),
      ),
    );
  const given = Object.entries({ labels, annotations }).flatMap(([field, map]) =>
    Object.keys(map).map((key) => `${field}:${key}`),
  );
  return {
    namespace: stack.metadata.namespace,
    name,
    labels: { ...others('labels'), ...labels, [OUTPUTS_LABEL]: fitName(stack.metadata.name) },
    annotations: {
      ...others('annotations'),
      ...annotations,
      ...(given.length > 0 && { [GIVEN_ANNOTATION]: given.sort().join() }),
    },
    ownerReferences: [ownerReferenceTo(stack)],
  };
}

function contentOf({ data = {}, metadata: { labels = {}, annotations = {}, ownerReferences } }: Secret): string {
  return canonicalJson([data, labels, annotations, ownerReferences]);
}

function isOf(stack: Stack, secret: Secret): boolean {
  return secret.metadata.labels?.[OUTPUTS_LABEL] === fitName(stack.metadata.name);
}
